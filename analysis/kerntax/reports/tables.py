"""The tables of a study, each in pieces that fit in memory. Times are nanoseconds."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from kerntax.explain.causes.results import Attribution
from kerntax.explain.comparison import compare_modes
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.ledger.totals import batches
from kerntax.explain.study import Study
from kerntax.explain.system.readings import (
    counter_readings,
    describe_counter,
    kworker_readings,
    lock_readings,
)
from kerntax.model.series import tick_table
from kerntax.recording import RecordedMode

Pieces = Iterator[pd.DataFrame]

_RUN_COLUMNS = [
    *("run", "pass", "round", "boot", "start_ns", "end_ns", "time_ns", "cpu_ns", "server_cpu_ns"),
    *("stolen_ns", "lost", "wall_start_ns", "ops"),
]
_CAUSE_TEXT = ["workload", "mode", "baseline", "list", "kind", "name", "mitigations", "basis"]
_CAUSE_FIGURES = [
    *("baseline_count", "count", "delta_ns", "delta_low_ns", "delta_high_ns", "more_events_ns"),
    *("costlier_events_ns", "each_ns", "share", "server_delta_ns"),
]
_FUNCTION_TEXT = [*_CAUSE_TEXT[:4], "name", "binary", "space", "only_in", "inlined"]
_FUNCTION_ENDS = "delta_low_ns", "delta_high_ns", "total_delta_low_ns", "total_delta_high_ns"
_FUNCTION_FIGURES = [
    *("baseline_ns", "delta_ns", *_FUNCTION_ENDS[:2], "kernel_delta_ns", "baseline_total_ns"),
    *("total_delta_ns", *_FUNCTION_ENDS[2:]),
]


def labelled(table: pd.DataFrame, workload: str, mode: str) -> pd.DataFrame:
    return table.assign(workload=workload, mode=mode)[["workload", "mode", *table.columns]]


def traced_modes(study: Study) -> list[RecordedMode]:
    return [mode for mode in study.recorded if len(mode.runs_of("ledger"))]


def _ticks(study: Study) -> Pieces:
    """The plain timing table, which `kerntax compare` reads back."""
    summarised = any(series.summarised for series in study.series)
    for series in study.series:
        table = (
            tick_table(series).reset_index()
            if summarised
            else series.ticks[["run", "tick", "time_ns"]]
        )
        yield labelled(table, series.workload, series.mode)


def _runs(study: Study) -> Pieces:
    names = dict.fromkeys(
        n for mode in study.recorded for one in mode.runs["counters"] for n in one
    )
    for mode, energy in study.energy.items():
        runs = mode.runs
        counters = pd.DataFrame(runs["counters"].tolist(), runs.index, list(names), float)
        table = runs.assign(energy_j=energy.joules).reset_index()[[*_RUN_COLUMNS, "energy_j"]]
        yield labelled(table.join(counters.add_prefix("counter_")), mode.workload, mode.name)


def _states(study: Study) -> Pieces:
    for mode in traced_modes(study):
        table = break_down(mode).by_role
        figures = table.columns.difference(["role", "kind", "name"])
        yield labelled(table.astype(dict.fromkeys(figures, float)), mode.workload, mode.name)


def _causes(study: Study) -> Pieces:
    if len({mode.name for mode in traced_modes(study)}) < 2:
        return
    rows = []
    for comparison in compare_modes(study).comparisons:
        effect = comparison.effect
        for row in _cause_rows(comparison.attribution):
            row["delta_low_ns"], row["delta_high_ns"] = row["delta_ns_ci"] or (None, None)
            row["mitigations"] = " ".join(row["mitigations"])
            rows.append(vars(effect) | row)
    if rows:
        table = pd.DataFrame(rows, columns=[*_CAUSE_TEXT, *_CAUSE_FIGURES])
        yield table.astype(dict.fromkeys(_CAUSE_FIGURES, float))


def _cause_rows(found: Attribution) -> Iterator[dict[str, Any]]:
    yield from ({"list": "causes", **vars(cause)} for cause in found.causes)
    if found.unexplained_ns is not None:
        yield {
            "list": "causes",
            "kind": "unexplained",
            "name": "unexplained",
            "mitigations": (),
            "basis": "residual",
            "delta_ns": found.unexplained_ns,
            "delta_ns_ci": found.unexplained_ns_ci,
            "share": found.unexplained_share,
        }
    yield from ({"list": "waits", **vars(wait)} for wait in found.waits)


def _functions(study: Study) -> Pieces:
    if len({mode.name for mode in study.recorded if len(mode.runs_of("sample"))}) < 2:
        return
    rows = []
    for comparison in compare_modes(study).comparisons:
        for title, listed in ("functions", comparison.functions), ("callers", comparison.callers):
            for one in listed:
                ends = *one.delta_ns_ci, *(one.total_delta_ns_ci or (None, None))
                texts = {"list": title, "inlined": "; ".join(one.inlined)}
                intervals = dict(zip(_FUNCTION_ENDS, ends, strict=True))
                rows.append(vars(comparison.effect) | vars(one) | texts | intervals)
    table = pd.DataFrame(rows, columns=[*_FUNCTION_TEXT, *_FUNCTION_FIGURES])
    types = dict.fromkeys(_FUNCTION_TEXT, str) | dict.fromkeys(_FUNCTION_FIGURES, float)
    yield table.fillna({"only_in": ""}).astype(types)


def _threads(study: Study) -> Pieces:
    for mode in traced_modes(study):
        yield labelled(mode.threads(), mode.workload, mode.name)


def _ledger(study: Study) -> Pieces:
    for mode in traced_modes(study):
        for batch in batches(mode):
            rows = mode.ledger(batch)
            if mode.counts_only:
                rows["time_ns"] = pd.Series(pd.NA, rows.index, "Int64")
            yield labelled(rows, mode.workload, mode.name)


def _system(study: Study) -> Pieces:
    """A lock or a function has a row only for the runs in which it came up."""
    for mode in study.recorded:
        found = counter_readings(mode)
        rows: list[tuple[object, ...]] = [
            (run, name, *describe_counter(name), value, math.nan)
            for run, values in zip(found.runs.index, found.values, strict=True)
            for name, value in zip(found.names, values, strict=True)
            if not math.isnan(value)
        ]
        for source, found in ("kworker", kworker_readings(mode)), ("lock", lock_readings(mode)):
            rows += [
                (
                    found.runs.index[run],
                    found.names[at],
                    source,
                    "ns",
                    time_ns,
                    found.counts[run, at],
                )
                for (run, at), time_ns in np.ndenumerate(found.values)
                if time_ns
            ]
        if rows:
            table = pd.DataFrame(rows, columns=["run", "name", "source", "unit", "value", "count"])
            yield labelled(table.sort_values("run", kind="stable"), mode.workload, mode.name)


TABLES: dict[str, Callable[[Study], Pieces]] = {
    "ticks": _ticks,
    "runs": _runs,
    "states": _states,
    "causes": _causes,
    "functions": _functions,
    "threads": _threads,
    "ledger": _ledger,
    "system": _system,
}
"""Each gives no piece at all where the study lacks it."""
