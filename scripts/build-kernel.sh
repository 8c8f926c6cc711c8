#!/bin/sh
# Build a small guest kernel from Debian's source, with options that Debian's own kernels lack.
# FOLDER gets the layout of an unpacked package. Nothing is built if it is there already.
# Usage: build-kernel.sh FOLDER [OPTION...]     as in: build-kernel.sh out IRQ_TIME_ACCOUNTING
set -eu
export PATH="$PATH:/usr/sbin:/sbin"
folder=$(realpath -m "$1")
shift
[ ! -d "$folder" ] || exit 0

work=$folder.partial
rm -rf "$work" && mkdir -p "$work/result/boot"
echo "Building a kernel with $*. This takes about 20 minutes of CPU time."
"$(dirname "$0")/kernel-tree.sh" "$work/tree" INET KPROBES KPROBE_EVENTS MODULES CPU_MITIGATIONS \
	MITIGATION_PAGE_TABLE_ISOLATION "$@"
cd "$work/tree"
make -s -j"${JOBS:-$(nproc)}" bzImage modules
release=$(make -s kernelrelease)
make -s INSTALL_MOD_PATH=../result modules_install
rm -f "../result/lib/modules/$release/build"
cp arch/x86/boot/bzImage "../result/boot/vmlinuz-$release"
cp .config "../result/boot/config-$release"
cd "$work/.." && mv "$work/result" "$folder" && rm -rf "$work"
