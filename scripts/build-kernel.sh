#!/bin/sh
# Build a small guest kernel from Debian's source, with options that Debian's own kernels lack.
# FOLDER gets the layout of an unpacked package. Nothing is built if it is there already.
# Usage: build-kernel.sh FOLDER [OPTION...]     as in: build-kernel.sh out IRQ_TIME_ACCOUNTING
set -eu
export PATH="$PATH:/usr/sbin:/sbin"
folder=$(realpath -m "$1")
shift
[ ! -d "$folder" ] || exit 0

# What the guest's start, its shared folder and the recorder need, and no more.
needed="64BIT SMP PRINTK TTY SERIAL_8250 SERIAL_8250_CONSOLE BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT
	PROC_FS PROC_SYSCTL SYSFS DEVTMPFS SHMEM TMPFS MULTIUSER FUTEX EPOLL SIGNALFD TIMERFD EVENTFD
	POSIX_TIMERS ADVISE_SYSCALLS FHANDLE FILE_LOCKING HIGH_RES_TIMERS NO_HZ_IDLE ACPI PCI
	HYPERVISOR_GUEST NET UNIX INET VIRTIO_MENU VIRTIO_PCI NET_9P NET_9P_VIRTIO NETWORK_FILESYSTEMS
	9P_FS CGROUPS NAMESPACES PID_NS KALLSYMS PERF_EVENTS BPF_SYSCALL BPF_JIT FTRACE
	FTRACE_SYSCALLS KPROBES KPROBE_EVENTS UPROBE_EVENTS MODULES JUMP_LABEL IKCONFIG IKCONFIG_PROC
	DEBUG_INFO_DWARF4 DEBUG_INFO_BTF CPU_MITIGATIONS MITIGATION_PAGE_TABLE_ISOLATION
	CC_OPTIMIZE_FOR_PERFORMANCE KERNEL_GZIP"

work=$folder.partial
rm -rf "$work" && mkdir -p "$work/tree" "$work/result/boot" && cd "$work"
package=$(apt-cache pkgnames linux-source-6. | sort --version-sort | tail -n 1)
echo "Building a kernel from $package with $*. This takes about 20 minutes of CPU time."
apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package"
dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/$package.tar.xz" |
	tar -xJ -C tree --strip-components=1

cd tree
make -s tinyconfig >/dev/null
for option in $needed "$@"; do
	scripts/config --enable "$option"
done
scripts/config --disable DEBUG_INFO_NONE --disable CC_OPTIMIZE_FOR_SIZE --disable KERNEL_XZ \
	--disable SLUB_TINY
make -s olddefconfig
for option in $needed "$@"; do
	grep -qx "CONFIG_$option=y" .config || {
		echo "$package does not allow $option in this configuration." >&2
		exit 1
	}
done
make -s -j"${JOBS:-$(nproc)}" bzImage modules
release=$(make -s kernelrelease)
make -s INSTALL_MOD_PATH=../result modules_install
rm -f "../result/lib/modules/$release/build"
cp arch/x86/boot/bzImage "../result/boot/vmlinuz-$release"
cp .config "../result/boot/config-$release"
cd "$work/.." && mv "$work/result" "$folder" && rm -rf "$work"
