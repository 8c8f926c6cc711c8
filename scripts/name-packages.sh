#!/bin/sh
# Print the command that installs what another distribution lacks of some Debian packages.
# It fails, without a word, on a distribution that it does not know.
# Usage: name-packages.sh DEBIAN-PACKAGE...
set -eu
table=$(dirname "$0")/packages/other-distributions.table

release=${OS_RELEASE:-/etc/os-release}
[ -r "$release" ]
family=$(. "$release" && echo " ${ID:-} ${ID_LIKE:-} ")
query='rpm --quiet --query --whatprovides'
case $family in
*" fedora "* | *" rhel "*) column=2 install='dnf install' ;;
*" arch "*) column=3 install='pacman -S --needed' query='pacman --deptest' ;;
*" suse "* | *" opensuse "*) column=4 install='zypper install' ;;
*) exit 1 ;;
esac

missing= unknown=
for package; do
	name=$(awk -v package="$package" -v column=$column '$1 == package { print $column }' "$table")
	if [ "${name:--}" = - ]; then
		unknown="$unknown $package"
	elif ! $query "$name" >/dev/null 2>&1; then
		missing="$missing $name"
	fi
done

exec >&2
if [ -n "$missing" ]; then
	echo "Some packages are missing. If the build fails, install them and try again:"
	echo "  sudo $install" $(printf '%s\n' $missing | sort -u)
	case $family in *" rhel "*) echo "Some are in the repositories CRB and EPEL." ;; esac
fi
[ -z "$unknown" ] || echo "Look elsewhere for what Debian calls:$unknown"

# RHEL 9 and openSUSE Leap 15 have a newer Python only under another name.
python=${PYTHON:-/usr/bin/python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
	echo "$python is not Python 3.11 or later. Install one, and name it: make PYTHON=python3.11"
