#!/bin/sh
# Build the disk of the lab guest (tests/guest/lab.py) in the new FOLDER, from Debian's packages.
# They are downloaded to PACKAGES and unpacked. Nothing is installed and nothing is mounted.
# Usage: fakeroot build-lab.sh FOLDER PACKAGES KERNEL-ARGUMENT...
set -eu
export PATH="$PATH:/usr/sbin:/sbin"
umask 022
files=$(dirname "$(realpath "$0")")/../tests/guest/lab_root
mkdir -p "$1" "$2"
packages=$(realpath "$2")
cd "$1"
shift 2

wanted="base-files bash busybox-static coreutils dash diffutils e2fsprogs fdisk findutils grep
	grub-pc-bin grub2-common gzip initramfs-tools-core kexec-tools kmod libc-bin mawk mount
	mtools openssh-server ovmf sed sudo systemd systemd-boot sysvinit-utils tar udev
	usr-is-merged util-linux zstd"
root_uuid=1ab00000-0000-4000-8000-000000000001
boot_uuid=1ab00000-0000-4000-8000-000000000002
arguments="root=UUID=$root_uuid ro $*"
# Where the partitions start, in MiB. GRUB's core image has the first.
core_at=1 esp_at=2 boot_at=130 root_at=330 disk_end=2048

download() (
	cd "$packages"
	[ ! -e complete ] || exit 0
	rm -f ./*.deb
	kernel=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: //p')
	# With an empty status file, apt lists all that a new machine would need.
	needed=$(apt-get --simulate -o Dir::State::status=/dev/null -o Dir::Cache::pkgcache= \
		install --no-install-recommends $wanted | awk '/^Inst/ { print $2 }')
	[ -n "$kernel" ] && [ -n "$needed" ] &&
		apt-get -qq -o APT::Sandbox::User=root download $needed $kernel && touch complete
)

unpack() {
	for folder in bin sbin lib lib64; do
		mkdir -p root/usr/$folder && ln -s usr/$folder root/$folder
	done
	for package in "$packages"/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x -C root --keep-directory-symlink \
			--exclude=./usr/share/doc --exclude=./usr/share/locale --exclude=./usr/share/man
	done
	release=$(ls root/lib/modules)
	depmod --basedir root "$release"
	mv root/usr/share/OVMF/OVMF_CODE_4M.fd root/usr/share/OVMF/OVMF_VARS_4M.fd .
	rm -r root/usr/share/OVMF root/usr/share/ovmf
}

# Run one of the guest's programs here, with the guest's libraries.
unpacked() {
	libraries=$PWD/root/usr/lib/x86_64-linux-gnu
	program=root/$1
	shift
	LD_PRELOAD= GCONV_PATH=$libraries/gconv "$libraries/ld-linux-x86-64.so.2" \
		--library-path "$libraries" "$program" "$@"
}

# What the packages' own scripts and an installer would have done.
configure() {
	cp -R "$files"/. root
	sed -i "s|@RELEASE@|$release|; s|@BOOT_UUID@|$boot_uuid|; s|@ARGUMENTS@|$arguments|" \
		root/boot/grub/grub.cfg root/efi/loader/entries/debian.conf root/etc/default/kexec
	chmod -R go-w root/etc
	chmod 440 root/etc/sudoers
	rm root/etc/pam.d/other
	ln -s mawk root/usr/bin/awk
	ln -s which.debianutils root/usr/bin/which
	ln -s /proc/self/mounts root/etc/mtab
	for applet in halt hostname init ip poweroff reboot; do
		ln -s /bin/busybox root/sbin/$applet
	done
	mkdir -p root/etc/systemd/system/multi-user.target.wants
	ln -s ../lab.service root/etc/systemd/system/multi-user.target.wants/
	for unit in systemd-udevd systemd-udev-trigger systemd-sysusers getty-static serial-getty@ ldconfig; do
		ln -s /dev/null root/etc/systemd/system/$unit.service
	done

	ssh-keygen -q -t ed25519 -N '' -C lab -f root/etc/ssh/ssh_host_ed25519_key
	ssh-keygen -q -t ed25519 -N '' -C lab -f key
	echo "lab $(cat root/etc/ssh/ssh_host_ed25519_key.pub)" >known_hosts
	cp key.pub root/etc/ssh/authorized_keys
	mkdir root/home/tester root/home/visitor
	chown 1000:1000 root/home/tester
	chown 1001:1001 root/home/visitor
}

make_initramfs() {
	mkdir -p initramfs/bin initramfs/dev initramfs/root "initramfs/modules/$release"
	cp root/bin/busybox initramfs/bin
	mv root/init initramfs
	modprobe --config /dev/null --dirname root --set-version "$release" --show-depends \
		--all virtio_pci virtio_blk virtio_net |
		awk '$1 == "insmod" && !seen[$2]++ { print NR + 10, $2 }' |
		while read -r number module; do
			cp "$module" "initramfs/modules/$release/$number-${module##*/}"
		done
	(cd initramfs && find . | cpio --quiet --create --format=newc) >"root/boot/initrd.img-$release"
}

