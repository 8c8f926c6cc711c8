#!/bin/sh
# Run a command as root, through sudo only if need be.
# Usage: as-root.sh [NAME=VALUE]... COMMAND...
set -eu

# Python run by root must not leave its caches in the checkout.
set -- env PYTHONDONTWRITEBYTECODE=1 ${CI:+"CI=$CI"} "$@"

if [ "$(id -u)" = 0 ]; then
	exec "$@"
elif command -v sudo >/dev/null; then
	exec sudo "$@"
fi
echo "This step needs root, and sudo is not installed. Run make as root." >&2
exit 1
