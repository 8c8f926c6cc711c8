#!/bin/sh
# Run a command under sudo, then give what it made in the checkout to the checkout's owner.
# Usage: hand-back.sh COMMAND...
set -eu
checkout=$(realpath "$(dirname "$0")/..")

if [ "${SUDO_UID:-0}" = 0 ] || [ "$SUDO_UID" != "$(stat -c %u "$checkout")" ]; then
	exec "$@"
fi

start=$(($(date +%s) - 1))
trap 'find "$checkout" -xdev -user 0 -newerct "@$start" \
	-exec chown --no-dereference "$SUDO_UID:$SUDO_GID" {} +' EXIT
trap 'exit 130' HUP INT TERM
"$@"
