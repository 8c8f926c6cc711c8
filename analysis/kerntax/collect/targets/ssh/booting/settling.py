"""Wait until a new boot has started its services and fallen idle."""

import math

from kerntax.collect.targets.ssh.connection import Connection
from kerntax.model.notices import Notice

_WINDOW_S = 3
_BUSY_PERCENT = 10  # of one CPU, and one more for every eight CPUs

# /proc/stat counts hundredths of a second. Waiting for a disk is work too.
_SCRIPT = f"""
limit=$1 window=$2
measure() {{
    read -r _ user nice system _ iowait irq softirq _ </proc/stat
    busy=$((user + nice + system + iowait + irq + softirq))
    read -r now _ </proc/uptime
    now=${{now%.*}}
}}
starting() {{
    [ -d /run/systemd/system ] &&
        case $(systemctl is-system-running) in initializing | starting) ;; *) false ;; esac
}}
allowed=$((window * ({_BUSY_PERCENT} + $(grep -c '^cpu[0-9]' /proc/stat) / 8)))
measure
end=$((now + limit))
while starting; do
    [ "$now" -lt $end ] || {{ echo "was still starting its services"; exit; }}
    sleep 1
    measure
done
measure
while before=$busy; sleep "$window"; measure; [ $((busy - before)) -gt $allowed ]; do
    [ "$now" -lt $end ] || {{ echo "still used $(((busy - before) / window))% of a CPU"; exit; }}
done
"""


def settle(connection: Connection, limit_s: float) -> Notice | None:
    """Gives a warning if `limit_s` was not enough."""
    if not (whole_s := math.ceil(limit_s)):
        return None
    window_s = min(whole_s, _WINDOW_S)
    if state := connection.checked("wait for quiet", _SCRIPT, str(whole_s), str(window_s)):
        return Notice(
            "unsettled",
            f"{connection.destination} {state} {whole_s} s after a boot, which may have disturbed "
            "its runs. Stop what runs there, or give a longer --settle.",
        )
    return None
