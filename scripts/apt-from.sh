#!/bin/sh
# Run apt-get or apt-cache on one Debian suite and architecture, with nothing counted as installed.
# It needs no root: the package lists are kept in build/apt, and the machine's own are left alone.
# SUITE is a name such as trixie or bullseye-security, or "own" for those that this machine follows.
# Usage: apt-from.sh SUITE ARCHITECTURE COMMAND...
#        as in: apt-from.sh own arm64 apt-get download busybox-static
set -eu
suite=$1 architecture=$2
shift 2
state=$(realpath -m "$(dirname "$(realpath "$0")")/../build/apt/$suite-$architecture")

# The address and suite of each source of this machine whose label matches $1.
own_sources() {
	apt-get indextargets --format '$(LABEL)|$(REPO_URI) $(RELEASE)' 'Created-By: Packages' |
		sed -nE "s/^($1)\|//p" | sort -u
}

sources() {
	case $suite in
	own) own_sources 'Debian|Debian-Security' ;;
	*-security) own_sources Debian-Security | sed -n "1s/ .*/ $suite/p" ;;
	*) own_sources Debian | sed -n "1s/ .*/ $suite/p" ;;
	esac | sed 's|.*|deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] & main|' | grep .
}

apt() {
	program=$1
	shift
	"$program" -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- \
		-o Dir::Etc::Preferences=- -o Dir::Etc::PreferencesParts="$state/empty" \
		-o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state" \
		-o Dir::Cache::pkgcache=packages.bin -o Dir::Cache::srcpkgcache= \
		-o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
		-o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none \
		-o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false "$@"
}

mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/empty"
exec 9>"$state/busy"
flock 9
# Debian withdraws a package soon after its successor appears, so old lists point at nothing.
if [ -z "$(find "$state" -maxdepth 1 -name updated -mmin -360)" ]; then
	sources >"$state/sources.list" || {
		echo "No Debian mirror for $suite is among apt's sources. Add one, and run apt-get update." >&2
		exit 1
	}
	# The machine's hooks would tell its package tools of lists that are not theirs.
	printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$state/no-hooks"
	apt apt-get -c "$state/no-hooks" -qq --error-on=any update >&2
	touch "$state/updated"
fi
apt "$@"
