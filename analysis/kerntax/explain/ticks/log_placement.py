"""Place the benchmark runs of each traced process's log on the recording's clock."""

from collections.abc import Iterator

import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.ledger.totals import batches
from kerntax.explain.ticks.log_fit import fit_offset, kernel_time
from kerntax.explain.ticks.results import LogFit
from kerntax.model.notices import Notice
from kerntax.model.states import OFF_CPU_KINDS, Kind
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import log_format, logged_ticks, timing_pass

_WRITES = ("write", "writev", "pwrite64", "pwritev", "pwritev2")
_FEWEST_INSTANCES = 3


@once_per_mode
def log_fits(mode: RecordedMode) -> tuple[LogFit, ...]:
    """One for each benchmark run in the ledger pass; none unless a log has timestamps."""
    if log_format(mode) != "factorio" or mode.runs_of("ledger").empty:
        return ()
    ticks = logged_ticks(mode, "ledger").ticks
    if ticks["timestamp_ns"].isna().any():
        return ()
    passes = dict.fromkeys(("ledger", timing_pass(mode)))
    everything = pd.concat(logged_ticks(mode, name).ticks for name in passes)
    same = everything.groupby(["map", "logged_tick"])["time_ns"]
    usual = same.median().where(same.size() >= _FEWEST_INSTANCES).rename("usual_ns")
    logs = dict(list(ticks.join(usual, on=["map", "logged_tick"]).groupby("run")))
    fits: list[LogFit] = []
    for batch in batches(mode):
        ledger = mode.ledger(batch)
        for run in batch:
            if run in logs:
                fits += _fit_process(run, logs[run], ledger[ledger["run"] == run])
    return tuple(fits)


def _fit_process(run: int, ticks: pd.DataFrame, ledger: pd.DataFrame) -> Iterator[LogFit]:
    ends = (ticks["timestamp_ns"] + ticks["time_ns"]).groupby(ticks["benchmark"]).max()
    thread, first_ns, last_ns = _ticking_thread(ledger, float(ends.sum()))
    rows = ledger[(ledger["thread"] == thread) & ~ledger["kind"].isin((Kind.USER, Kind.LOST))]
    kernel = kernel_time(
        (rows["start_ns"] - first_ns).to_numpy(float),
        (rows["end_ns"] - first_ns).to_numpy(float),
        rows["time_ns"].to_numpy(float),
    )
    # The benchmarks ran in turn, and were all over when the log was written.
    low, after = 0.0, float(ends.sum())
    for number, (_, own) in enumerate(ticks.groupby("benchmark")):
        high, length = last_ns - first_ns - after, float(ends.iloc[number])
        if not thread or high < low:
            yield LogFit(run, number, thread, None, None, False)
        else:
            start, time, usual = (
                own[column].to_numpy(float) for column in ("timestamp_ns", "time_ns", "usual_ns")
            )
            fit = fit_offset(start, time, usual, kernel, (low, high))
            offset = first_ns + round(fit.offset_ns)
            yield LogFit(run, number, thread, offset, round(fit.uncertainty_ns), fit.good)
            low = max(low, fit.offset_ns - fit.uncertainty_ns) if fit.good else low
        low, after = low + length, after - length


def _ticking_thread(ledger: pd.DataFrame, length_ns: float) -> tuple[int, int, int]:
    """The busiest thread that lived long enough, a writer first; its start and its last write."""
    threads = ledger.groupby("thread")
    writes = ledger[(ledger["kind"] == Kind.SYSCALL) & ledger["name"].isin(_WRITES)]
    working = ledger["time_ns"].where(~ledger["kind"].isin(OFF_CPU_KINDS), 0)
    table = pd.DataFrame({"first": threads["start_ns"].min(), "last": threads["end_ns"].max()})
    written = writes.groupby("thread")["end_ns"].max().reindex(table.index, fill_value=0)
    table["busy"] = working.groupby(ledger["thread"]).sum()
    # A wrapper or a `tee` also writes, but does next to nothing.
    table["wrote"] = (written - table["first"] >= length_ns) & (
        table["busy"] >= table["busy"].max() / 20
    )
    table["last"] = written.where(table["wrote"], table["last"])
    table = table[table["last"] - table["first"] >= length_ns].sort_values(["wrote", "busy"])
    if table.empty:
        return 0, 0, 0
    return int(table.index[-1]), int(table["first"].iloc[-1]), int(table["last"].iloc[-1])


def fit_notices(mode: RecordedMode) -> Iterator[Notice]:
    """Why some or all of a log's ticks have no ledger."""
    if log_format(mode) is None or mode.runs_of("ledger").empty:
        return
    fits = log_fits(mode)
    poor = [fit for fit in fits if not fit.placed]
    remedy = "Use --tick marker, syscall:, uprobe: or usdt: for exact ledgers."
    if not fits:
        yield Notice(
            "no-timestamps",
            f"The log of {mode.name} does not say when its ticks began, so they have times but no "
            f"causes. Whole runs are explained instead. {remedy}",
        )
    elif poor:
        why = "too little in the trace matches their long ticks"
        if any(fit.offset_ns is None for fit in poor):
            why = "the log's times are longer than the process ran"
        instead = "Whole runs are explained instead"
        if len(poor) < len(fits):
            instead = "Causes are from the others alone"
        yield Notice(
            "poor-fit",
            f"{len(poor):,} of the {len(fits):,} traced benchmark runs of {mode.name} could not be "
            f"placed to within half a tick: {why}. {instead}. {remedy}",
        )
