#!/bin/sh
# Download Debian's kernel headers and merge them in FOLDER, for BCC_KERNEL_SOURCE in the tests.
# Nothing is installed, and nothing is downloaded if FOLDER exists.
# Usage: fetch-headers.sh FOLDER
set -eu
[ ! -d "$1" ] || exit 0
scripts=$(dirname "$(realpath "$0")")
mkdir -p "$(dirname "$1")"
work=$(mktemp -d "$(realpath "$1").XXXXXX")
trap 'rm -rf "$work"' EXIT

# The first package that $1 depends on whose name matches $2.
needed() {
	apt-cache depends "$1" | sed -n "s/^ *Depends: \(linux-headers-$2\)\$/\1/p" | head -n 1 | grep .
}

fetch() {
	specific=$(needed linux-headers-amd64 '.*-amd64') && common=$(needed "$specific" '.*-common') &&
		(cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$specific" "$common")
}

# Debian withdraws a kernel soon after its successor appears, so old package lists point at nothing.
fetch || { "$scripts/as-root.sh" apt-get -qq update && fetch; }
mkdir "$work/merged"
for package in "$common" "$specific"; do
	dpkg-deb -x "$work/$package"_*.deb "$work"
	cp -a "$work/usr/src/$package/arch" "$work/usr/src/$package/include" "$work/merged"
done
mv "$work/merged" "$1"
