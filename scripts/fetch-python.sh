#!/bin/sh
# Provide FOLDER/bin/python3, a Python with the perf trampoline, for the tests of its frames' names.
# That is the system's from Debian 13 on, and otherwise conda-forge's.
# Usage: fetch-python.sh FOLDER
set -eu

has_trampoline() {
	"$1" -c 'import sys; sys.activate_stack_trampoline' 2>/dev/null
}

if has_trampoline "$1/bin/python3"; then
	exit 0
elif has_trampoline /usr/bin/python3; then
	mkdir -p "$1/bin"
	ln -sf /usr/bin/python3 "$1/bin/python3"
elif command -v micromamba >/dev/null; then
	echo "Installing Python 3.12 from conda-forge in $1"
	micromamba create --quiet --yes --prefix "$(realpath -m "$1")" --channel conda-forge python=3.12
else
	echo "There is no Python 3.12 or later here, so the tests of its frames will be skipped." \
		"To run them, install micromamba, or link such a Python to $1/bin/python3." >&2
fi
