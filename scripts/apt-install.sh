#!/bin/sh
# Install Debian packages, as root, without starting or enabling the servers among them.
# Usage: apt-install.sh PACKAGE...
set -eu
export DEBIAN_FRONTEND=noninteractive PATH="$PATH:/usr/sbin:/sbin"
policy=/usr/sbin/policy-rc.d
own_policy=$policy.before-kerntax

# Debian starts these on installation, listening on the network. We only need the programs.
servers=
for package; do
	case $package in
	nginx | memcached | prometheus) servers="$servers $package" ;;
	esac
done

# Packages ask this program before they start a service, and 101 means no.
forbid_servers() {
	if [ -e "$policy" ] && [ ! -e "$own_policy" ]; then
		mv "$policy" "$own_policy"
	fi
	cat >"$policy" <<-END
		#!/bin/sh
		for server in $servers; do
		    case " \$* " in *" \$server "* | *" \$server.service "*) exit 101 ;; esac
		done
		[ ! -x $own_policy ] || exec $own_policy "\$@"
	END
	chmod 755 "$policy"
}

disable_servers() {
	rm -f "$policy"
	if [ -e "$own_policy" ]; then
		mv "$own_policy" "$policy"
	fi
	for server in $servers; do
		# This removes the links of both systemd and System V init.
		if [ -e "/etc/init.d/$server" ] && update-rc.d "$server" disable; then
			echo "The $server service is neither started nor enabled."
		fi
	done
}

apt-get -qq update ||
	echo "apt-get update failed for some source. Going on with the package lists at hand." >&2

if [ -n "$servers" ]; then
	trap disable_servers EXIT
	trap 'exit 130' HUP INT TERM
	forbid_servers
fi
apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends --no-remove "$@"
