"""What the CPU's counters saw. They are evidence beside the causes, and are given no price."""

from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from kerntax.explain.matched_modes import MatchedModes
from kerntax.recording import RecordedMode
from kerntax.recording.format import PASSES
from kerntax.statistics.intervals import Interval
from kerntax.statistics.verdicts import stand_out, verdict

IPC = "IPC"
_CYCLES = ("cycles", "cpu-cycles")


@dataclass(frozen=True)
class CounterChange:
    """Means for a baseline run's work. A name that ends in `:u` counts user mode only."""

    name: str
    baseline_mean: float
    mean: float
    mean_pct: float | None
    mean_pct_ci: Interval | None
    baseline_runs: int
    runs: int
    clear: bool = False  # it stands out of the noise of all the counters


def counter_means(mode: RecordedMode) -> dict[str, float]:
    """Each counter's mean per run, and `IPC` where instructions and cycles were both counted."""
    means = _with_ipc(_counts(mode)[1]).mean().dropna()
    return {str(name): float(mean) for name, mean in means.items()}


def compare_counters(both: MatchedModes) -> tuple[CounterChange, ...]:
    """For the counters that both modes have."""
    tables = []
    for mode in both.modes:
        pass_name, counts = _counts(mode)
        if counts.empty:
            return ()
        tables.append(_with_ipc(counts.mul(both.scales(mode, pass_name), axis="index")))
    found, p_values = [], []
    for name in tables[0].columns.intersection(tables[1].columns, sort=False):
        before, after = (table[name].dropna() for table in tables)
        if len(before) and len(after):
            change = both.ratio([before, after])
            figures = change.baseline_mean, change.mean, change.mean_pct, change.mean_pct_ci
            found.append(CounterChange(name, *figures, len(before), len(after)))
            p_values.append(change.p_value)
    return tuple(
        replace(one, clear=stands and verdict(one.mean_pct_ci) != "no-difference")
        for one, stands in zip(found, stand_out(p_values), strict=True)
    )


def _counts(mode: RecordedMode) -> tuple[str, pd.DataFrame]:
    """The least disturbed pass that has counters, with a row for each of its runs."""
    present = set(mode.runs["pass"][mode.runs["counters"].map(bool)])
    pass_name = next((name for name in ("bare", "counters", *PASSES) if name in present), None)
    if pass_name is None:
        return "", pd.DataFrame()
    runs = mode.runs_of(pass_name)
    return pass_name, pd.DataFrame(runs["counters"].tolist(), runs.index, dtype=float)


def _with_ipc(counts: pd.DataFrame) -> pd.DataFrame:
    for scope, name in product(("", ":u", ":k"), _CYCLES):
        instructions, cycles = counts.get(f"instructions{scope}"), counts.get(f"{name}{scope}")
        if instructions is not None and cycles is not None:
            counts[f"{IPC}{scope}"] = instructions / cycles.where(cycles >= 1)
    return counts
