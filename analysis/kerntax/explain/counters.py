"""What the CPU's counters saw. They are evidence beside the causes, and are given no price."""

from dataclasses import dataclass, replace

import pandas as pd

from kerntax.explain.causes.results import Interval
from kerntax.explain.matched_modes import MatchedModes
from kerntax.recording import RecordedMode
from kerntax.recording.format import PASSES
from kerntax.statistics import Effect
from kerntax.statistics.discoveries import discoveries
from kerntax.statistics.effect import verdict
from kerntax.statistics.meters import independent, mean_change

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


def compare_counters(work: MatchedModes, effect: Effect) -> tuple[CounterChange, ...]:
    """For the counters that both modes have."""
    modes = work.baseline, work.other
    counted = [_counts(mode) for mode in modes]
    if effect.mean_pct is None or any(table.empty for _, table in counted):
        return ()
    tables = [
        _with_ipc(table.mul(work.scales(mode, pass_name), axis="index"))
        for mode, (pass_name, table) in zip(modes, counted, strict=True)
    ]
    changes, p_values = [], []
    for name in tables[0].columns.intersection(tables[1].columns, sort=False):
        sides = [table[name].dropna() for table in tables]
        if any(side.empty for side in sides):
            continue
        before, after = (
            independent(side, mode.runs, by_boot=effect.independent == "boot")
            for mode, side in zip(modes, sides, strict=True)
        )
        change = mean_change(before, after)
        p_values.append(change.p_value)
        figures = change.baseline_mean, change.mean, change.mean_pct, change.mean_pct_ci
        changes.append(CounterChange(name, *figures, len(sides[0]), len(sides[1])))
    return tuple(
        replace(change, clear=stands and verdict(change.mean_pct_ci) != "no-difference")
        for change, stands in zip(changes, discoveries(p_values), strict=True)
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
    ratios = {
        f"{IPC}{scope}": counts[f"instructions{scope}"] / cycles.where(cycles >= 1)
        for scope in ("", ":u", ":k")
        for name in _CYCLES
        if f"instructions{scope}" in counts and f"{name}{scope}" in counts
        for cycles in [counts[f"{name}{scope}"]]
    }
    return counts.assign(**ratios)
