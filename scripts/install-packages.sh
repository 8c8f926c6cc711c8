#!/bin/sh
# Install whichever Debian packages of the given groups are missing, or elsewhere name them.
# Usage: install-packages.sh GROUP...    (a group is a list in scripts/packages/)
set -eu
scripts=$(dirname "$0")

wanted=
for group; do
	wanted="$wanted $(sed 's/#.*//' "$scripts/packages/$group.txt")"
done
wanted=$(printf '%s\n' $wanted | sort -u)

# Fedora and openSUSE can have an apt-get too, so the distribution's own word comes first.
! "$scripts/name-packages.sh" $wanted || exit 0

if ! command -v apt-get >/dev/null; then
	echo "There is no apt here, so nothing is installed. These Debian packages, or their" \
		"equivalents, are needed:" $wanted >&2
	exit 0
fi

# dpkg-query fails when it has never heard of a package, which only means that it is missing.
installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' $wanted 2>/dev/null |
	sed -n 's/^installed //p')
missing=$(echo "$wanted" | grep -vxF -e "$installed") || exit 0

echo "Installing Debian packages:" $missing
exec "$scripts/as-root.sh" "$scripts/apt-install.sh" $missing
