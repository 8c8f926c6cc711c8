# The steps around the recording of a suite's workload, on this machine and in a guest alike.
#
# script.py puts $mark and $become before this, and after it, for each workload, the functions
# write_files, set_up, record and tear_down and a call of `workload`. Lines on standard error that
# start with $mark say where we are; the others are the recorder's, or explain a failure.

# Our standard input is for the recorder alone, and nothing is written to our standard output.
exec 3<&0 </dev/null
log=$0.log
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

# Apart from the terminal, so that a prompt fails. timeout passes a signal on to the whole group.
as_user() {
	exec setsid timeout --kill-after=2 0 $become /usr/bin/env "$@" 3<&-
}

logged() {
	"$@" >>"$log" 2>&1
}

put() {
	printf %s "$2" | (as_user sh -c 'mkdir -p "${1%/*}" && cat >"$1"' sh "$scratch/$1")
}

# `attempt STAGE COMMAND...` reports a failure with the end of the command's output.
attempt() {
	stage=$1
	shift
	: >"$log"
	step logged "$@" && return
	{
		echo "$mark output"
		tail -c 2000 "$log" | tail -n 12
		printf '\n%s\n' "$mark failed $stage $status"
	} >&2
	return 1
}

remove_scratch() {
	as_user sh -c '[ -L "$1" ] || chmod -R u+rwX "$1" 2>/dev/null
		exec rm -rf --one-file-system "$1"' sh "$scratch"
}

make_scratch() {
	# Open to others, since a server that root starts reads its files as nobody.
	(remove_scratch) && (as_user mkdir -m 755 "$scratch") && write_files
}

workload() {
	[ -z "$stopping" ] || return 0
	scratch=$2
	echo "$mark begin $1" >&2
	if attempt scratch make_scratch && cd "$scratch"; then
		if attempt setup set_up && ! step record >/dev/null; then
			printf '\n%s\n' "$mark failed record $status" >&2
		fi
		patient=1
		attempt teardown tear_down
	fi
	patient=1
	cd /
	attempt cleanup remove_scratch
	patient=
	echo "$mark end" >&2
}

finish() {
	rm -f "$0" "$log"
	rmdir "${0%/*}"
	exit 0
}
