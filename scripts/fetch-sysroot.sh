#!/bin/sh
# Unpack in FOLDER the arm64 libraries that the recorder links with, and a busybox for its guests.
# They are those of this machine's Debian. Nothing is installed, or downloaded if FOLDER exists.
# Usage: fetch-sysroot.sh FOLDER
set -eu
[ ! -d "$1" ] || exit 0
scripts=$(dirname "$(realpath "$0")")
mkdir -p "$(dirname "$1")"
work=$(mktemp -d "$(realpath "$1").XXXXXX")
trap 'rm -rf "$work"' EXIT

echo "Unpacking Debian's arm64 libraries in $1"
libraries=$(grep -e '^lib.*-dev$' -e '^zlib' "$scripts/packages/build.txt")
(cd "$work" && "$scripts/apt-from.sh" own arm64 apt-get -qq download $libraries busybox-static \
	systemtap-sdt-dev libc6 linux-libc-dev libgcc-s1 "libgcc-$(gcc -dumpversion)-dev")
# Packages for a merged /usr and for a split one then land in the same places.
root=$work/root
mkdir -p "$root/usr/lib" "$root/usr/bin"
ln -s usr/lib usr/bin "$root"
for package in "$work"/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done
# A link to an absolute path would lead out of the folder.
find "$root" -type l -lname '/*' | while read -r link; do
	ln -sfnr "$root$(readlink "$link")" "$link"
done
# These headers are the same for every architecture.
cp $(dpkg-query --listfiles uthash-dev | grep "^/usr/include/.*\.h$") "$root/usr/include"
mv "$root" "$1"
