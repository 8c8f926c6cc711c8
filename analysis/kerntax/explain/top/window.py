"""What the live counters give for one interval."""

from dataclasses import dataclass

import pandas as pd

COUNTERS = [
    *("syscalls", "faults", "user_faults", "switches"),
    *("mm_switches", "irqs", "user_irqs", "tlb_flushes"),
    *("vm_exits", "vm_user_exits"),
]
PID_IDLE, PID_HIDDEN = 0, -1


@dataclass(frozen=True, eq=False)
class Window:
    """What was counted during `window_ns` of an interval.

    `rows` has `COUNTERS` for each `pid`, `name` and `cgroup` id. It also has the `sleeps` of that
    process, and how many CPUs it kept busy `inside` the window and `outside` (NaN if unknown).
    A counter that this architecture does not have is NaN.
    Where the probes come and go, they were on for `attached_ns`, and added `probe_ns` to a syscall.
    """

    interval_ns: int
    window_ns: int
    dropped: int
    rows: pd.DataFrame
    attached_ns: int = 0
    probe_ns: float | None = None
