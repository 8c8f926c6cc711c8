# Run the first phase of `openssl speed` for a second, and print its count. For a signature
# algorithm that phase signs. The next would verify, and its time would count as signing's.
# Usage: sh openssl_speed.sh ARGUMENT..., with a named pipe `progress` in the working directory
set -eu
openssl speed -mr -elapsed -seconds 1 "$@" >progress 2>&1 &
while IFS=: read -r tag count rest; do
	case $tag in
	+R*)
		kill $! 2>/dev/null || true
		wait
		echo "operations: $count"
		[ "$count" -gt 0 ]
		exit
		;;
	esac
	printf '%s\n' "$tag:$count:$rest"
done <progress
echo "openssl speed counted nothing" >&2
exit 1
