#!/busybox sh
# Process 1 of a guest: make the host's files the root, and run the host's commands until killed.
#
# It starts in a folder that session.py prepared, and talks to the host through /exchange. `alive`
# appears once the guest is up, and grows while a command runs. The host hands over each command as
# `job`, `stderr` takes what it prints there, and `status` comes last. A step of the boot that
# fails ends init, and the kernel panics.
set -e
PATH=/bin
. /settings

# Its arguments are the tag, the place, and `ro` for files that are not expected to change under the
# guest, so that it may cache them. Over virtiofs, the server tells it that.
share() {
	options=${3:-rw}
	if [ "$transport" = 9p ]; then
		options=$options,version=9p2000.L,trans=virtio,access=any,msize=524288${3:+,cache=loose}
	fi
	mount -t "$transport" -o "$options" "$1" "$2"
}

mount -t proc proc /proc
mount -t tmpfs -o mode=755 tmpfs /guest
mkdir /guest/host /guest/writes /guest/work /guest/root
share exchange /exchange
share host /guest/host ro
lower=
for layer in $layers; do
	mkdir "/guest/$layer"
	share "$layer" "/guest/$layer" ro
	lower=$lower/guest/$layer:
done
if [ -n "$layers" ]; then
	# To overlayfs, the device 0:0 means that the layers below do not have that name.
	mkdir -p /guest/hidden/usr /guest/writes/etc
	for folder in $hidden; do
		mknod "/guest/hidden/$folder" c 0 0
	done
	lower=$lower/guest/hidden:
	for list in etc/passwd etc/group; do
		cat /guest/host/$list /guest/given/$list >/guest/writes/$list 2>/dev/null || true
	done
fi
mount -t overlay -o "lowerdir=$lower/guest/host,upperdir=/guest/writes,workdir=/guest/work" \
	overlay /guest/root

cd /guest/root
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t devtmpfs devtmpfs dev
mkdir dev/pts dev/shm dev/.kerntax
mount -t devpts -o gid=5,mode=620 devpts dev/pts || true
mount -t tmpfs tmpfs dev/shm
mount -t cgroup2 cgroup2 sys/fs/cgroup || true
mount -t tracefs tracefs sys/kernel/tracing || true
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

# Unlike chroot, this leaves the workload free to make user namespaces.
pivot_root . dev/.kerntax
home=/dev/.kerntax
PATH=$home/bin
cd /

mkdir -p "$output_dir"
share output "$output_dir"
if [ -n "$modules" ] && ! [ "$modules" -ef "/lib/modules/$release" ]; then
	mkdir -p "/lib/modules/$release"
	mount --bind "$modules" "/lib/modules/$release"
fi
# The host's config of this release may be another build's. Its /boot may also be closed to us.
config=/boot/config-$release
{ mkdir -p /boot && rm -f "$config" && echo >"$config"; } || mount -t tmpfs tmpfs /boot
cat $home/config >"$config" 2>/dev/null || rm "$config"
hostname "$hostname"
ip link set lo up || true
cd "$working_dir"

# A pipe, so that a command can reopen /dev/stderr without truncating it.
mkfifo -m 666 $home/guest/stderr $home/guest/never
echo >$home/exchange/alive
set +e
while :; do
	until [ -e $home/exchange/job ]; do
		read -r -t 0.1 _
	done <>$home/guest/never
	. $home/exchange/job
	# It holds the environment, and would stay on the host's disk if kerntax were killed.
	rm $home/exchange/job

	cat $home/guest/stderr >>$home/exchange/stderr &
	copier=$!
	# Builtins only: a new process at every beat would disturb the measurement.
	while :; do
		echo
		read -r -t "$heartbeat_s" _
	done <>$home/guest/never >>$home/exchange/alive &
	(
		umask "$umask"
		ulimit -n "$open_files" 2>/dev/null
		eval "$open_input"
		exec "$@"
	) >/dev/null 2>$home/guest/stderr
	status=$?

	# What the command left running would hold the pipe open. The heartbeat ends here too.
	for process in /proc/[0-9]*; do
		case ${process#/proc/} in
		1 | "$copier") ;;
		*) [ ! -e "$process/exe" ] || kill -KILL "${process#/proc/}" 2>/dev/null ;;
		esac
	done
	wait "$copier"
	sync
	echo $status >$home/exchange/status
done
