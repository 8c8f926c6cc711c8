"""A recorded mode's tick times, from the pass that disturbed them least."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.series import Series
from kerntax.recording.modes import RecordedMode
from kerntax.recording.printed import flat
from kerntax.timing import TimingOptions, parse_log
from kerntax.timing.results.tools import unseen_rounding

PROBE_TICKS = ("syscall", "uprobe", "usdt")
RUN_COLUMNS = ["boot", "turn", "pair", "ops", "fixed_duration", "stopped_when_sure"]


@dataclass(frozen=True, eq=False)
class LoggedTicks:
    """The ticks that the runs of a pass reported.

    One process may hold several benchmark runs. It is still one `run`, whose `tick` counts through
    them all; `benchmark`, `map` and `logged_tick` are as in the log. `timestamp_ns` is the tick's
    start since that of its benchmark run, or NaN where the format has none.
    """

    ticks: pd.DataFrame
    aligned: bool | None
    notices: tuple[Notice, ...]


def timing_pass(mode: RecordedMode) -> str:
    """The pass that the headline figures come from."""
    best = "ticks" if mode.first.manifest.tick_type in PROBE_TICKS else "bare"
    present = set(mode.runs["pass"])
    return next(name for name in (best, "sample", "ledger", *sorted(present)) if name in present)


def log_format(mode: RecordedMode) -> str | None:
    """The FORMAT of `--tick log:FORMAT`, or None for any other source."""
    source, _, rest = (mode.first.manifest.tick or "").partition(":")
    return rest.partition(":")[0] if source == "log" else None


def logged_ticks(
    mode: RecordedMode, pass_name: str, options: TimingOptions | None = None
) -> LoggedTicks:
    """For a pass that has runs. Of `options`, only what a file may leave open is used."""
    given = options or TimingOptions()
    return _read_logs(mode, pass_name, TimingOptions(given.column, given.unit, given.decimal))


@lru_cache(maxsize=8)
def _read_logs(mode: RecordedMode, pass_name: str, options: TimingOptions) -> LoggedTicks:
    tables, stated = [], set()
    notices: dict[str, Notice] = {}  # the first of each kind, or every run would repeat it
    for entry in mode.runs_of(pass_name).reset_index().to_dict("records"):
        recording = mode.parts[entry["part"]].recording
        file = entry["tick_log"] if isinstance(entry["tick_log"], str) else entry["output"]
        data, name = recording.tick_log(entry["own_run"]), str(recording.path / file)
        log = parse_log(data, log_format(mode), name=name, options=options)
        benchmarks = ((one, ticks) for one in log.series for _, ticks in one.ticks.groupby("run"))
        for number, (one, ticks) in enumerate(benchmarks):
            own = ticks.reindex(columns=["tick", "time_ns", "timestamp_ns"])
            tables.append(own.assign(run=entry["run"], benchmark=number, map=one.workload))
            stated.add(one.aligned)
        notices = {notice.code: notice for notice in log.notices} | notices
    ticks = pd.concat(tables, ignore_index=True).rename(columns={"tick": "logged_tick"})
    ticks = ticks.astype({"map": "category", "timestamp_ns": np.float64})
    aligned = stated.pop() if len(stated) == 1 else None
    numbered = ticks.assign(tick=ticks.groupby("run").cumcount())
    return LoggedTicks(numbered, aligned, tuple(notices.values()))


def tick_times(
    mode: RecordedMode, pass_name: str, options: TimingOptions | None = None
) -> pd.DataFrame:
    """`run`, `tick` and `time_ns` in one pass. Without --tick, a whole run is one tick."""
    if mode.first.manifest.tick_type is None:
        return mode.runs_of(pass_name).reset_index().assign(tick=0)[["run", "tick", "time_ns"]]
    if log_format(mode) is not None and len(mode.runs_of(pass_name)):
        return logged_ticks(mode, pass_name, options).ticks[["run", "tick", "time_ns"]]
    return mode.ticks(pass_name)[["run", "tick", "time_ns"]]


def series_of(mode: RecordedMode, options: TimingOptions) -> Series:
    """The times to compare. A suite's own warm-up is skipped unless `options` give another."""
    options = replace(options, skip_ticks=mode.ticks_to_skip(options.skip_ticks))
    pass_name = timing_pass(mode)
    ticks = tick_times(mode, pass_name, options)
    if ticks.empty:
        raise InputError(f"{mode.name} has no tick within its runs: record with another --tick")
    notices, aligned = [], None
    if log_format(mode) is not None:
        logged = logged_ticks(mode, pass_name, options)
        notices, aligned = list(logged.notices), logged.aligned
    if (member := mode.parts[0].member) and member.workload.same_ticks:
        aligned = True
    if pass_name not in ("bare", "ticks"):
        remedy = "Attach with --alternate" if mode.first.manifest.attached else "Add it to --passes"
        message = f"{mode.name} has no bare pass, so its times include the probes. {remedy}."
        notices.append(Notice("no-bare-pass", message))
    runs = mode.runs_of(pass_name)
    series = Series(
        mode.name, mode.workload, mode.name, ticks, runs[RUN_COLUMNS], aligned, (*notices,)
    )
    if printed := mode.printed:
        series = replace(series, measure=printed.measure)
        own_ns = np.take(printed.time_ns, runs["printed"])
        if np.isfinite(own_ns).all():  # the tool's own time leaves out its setting up
            results = [one for place in runs["printed"] for one in flat(printed.runs[place])]
            ticks = ticks.assign(time_ns=own_ns)
            series = replace(series, ticks=ticks, rounding=unseen_rounding(results))
    return options.apply(series)
