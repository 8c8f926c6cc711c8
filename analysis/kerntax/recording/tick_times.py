"""A recorded mode's tick times, from the pass that disturbed them least."""

import pandas as pd

from kerntax.errors import InputError
from kerntax.notices import Notice
from kerntax.recording.modes import RecordedMode
from kerntax.series import Series
from kerntax.timing import TimingOptions

PROBE_TICKS = ("syscall", "uprobe", "usdt")


def timing_pass(mode: RecordedMode) -> str:
    """The pass that the headline figures come from."""
    best = "ticks" if mode.first.manifest.tick_type in PROBE_TICKS else "bare"
    present = set(mode.runs["pass"])
    return next(name for name in (best, "sample", "ledger", *sorted(present)) if name in present)


def tick_times(mode: RecordedMode, pass_name: str) -> pd.DataFrame:
    """`run`, `tick` and `time_ns` in one pass. Without --tick, a whole run is one tick."""
    if mode.first.manifest.tick_type is None:
        return mode.runs_of(pass_name).reset_index().assign(tick=0)[["run", "tick", "time_ns"]]
    return mode.ticks(pass_name)[["run", "tick", "time_ns"]]


def series_of(mode: RecordedMode, options: TimingOptions) -> Series:
    """The times to compare."""
    pass_name = timing_pass(mode)
    ticks = tick_times(mode, pass_name)
    if ticks.empty:
        raise InputError(f"{mode.name} has no tick within its runs: record with another --tick")
    notices = []
    if pass_name not in ("bare", "ticks"):
        message = (
            f"{mode.name} has no bare pass, so its times include the probes of the {pass_name} "
            "pass. Add bare to --passes."
        )
        notices.append(Notice("no-bare-pass", message))
    runs = mode.runs_of(pass_name)[["boot", "pair", "ops"]]
    return options.apply(
        Series(mode.name, mode.workload, mode.name, ticks, runs, None, (*notices,))
    )
