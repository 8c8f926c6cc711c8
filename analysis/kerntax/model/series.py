"""The tick times of one workload in one mode, wherever they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice

_RUN_DEFAULTS: dict[str, str | float] = {
    "boot": "",
    "turn": "",
    "pair": "",
    "ops": np.nan,
    "fixed_duration": False,
    "stopped_when_sure": False,
}


@dataclass(frozen=True)
class EnergyReading:
    """What another tool metered in one run, summed over its `domains`, and in what time."""

    domains: tuple[str, ...]
    joules: float
    time_ns: float | None


@dataclass(frozen=True, eq=False)
class Series:
    """Tick times. A whole run may be one tick.

    `ticks` has the columns `run`, `tick` and `time_ns`, with one row for each run and tick. A
    summarised series has `tick`, `min_ns`, `sum_ns` and `runs` instead.

    `runs` is indexed by run, and each of its columns is optional:

    - `boot`: names the boot; "" if unknown.
    - `turn`: boots of two series that share it took turns; "" if none.
    - `pair`: runs of two series that share it were in the same round; "" if none.
    - `ops`: operations done in the run; NaN if unknown.
    - `fixed_duration`: the clock ended the run, not the work.
    - `stopped_when_sure`: runs were added until their interval was narrow.

    `aligned` says whether tick N is the same work in every run; None leaves it to detection.

    Where the times are a tool's own figures, `measure` says of what, such as a request or a
    latency. `rounding` is the share by which their mean may be off because of its few digits.
    """

    name: str
    workload: str
    mode: str
    ticks: pd.DataFrame
    runs: pd.DataFrame | None = None
    aligned: bool | None = None
    notices: tuple[Notice, ...] = ()
    measure: str = ""
    rounding: float = 0.0
    energy: tuple[EnergyReading, ...] = ()

    @property
    def summarised(self) -> bool:
        """Whether only each tick's minimum and sum over the runs are known."""
        return "sum_ns" in self.ticks.columns


def run_table(series: Series) -> pd.DataFrame:
    """A row for each run that has ticks: every column of `runs`, `ticks` and total `time_ns`."""
    times = series.ticks["time_ns"].astype(float).groupby(series.ticks["run"])
    table = pd.DataFrame({"ticks": times.size(), "time_ns": times.sum()})
    known = pd.DataFrame() if series.runs is None else series.runs
    for column, default in _RUN_DEFAULTS.items():
        if column in known:
            values = known[column].reindex(table.index).astype(object)
            table[column] = values.where(values.notna(), default).astype(type(default))
        else:
            table[column] = default
    return table


def tick_table(series: Series) -> pd.DataFrame:
    """A row for each tick, indexed by it: `min_ns` and `sum_ns` over its `runs`."""
    if series.summarised:
        return series.ticks.set_index("tick")[["min_ns", "sum_ns", "runs"]].sort_index()
    times = series.ticks["time_ns"].astype(float).groupby(series.ticks["tick"])
    return pd.DataFrame({"min_ns": times.min(), "sum_ns": times.sum(), "runs": times.size()})


def pool(series: Sequence[Series]) -> Series:
    """Join the runs of several series, numbered from 0, under the first one's names.

    `boot` and `pair` are kept as they are, so they must be unique across sources.
    """
    first = series[0]
    if len(series) == 1:
        return first
    if len(measures := sorted({one.measure or "run" for one in series})) > 1:
        raise InputError(
            f"The files of {first.mode} do not time the same thing, and cannot be pooled: "
            f"{', '.join(map(repr, measures))}. Give them different labels."
        )
    stated = {one.aligned for one in series}
    joined = replace(
        first,
        aligned=False if False in stated else None if None in stated else True,
        notices=tuple(dict.fromkeys(notice for one in series for notice in one.notices)),
        rounding=max(one.rounding for one in series),
        energy=tuple(reading for one in series for reading in one.energy),
    )
    if any(one.summarised for one in series):
        rows = pd.concat(map(tick_table, series)).groupby("tick")
        summary = rows.agg({"min_ns": "min", "sum_ns": "sum", "runs": "sum"})
        return replace(joined, ticks=summary.reset_index(), runs=None)

    ticks, runs, start = [], [], 0
    for one in series:
        table = run_table(one)[list(_RUN_DEFAULTS)]
        numbers = table.index.get_indexer(pd.Index(one.ticks["run"]))
        ticks.append(one.ticks.assign(run=numbers + start))
        runs.append(table)
        start += len(table)
    return replace(
        joined,
        ticks=pd.concat(ticks, ignore_index=True),
        runs=pd.concat(runs, ignore_index=True).rename_axis("run"),
    )


def skip_ticks(series: Series, count: int) -> Series:
    """Drop the first `count` ticks of every run as warm-up. The others keep their numbers."""
    if count <= 0:
        return series
    ticks = series.ticks
    order = (ticks["tick"] if series.summarised else ticks.groupby("run")["tick"]).rank()
    kept = ticks[order > count].reset_index(drop=True)
    if kept.empty:
        longest = int(order.max()) if len(order) else 0
        remedy = (
            "Each run is a single tick, so leave the option out."
            if longest == 1
            else f"Its longest run has {longest:,} ticks: skip fewer."
        )
        raise InputError(f"--skip-ticks {count} leaves nothing of {series.name}. {remedy}")
    if series.summarised:
        return replace(series, ticks=kept)

    notices, runs = series.notices, series.runs
    if lost := ticks["run"].nunique() - kept["run"].nunique():
        message = f"{series.name}: --skip-ticks {count} leaves nothing of {lost:,} of its runs."
        notices = (*notices, Notice("incomplete", message))
    if runs is not None and "ops" in runs:
        # The skipped ticks did some of the operations. Assume that every tick does as many.
        share = kept.groupby("run").size() / ticks.groupby("run").size()
        runs = runs.assign(ops=runs["ops"] * share.reindex(runs.index))
    return replace(series, ticks=kept, runs=runs, notices=notices)
