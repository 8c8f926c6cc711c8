# The steps around the recording of a suite's workload, the same on every target.
#
# script.py puts before this $mark, $scratch, $recorder and $user, and the functions write_files,
# setup, record and teardown. A line on standard error that starts with $mark names a stage that
# failed, and the end of that stage's output follows it. The lines before the first are the
# recorder's. A host may have only busybox's tools.

# Our standard input is for the recorder alone, and nothing is written to our standard output.
exec 3<&0 </dev/null
private=$(mktemp -d /tmp/kerntax-log-XXXXXX) || exit
log=$private/log
: >"$log"
chmod 666 "$log" # a setup may reopen it as /dev/stderr
child=
stopping=
patient=

# If kerntax is killed, we get SIGTERM and still tear down. SIGUSR1 gives up on that too.
stop() {
	stopping=1
	[ -z "$child" ] || [ -n "$patient" ] || kill -TERM "$child" 2>/dev/null
}
trap stop INT TERM HUP
trap 'patient=; stop' USR1
trap : PIPE

# In the background, because a shell takes no signal while it waits for a foreground command.
step() {
	status=143
	[ -z "$stopping" ] || [ -n "$patient" ] || return "$status"
	"$@" &
	child=$!
	[ -z "$stopping" ] || stop
	while wait "$child"; status=$?; kill -0 "$child"; do :; done 2>/dev/null
	child=
	return "$status"
}

# Apart from the terminal, so that a prompt fails. SIGTERM is passed on to the whole group.
as_user() {
	exec "$recorder" --as "$user" /usr/bin/env "$@" 3<&-
}

logged() {
	"$@" >>"$log" 2>&1
}

put() {
	printf %s "$2" | (as_user sh -c 'mkdir -p "${1%/*}" && cat >"$1"' sh "$scratch/$1")
}

failed() {
	printf '\n%s\n' "$mark $1 $status" >&2
}

# `attempt STAGE COMMAND...` reports a failure with the end of the command's output.
attempt() {
	stage=$1
	shift
	: >"$log"
	step logged "$@" && return
	failed "$stage"
	tail -c 2000 "$log" | tail -n 12 >&2
	return 1
}

remove_scratch() {
	if grep -F "/${scratch##*/}" /proc/mounts; then
		echo "That is still mounted there: let the teardown unmount it"
		exit 1
	fi
	as_user sh -c '[ -L "$1" ] || chmod -R u+rwX "$1" 2>/dev/null
		exec rm -rf "$1"' sh "$scratch"
}

make_scratch() {
	# Open to others, since a server that root starts reads its files as nobody.
	(remove_scratch) && (as_user mkdir -m 755 "$scratch") && write_files
}

if attempt scratch make_scratch && cd "$scratch"; then
	if attempt setup setup && ! step record >/dev/null; then
		failed record
	fi
	patient=1
	attempt teardown teardown
fi
patient=1
cd /
attempt cleanup remove_scratch

# kerntax may have been killed, so the script removes itself. It reads nothing after this line.
rm -f "$0" "$log"; rmdir "${0%/*}" "$private"; exit 0
