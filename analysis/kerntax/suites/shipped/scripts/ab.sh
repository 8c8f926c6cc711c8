# Run ab, which exits with 0 however many requests fail, and fail unless all of them succeeded.
# Usage: sh ab.sh PORT REQUESTS CLIENTS kept|new
set -eu
case $4 in
kept) keep_alive=-k ;;
new) keep_alive= ;;
*) echo "connections must be kept or new, not $4" >&2 && exit 2 ;;
esac
report=$(ab -q -d -S $keep_alive -n "$2" -c "$3" "http://127.0.0.1:$1/index.html")
printf '%s\n' "$report"
case $report in
*"Non-2xx responses:"* | *"Write errors:"*) ;;
*"Complete requests:      $2
Failed requests:        0
"*) exit 0 ;;
esac
echo "not all of the $2 requests succeeded" >&2
exit 1
