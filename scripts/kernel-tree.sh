#!/bin/sh
# Unpack Debian's kernel source in the new folder TREE, and give it a small configuration.
# Usage: kernel-tree.sh TREE [OPTION...]     An OPTION is turned on, and a -OPTION is turned off.
set -eu
tree=$(realpath -m "$1")
shift

# What a guest's start, its shared folders and the recorder need, and no more.
needed="64BIT SMP PRINTK TTY SERIAL_8250 SERIAL_8250_CONSOLE BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT
	PROC_FS PROC_SYSCTL SYSFS DEVTMPFS SHMEM TMPFS MULTIUSER FUTEX EPOLL SIGNALFD TIMERFD EVENTFD
	POSIX_TIMERS ADVISE_SYSCALLS FHANDLE FILE_LOCKING HIGH_RES_TIMERS NO_HZ_IDLE ACPI PCI
	HYPERVISOR_GUEST NET UNIX VIRTIO_MENU VIRTIO_PCI NET_9P NET_9P_VIRTIO NETWORK_FILESYSTEMS 9P_FS
	OVERLAY_FS CGROUPS NAMESPACES PID_NS KALLSYMS PERF_EVENTS BPF_SYSCALL BPF_JIT FTRACE
	FTRACE_SYSCALLS UPROBE_EVENTS JUMP_LABEL IKCONFIG IKCONFIG_PROC DEBUG_INFO_DWARF4 DEBUG_INFO_BTF
	CC_OPTIMIZE_FOR_PERFORMANCE KERNEL_GZIP"
unwanted="-DEBUG_INFO_NONE -CC_OPTIMIZE_FOR_SIZE -KERNEL_XZ -SLUB_TINY -VT -INPUT -SERIO -HID_SUPPORT
	-WIRELESS -ETHTOOL_NETLINK -INTEL_MEI -INTEL_MEI_ME -SCHED_MC_PRIO -CPU_FREQ -ACPI_PROCESSOR
	-X86_KERNEL_IBT -PERF_EVENTS_INTEL_UNCORE"

mkdir "$tree" && cd "$tree"
package=$(apt-cache pkgnames linux-source-6. | sort --version-sort | tail -n 1)
apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package"
dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/$package.tar.xz" | tar -xJ --strip-components=1
rm ./*.deb

make -s tinyconfig >/dev/null
for option in $needed $unwanted "$@"; do
	case $option in
	-*) scripts/config --disable "${option#-}" ;;
	*) scripts/config --enable "$option" ;;
	esac
done
make -s olddefconfig
for option in $needed "$@"; do
	[ "$option" != "${option#-}" ] || grep -qx "CONFIG_$option=y" .config || {
		echo "$package does not allow $option in this configuration." >&2
		exit 1
	}
done
