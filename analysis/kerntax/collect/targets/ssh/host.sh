# What kerntax does on a host. scripts.py adds a call of one of these functions, whose first two
# arguments are the lock's folder and this campaign's token. Only POSIX sh and busybox's tools.

lock=$1
token=$2
shift 2

fail() {
	echo "$*" >&2
	exit 1
}

check_held() {
	[ -e "$lock/held-$token" ] || fail "another campaign has taken the host over"
}

# Anybody can make a folder of our name in /var/tmp.
is_ours() {
	[ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]
}

# busybox's rm cannot be told to stop at what a workload has mounted.
remove() {
	! grep -E '/kerntax-[0-9a-f]{16}[/ ]' /proc/mounts >&2 || fail "that is still mounted: unmount it"
	rm -rf "$1"
}

# Prints what tells a living process from all others, in this boot or another.
stamp() {
	{ read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
	read -r boot </proc/sys/kernel/random/boot_id
	set -- "$1" ${stat##*) }
	[ "$2" != Z ] && echo "$1 ${21} $boot"
}

# `signal NAME STAMP` fails if that process has ended.
signal() {
	[ -n "$2" ] && [ "$(stamp "${2%% *}")" = "$2" ] && kill "-$1" "${2%% *}" 2>/dev/null
}

# Ends a command that has outlived its connection. USR1 makes a suite give up on its teardown.
stop_leftover() {
	check_held
	left=$(cat "$lock/running" 2>/dev/null)
	for name in TERM USR1 KILL; do
		signal "$name" "$left" || return 0
		for _ in 1 2 3 4 5 6 7 8 9 10; do
			sleep 1
			signal 0 "$left" || return 0
		done
	done
	fail "process ${left%% *} does not end"
}

# `take OWNER` exits with 3 if the lock is there, and prints its token and its owner.
take() {
	mkdir -p "${lock%/*}" || exit
	if problem=$(mkdir -m 700 "$lock" 2>&1); then
		own "$1" '' && return
		rmdir "$lock" 2>/dev/null
		exit 1
	fi
	is_ours "$lock" || fail "$problem"
	for file in "$lock"/held-*; do
		[ ! -e "$file" ] || { echo "${file##*/held-}" && cat "$lock/owner-${file##*/held-}"; break; }
	done
	exit 3
}

# `own OWNER TOKEN` says who we are before it makes us the holder in place of TOKEN, if there is one.
own() {
	printf %s "$1" >"$lock/owner-$token" && claim "$2" || {
		rm -f "$lock/held-$token" "$lock/owner-$token"
		return 1
	}
	rm -f "$lock/owner-$2"
	sync "$lock/owner-$token" "$lock" "${lock%/*}" || sync
}

# Only one rival's rename succeeds. Of rivals for a lock with no holder, none stays that sees another.
claim() {
	if [ -n "$1" ]; then
		mv "$lock/held-$1" "$lock/held-$token" 2>/dev/null && return
	else
		touch "$lock/held-$token" || return
		set -- "$lock"/held-*
		[ "$*" != "$lock/held-$token" ] || return 0
	fi
	echo "another campaign has just taken the host" >&2
	return 1
}

# `take_over OWNER TOKEN` prints what the last campaign changed.
take_over() {
	own "$1" "$2" && keep_finished && { [ ! -d "$lock/booting" ] || ls -A "$lock/booting"; }
}

remove_work() {
	work=$(cat "$lock/work" 2>/dev/null)
	! is_ours "$work" || remove "$work"
}

# `release FAILED CHANGED` takes a word or nothing for each. A campaign that failed leaves the
# recordings that it has yet to fetch, and prints their marks. A changed host stays locked.
release() {
	[ -e "$lock/held-$token" ] || return 0
	stop_leftover
	work=$(cat "$lock/work" 2>/dev/null)
	[ -n "$1" ] && is_ours "$work" && ls "$work"/out/*/.kept 2>/dev/null && return
	remove_work && { [ -n "$2" ] || remove "$lock"; } && { sync "${lock%/*}" || sync; }
}

# Sets $work to a folder named $1 in which programs can run. One that outlasts a reboot is best.
choose_work() {
	work=$(cat "$lock/work" 2>/dev/null)
	[ "${work##*/}" = "$1" ] || remove_work || exit
	is_ours "$work" && return
	for base in /var/tmp /var/lib /tmp; do
		work=$base/$1
		echo "$work" >"$lock/work" && { sync "$lock/work" || sync; } || exit
		mkdir -m 700 "$work" || continue
		echo '#!/bin/sh' >"$work/trial" && chmod 700 "$work/trial" && "$work/trial" && return
		remove "$work"
	done
	fail "none of /var/tmp, /var/lib and /tmp is writable, has room, and is mounted without noexec"
}

# `stage NAME USER` unpacks the workload's files from standard input, in place of the last boot's.
# They become the user's only when root has done with them. Prints the boot's id and the folder.
stage() {
	stop_leftover
	choose_work "$1"
	case $2 in
	'') uid=${SUDO_UID:-0} gid=${SUDO_GID:-0} ;;
	*[!0-9]*) uid=$(id -u -- "$2") && gid=$(id -g -- "$2") || exit ;;
	*) uid=$2 gid=$(id -g "$2" 2>/dev/null) || gid=$2 ;;
	esac
	umask 022
	cd "$work" && chmod 700 . && remove files && remove input && mkdir -p out put &&
		chmod 700 out && tar -xf - && chown -Rh "$uid:$gid" files && chgrp "$gid" . &&
		chmod 750 . || exit
	cat /proc/sys/kernel/random/boot_id
	echo "$work"
}

