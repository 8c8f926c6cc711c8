"""Describe one series."""

from dataclasses import dataclass

import numpy as np

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.series import Series, run_table, tick_table
from kerntax.statistics.alignment import is_aligned, tick_matrix
from kerntax.statistics.intervals import Interval, mean_interval
from kerntax.statistics.run_counts import impossible_counts

# Each percentile, and the fewest ticks that can give it: below that it is only the maximum.
_PERCENTILES = ((50.0, 1), (99.0, 100), (99.9, 1000))


@dataclass(frozen=True)
class Summary:
    """Figures for one series. What it cannot give is None.

    `ticks` and `sum_ns` count over all runs. `min_ns` to `max_ns` describe one tick; `best_ns` is
    the mean of each tick's fastest instance, to set beside `mean_ns`. `run_*` describe one run.
    """

    name: str
    workload: str
    mode: str
    runs: int
    ticks: int
    sum_ns: int
    min_ns: int
    mean_ns: float
    best_ns: float | None
    median_ns: float | None
    p99_ns: float | None
    p999_ns: float | None
    max_ns: int | None
    run_mean_ns: float
    run_mean_ns_ci: Interval | None
    run_best_ns: float | None
    aligned: bool | None
    notices: tuple[Notice, ...]


def summarise(series: Series) -> Summary:
    """Totals, the spread of the ticks, and the mean time per run with its 95% interval."""
    require_ticks(series)
    aligned = is_aligned(series)
    median, p99, p999 = percentiles(series)
    if series.summarised:
        table = tick_table(series)
        runs, ticks = int(table["runs"].max()), int(table["runs"].sum())
        total, least, most = float(table["sum_ns"].sum()), float(table["min_ns"].min()), None
        run_mean, interval = float((table["sum_ns"] / table["runs"]).sum()), None
        best = table["min_ns"].to_numpy(float) if aligned else np.empty(0)
    else:
        times = series.ticks["time_ns"].to_numpy(float)
        table = run_table(series)
        totals, stopped = table["time_ns"].to_numpy(float), bool(table["stopped_when_sure"].any())
        runs, ticks = len(totals), len(times)
        total, least, most = float(times.sum()), float(times.min()), round(times.max())
        run_mean, interval = float(totals.mean()), mean_interval(totals, stopped_when_sure=stopped)
        # One run has no other instance of a tick, so its best case would only repeat the mean.
        best = tick_matrix(series).min().dropna().to_numpy() if aligned and runs > 1 else times[:0]
    impossible = (count.notice(series.name) for count in impossible_counts([series]))
    return Summary(
        name=series.name,
        workload=series.workload,
        mode=series.mode,
        runs=runs,
        ticks=ticks,
        sum_ns=round(total),
        min_ns=round(least),
        mean_ns=total / ticks,
        best_ns=float(best.mean()) if len(best) else None,
        median_ns=median,
        p99_ns=p99,
        p999_ns=p999,
        max_ns=most,
        run_mean_ns=run_mean,
        run_mean_ns_ci=interval,
        run_best_ns=float(best.sum()) if len(best) else None,
        aligned=aligned,
        notices=(*series.notices, *impossible),
    )


def percentiles(series: Series) -> list[float | None]:
    """The median, p99 and p99.9 of all ticks, or None where there are too few."""
    if series.summarised:
        return [None] * len(_PERCENTILES)
    times = series.ticks["time_ns"].to_numpy(float)
    values = np.percentile(times, [rank for rank, _ in _PERCENTILES])
    return [
        float(value) if len(times) >= needed else None
        for value, (_, needed) in zip(values, _PERCENTILES, strict=True)
    ]


def require_ticks(series: Series) -> None:
    """Refuse a series that has nothing to describe."""
    if series.ticks.empty:
        raise InputError(f"{series.name} has no ticks. Check that the workload reports any.")
