#!/bin/sh
# Run a command as root, through sudo only if need be.
# Usage: as-root.sh [NAME=VALUE]... COMMAND...
set -eu

# Python run by root must not leave its caches in the checkout.
set -- env PYTHONDONTWRITEBYTECODE=1 ${CI:+"CI=$CI"} "$@"

if [ "$(id -u)" = 0 ]; then
	exec "$@"
elif command -v sudo >/dev/null; then
	# sudo would drop the settings that tell apt and pip how to reach their packages.
	kept=
	for name in $(env | sed -nE 's/^(PIP_[A-Z_]+|(https?|no)_proxy|SSL_CERT_FILE)=.*/\1/p'); do
		kept=${kept:+$kept,}$name
	done
	exec sudo ${kept:+"--preserve-env=$kept"} "$@"
fi
echo "This step needs root, and sudo is not installed. Run make as root." >&2
exit 1