# `put FOLDER NAME` unpacks standard input there. A file may be a script that root will run, so the
# workload can only read it. A folder is the workload's own.
put() {
	check_held
	remove "$1" && mkdir -m 700 "$1" && tar -xf - -C "$1" && chmod -R a+rX,go-w "$1" &&
		{ [ ! -d "$1/$2" ] || chown -Rh "$(stat -c %u:%g "$1/../../files")" "$1/$2"; }
}

# `pack FOLDER NAME` writes its line of caveats and an archive, or nothing if NAME was never made.
pack() {
	check_held
	[ ! -e "$1/$2" ] || { cat "$1/.caveats" && tar -cf - -C "$1" "./$2"; }
}

# Flushes and marks the complete recordings that a later attempt can use. After a crash their files
# may have holes, so only those of this boot count.
keep_finished() {
	stop_leftover
	work=$(cat "$lock/work" 2>/dev/null)
	is_ours "$work" || return 0
	id=proc/sys/kernel/random/boot_id
	for made in "$work"/out/tagged-*/*; do
		if grep -qs '"complete": *true' "$made/manifest.json" &&
			[ "$(cat "$made/machine/$id")" = "$(cat "/$id")" ]; then
			sync && touch "${made%/*}/.kept" && sync
		fi
	done
	return 0
}

# `pack_left PLACE NAME` is for a recording whose connection was lost.
pack_left() {
	keep_finished
	[ ! -e "$work/$1/.kept" ] || pack "$work/$1" "$2"
}

discard() {
	work=$(cat "$lock/work" 2>/dev/null)
	! is_ours "$work" || remove "$work/$1"
}

# Sleeps in `read`. Each line names a signal to pass on, and the end of the connection means TERM.
watch() {
	while read -r name; do
		signal "$name" "$1"
	done
	signal TERM "$1"
}

# `run WORK FOLDER INPUT PLACES CAVEATS COMMAND...` has the command's standard error as its output.
run() {
	check_held
	work=$1 folder=$2 input=$3 places=$4 caveats=$5
	shift 5
	cd "$work" || exit
	for place in $places; do
		remove "$place" && mkdir "$place" && printf '%s\n' "$caveats" >"$place/.caveats" || exit
	done
	exec 3<&0
	case $input in
	*-pipe) # The recorder never reads a pipe. It only asks whether there is anything in it.
		rm -f pipe && mkfifo pipe && exec <>pipe || exit
		[ "$input" = empty-pipe ] || echo >&0
		;;
	*) exec <"$input" ;;
	esac
	cd "$folder" || exit
	export KERNTAX_CALIBRATION_CACHE="$work/calibration"
	# $$ is the shell above this one. The command stays in the foreground to keep its signals.
	read -r own _ </proc/self/stat
	own=$(stamp "$own") && echo "$own" >"$lock/running" || exit
	(watch "$own" <&3 >/dev/null 2>&1 &)
	exec "$@" 2>&1 >/dev/null 3<&-
}
