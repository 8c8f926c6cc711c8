#!/busybox sh
# Process 1 of a guest: make the host's files the root, run one command, and power off.
#
# It starts in a folder that the host prepared (session.py), with the job in /job. It answers in
# /reply: `alive` grows from the moment the command starts, `stdout` and `stderr` take the
# command's output, and `status` comes last. A failed step ends init, and the kernel panics.
set -e
PATH=/bin
. /job

share() {
	mount -t 9p -o "version=9p2000.L,trans=virtio,access=any,msize=524288$3" "$1" "$2"
}

mount -t proc proc /proc
mount -t tmpfs -o mode=755 tmpfs /guest
mkdir /guest/host /guest/writes /guest/work /guest/root
share reply /reply
# The host's files are not expected to change under the guest, so it may cache them.
share host /guest/host ,ro,cache=loose
mount -t overlay -o lowerdir=/guest/host,upperdir=/guest/writes,workdir=/guest/work \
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

# Pipes, so that the command can reopen /dev/stderr without truncating it.
mkfifo -m 666 $home/guest/stdout $home/guest/stderr $home/guest/never
cat $home/guest/stdout >>$home/reply/stdout &
stdout_copier=$!
cat $home/guest/stderr >>$home/reply/stderr &
stderr_copier=$!

# Builtins only: a new process at every beat would disturb the measurement.
echo >$home/reply/alive
while :; do
	read -r -t "$heartbeat_s" _ || echo
done <>$home/guest/never >>$home/reply/alive &

set +e
(
	umask "$umask"
	ulimit -n "$open_files" 2>/dev/null
	open_input
	run_command
) >$home/guest/stdout 2>$home/guest/stderr
status=$?

# What the command left running would hold the pipes open.
for process in /proc/[0-9]*; do
	case ${process#/proc/} in
	1 | "$stdout_copier" | "$stderr_copier") ;;
	*) [ ! -e "$process/exe" ] || kill -KILL "${process#/proc/}" 2>/dev/null ;;
	esac
done
wait "$stdout_copier" "$stderr_copier"
sync
echo $status >$home/reply/status
poweroff -f
