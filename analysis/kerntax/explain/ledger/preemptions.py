"""Which tasks took the CPU from the workload, how often and for how long."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.explain.ledger.totals import timed_totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.model.states import Kind
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Floats


@dataclass(frozen=True)
class Preemption:
    """Means per ledger run, summed over threads. A wait counts for the task that began it."""

    name: str
    count: float
    time_ns: float


@dataclass(frozen=True)
class PreemptionChange:
    """One task's `Preemption` in both modes, for a baseline run's work."""

    name: str
    baseline_count: float
    count: float
    baseline_time_ns: float
    time_ns: float


def preemptions_of(mode: RecordedMode) -> tuple[Preemption, ...]:
    """The longest first. Empty without a timed ledger."""
    table = _means(mode, np.ones(len(mode.runs_of("ledger"))))
    rows = table.sort_values("time_ns", ascending=False).itertuples()
    return tuple(Preemption(*row) for row in rows)


def compare_preemptions(both: MatchedModes) -> tuple[PreemptionChange, ...]:
    """The longest first. Empty unless both modes have a timed ledger."""
    if not all(map(timed_totals_of, both.modes)):
        return ()
    before, after = (_means(mode, both.scales(mode, "ledger")) for mode in both.modes)
    table = before.add_prefix("baseline_").join(after, how="outer").fillna(0.0)
    rows = table[["baseline_count", "count", "baseline_time_ns", "time_ns"]].itertuples()
    changes = [PreemptionChange(*row) for row in rows]
    return tuple(sorted(changes, key=lambda one: -max(one.baseline_time_ns, one.time_ns)))


def _means(mode: RecordedMode, scales: Floats) -> pd.DataFrame:
    totals = timed_totals_of(mode)
    if totals is None:
        return pd.DataFrame(columns=["count", "time_ns"])
    rows = totals.rows[totals.rows["kind"] == Kind.RUNQUEUE]
    rows = rows[rows["other"] == "preempted"]
    weights = scales[totals.runs.get_indexer(pd.Index(rows["run"]))] / len(scales)
    return rows[["count", "time_ns"]].mul(weights, axis="index").groupby(rows["name"]).sum()
