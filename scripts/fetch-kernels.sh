#!/bin/sh
# Download Debian's kernels for the guest tests, and unpack each in a folder named by its release:
#   FOLDER/RELEASE            x86-64
#   FOLDER/realtime/RELEASE   x86-64 with PREEMPT_RT
#   FOLDER/arm64/RELEASE      arm64, beside FOLDER/arm64/busybox, which is static
#   FOLDER/oldest/RELEASE     x86-64, from the oldest Debian whose kernel has BTF
#   FOLDER/matrix/*/RELEASE   with "all": every other series, from all suites
# Nothing is installed, and nothing is downloaded into a folder that holds a finished set.
# Usage: fetch-kernels.sh FOLDER [all]
set -eu
export PATH="$PATH:/usr/sbin:/sbin"
scripts=$(dirname "$(realpath "$0")")
mkdir -p "$1"
cd "$1"

if ! command -v apt-get >/dev/null; then
	echo "There is no apt here to download kernels with. Guest tests that find none are skipped." \
		"To run them, unpack a Debian linux-image package in $1/RELEASE." >&2
	exit 0
fi

apt() {
	"$scripts/apt-from.sh" "$suite" "$architecture" "$@"
}

# The packages that package $1 needs, and whose names match $2.
needed_by() {
	apt apt-cache depends "$1" | sed -nE "s/^ *Depends: ($2)$/\1/p"
}

# Of the packages on standard input. Debian may keep a kernel's image and withdraw its modules.
whole_ones() {
	names=$(grep .) || return 0
	apt apt-cache depends $names |
		awk '/^[^ ]/ { whole[name = $0] } /Depends: <linux-(binary|modules)-/ { delete whole[name] }
			END { for (name in whole) print name }'
}

# The newest kernel of flavour $1 in each series that matches $2, or else the suite's current one.
packages() {
	apt apt-cache pkgnames linux-image- |
		grep -xE "linux-image-($2)(\.[0-9]+)?(-[0-9]+|\+[a-z0-9.+]+)-$1" | whole_ones |
		sort --version-sort --reverse | awk -F '[-.+]' '!seen[$3 "." $4]++' | grep . ||
		needed_by "linux-image-$1" 'linux-image-.*' | grep .
}

# Unpack the packages given in the new folder `partial`.
download() {
	rm -rf partial
	mkdir partial
	(cd partial && apt apt-get -qq download "$@")
	for file in partial/*.deb; do
		# Drivers for real hardware are most of a kernel, and most of depmod's time.
		dpkg-deb --fsys-tarfile "$file" | tar -x -C partial --exclude='*/kernel/sound' \
			--exclude='*/kernel/drivers/gpu' --exclude='*/kernel/drivers/infiniband' \
			--exclude='*/kernel/drivers/media' --exclude='*/kernel/drivers/net/ethernet' \
			--exclude='*/kernel/drivers/net/wireless' --exclude='*/kernel/drivers/scsi'
		rm "$file"
	done
}

# The unsigned number of $3 bytes at offset $2 in file $1.
field() {
	od -An -j "$2" -N "$3" -t "u$3" "$1"
}

# An emulated guest would spend seconds on this at every boot. The offsets are the boot protocol's,
# and the payload's last four bytes hold its size.
decompress() {
	start=$((($(field "$1" 0x1f1 1) + 1) * 512 + $(field "$1" 0x248 4)))
	tail -c "+$((start + 1))" "$1" | head -c "$(($(field "$1" 0x24c 4) - 4))" |
		if [ "$(field "$1" "$start" 1)" -eq $((0xfd)) ]; then xz -dc; else zstd -dc; fi
}

fetch_kernel() {
	release=${1#linux-image-}
	[ ! -d "$release" ] || return 0
	echo "Downloading and unpacking $1 for the guest tests"
	# Newer kernels come in parts.
	download "$1" $(needed_by "$1" 'linux-(base|binary|modules)-[0-9].*')
	[ -e partial/lib ] || ln -s usr/lib partial/lib
	if [ ! -d partial/boot ]; then
		mkdir partial/boot
		for file in vmlinuz config; do
			mv "partial/lib/modules/$release/$file" "partial/boot/$file-$release"
		done
	fi
	depmod --basedir partial "$release"
	[ "$architecture" != amd64 ] || decompress "partial/boot/vmlinuz-$release" >partial/vmlinux
	mv partial "$release"
}

# Fill folder $1 from suite $2 for architecture $3. $4 and $5 are for `packages`.
fill() (
	mkdir -p "$1"
	cd "$1"
	suite=$2 architecture=$3
	exec 9>busy
	flock 9
	[ ! -e complete ] || exit 0
	wanted=$(packages "$4" "$5") || {
		echo "No kernel could be found. Check that apt serves linux-image-$4." >&2
		exit 1
	}
	for package in $wanted; do
		fetch_kernel "$package"
	done
	touch complete
)

fetch_busybox() (
	cd "$1"
	suite=own architecture=$1
	[ ! -e busybox ] || exit 0
	download busybox-static
	mv "$(find partial -type f -path '*/bin/busybox')" busybox
	rm -r partial
)

fill . own amd64 amd64 '6\.1|6\.12'
fill realtime own amd64 rt-amd64 '6\.12'
fill arm64 own arm64 arm64 '6\.12'
fetch_busybox arm64
# Mirrors drop an old Debian, and the other tests must still run. `fill ... ||` would undo set -e.
fill oldest bullseye-security amd64 amd64 '5\.10' &
wait $! || echo "Debian 11's kernel could not be fetched, so its tests will be skipped." >&2
[ "${2-}" = all ] || exit 0
fill matrix/bullseye-arm64 bullseye arm64 arm64 '5\.10'
fill matrix/bookworm-arm64 bookworm-security arm64 arm64 '6\.1'
fill matrix/backports-arm64 trixie-backports arm64 arm64 current
fill matrix/backports-amd64 trixie-backports amd64 amd64 '[0-9]+\.[0-9]+'
