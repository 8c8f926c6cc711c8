#!/bin/sh
# Download Debian's kernels for the guest tests. Each generic one is unpacked in FOLDER/RELEASE, and
# the real-time one in FOLDER/realtime/RELEASE.
# Nothing is installed, and nothing is downloaded into a folder that holds a finished set.
# Usage: fetch-kernels.sh FOLDER
set -eu
export PATH="$PATH:/usr/sbin:/sbin"
scripts=$(dirname "$(realpath "$0")")
mkdir -p "$1/realtime"
cd "$1"
[ ! -e complete ] || [ ! -e realtime/complete ] || exit 0

if ! command -v apt-get >/dev/null; then
	echo "There is no apt here to download kernels with, so the guest tests will be skipped." \
		"To run them, unpack a Debian linux-image package in $1/RELEASE." >&2
	exit 0
fi

# The newest kernel of flavour $1 in each further argument's series that is served, or else this
# release's current one.
packages() {
	flavour=$1
	shift
	for series; do
		apt-cache pkgnames linux-image-6. |
			grep -xE "linux-image-$series\.[0-9]+(-[0-9]+|\+[a-z0-9.+]+)-$flavour" |
			sort --version-sort | tail -n 1
	done | grep . ||
		apt-cache depends "linux-image-$flavour" |
		sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p' | grep .
}

unpack() {
	# Drivers for real hardware are most of the package, and most of depmod's time.
	dpkg-deb --fsys-tarfile "$2" | tar -x -C partial --exclude='*/kernel/sound' \
		--exclude='*/kernel/drivers/gpu' --exclude='*/kernel/drivers/infiniband' \
		--exclude='*/kernel/drivers/media' --exclude='*/kernel/drivers/net/ethernet' \
		--exclude='*/kernel/drivers/net/wireless' --exclude='*/kernel/drivers/scsi' &&
		{ [ -e partial/lib ] || ln -s usr/lib partial/lib; } &&
		depmod --basedir partial "$1" &&
		decompress "partial/boot/vmlinuz-$1" >partial/vmlinux
}

# The unsigned number of $3 bytes at offset $2 in file $1.
field() {
	od -An -j "$2" -N "$3" -t "u$3" "$1"
}

# An emulated guest would spend seconds on this at every boot. The offsets are the boot protocol's,
# and the payload's last four bytes hold its size.
decompress() {
	start=$((($(field "$1" 0x1f1 1) + 1) * 512 + $(field "$1" 0x248 4)))
	tail -c "+$((start + 1))" "$1" | head -c "$(($(field "$1" 0x24c 4) - 4))" | zstd -dc
}

fetch() {
	wanted=$(packages "$@") || return
	for package in $wanted; do
		release=${package#linux-image-}
		[ ! -d "$release" ] || continue
		echo "Downloading and unpacking $package for the guest tests"
		rm -rf partial && mkdir partial &&
			(cd partial && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package") &&
			unpack "$release" partial/*.deb && rm partial/*.deb && mv partial "$release" || return
	done
}

# Fill folder $1. The other arguments are those of `packages`.
fill() (
	cd "$1"
	shift
	[ ! -e complete ] || exit 0
	# Debian withdraws a kernel soon after its successor appears, so old package lists point at nothing.
	if ! fetch "$@"; then
		echo "Refreshing the package lists to try again" >&2
		"$scripts/as-root.sh" apt-get -qq update || true
		fetch "$@" || {
			echo "No kernel could be downloaded. Check that apt serves linux-image-$1." >&2
			exit 1
		}
	fi
	touch complete
)

fill . amd64 '6\.1' '6\.12'
fill realtime rt-amd64 '6\.12'