# Write standard input to the disk at byte $1.
patch_disk() {
	dd of=disk bs=1M seek="$1" oflag=seek_bytes conv=notrunc status=none
}

install_grub() {
	modules=root/usr/lib/grub/i386-pc
	cp -R $modules root/boot/grub
	unpacked usr/bin/grub-editenv root/boot/grub/grubenv create
	unpacked usr/bin/grub-mkimage --directory $modules --format i386-pc --output core.img \
		--prefix '(hd0,gpt3)/grub' biosdisk part_gpt ext2
	head -c 440 $modules/boot.img | patch_disk 0
	patch_disk $((core_at << 20)) <core.img
	# The boot sector names the core image's first sector, 2048, and that names the next.
	printf '\000\010' | patch_disk $((0x5c))
	printf '\001\010' | patch_disk $(((core_at << 20) + 0x1f4))
}

install_systemd_boot() {
	mkdir -p root/efi/EFI/BOOT root/efi/debian
	cp root/usr/lib/systemd/boot/efi/systemd-bootx64.efi root/efi/EFI/BOOT/BOOTX64.EFI
	cp "root/boot/vmlinuz-$release" "root/boot/initrd.img-$release" root/efi/debian
	unpacked usr/bin/mformat -i "disk@@${esp_at}M" -F -T $(((boot_at - esp_at) << 11)) ::
	unpacked usr/bin/mcopy -i "disk@@${esp_at}M" -s root/efi/* ::
	rm -r root/efi/*
}

# Make a file system with the UUID $2 from the folder $1, between $3 and $4 MiB.
make_ext4() {
	mke2fs -q -F -t ext4 -b 4096 -m 0 -U "$2" -d "$1" \
		-E "offset=$(($3 << 20)),nodiscard,assume_storage_prezeroed=1" disk "$(($4 - $3))M"
}

download || {
	echo "The lab guest's packages could not be downloaded. Run apt-get update." >&2
	exit 1
}
unpack
configure
make_initramfs
truncate --size "$((disk_end + 1))M" disk
unpacked sbin/sfdisk --quiet --no-reread --no-tell-kernel disk <<END
label: gpt
start=${core_at}MiB, size=$((esp_at - core_at))MiB, type=21686148-6449-6E6F-744E-656564454649
start=${esp_at}MiB, size=$((boot_at - esp_at))MiB, type=uefi
start=${boot_at}MiB, size=$((root_at - boot_at))MiB, type=linux
start=${root_at}MiB, size=$((disk_end - root_at))MiB, type=linux
END
install_grub
install_systemd_boot
mv root/boot boot && mkdir root/boot
make_ext4 boot $boot_uuid $boot_at $root_at
make_ext4 root $root_uuid $root_at $disk_end

# The guest's kernel as an unpacked package, for tests that send one.
mkdir -p kernel/boot kernel/lib
mv boot/vmlinuz-* boot/config-* kernel/boot
mv root/lib/modules kernel/lib
rm -r root boot initramfs core.img
