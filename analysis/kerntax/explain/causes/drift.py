"""Signs that the machine itself was faster for one of two recordings that did not take turns.

The runs of one recording share its minute's weather, so their spread does not show how much two
recordings differ. What else was measured in those minutes does.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.explain.ledger.totals import timed_totals_of
from kerntax.explain.prices.model import prices_of
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.model.notices import Notice
from kerntax.model.states import USER_CODE, Kind
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Drift

_USER_LOOPS = ("work", "store_load")
_KERNEL_LOOPS = ("syscall", "fault", "pipe")
_MOST_HELD_UP = 0.95


@dataclass(frozen=True)
class MachineDrift:
    """All `signs` stretch the time on the clock, and the one in `speed` also the CPU time."""

    signs: tuple[Drift, ...] = ()
    speed: Drift | None = None


def machine_drift(
    baseline: RecordedMode, other: RecordedMode, changes: MitigationChanges
) -> MachineDrift:
    """Nothing counts as drift that may be what the user set out to compare."""

    def sign(slowness: Callable[[RecordedMode], "pd.Series[float]"]) -> Drift | None:
        return Drift.between(*(np.asarray(slowness(mode), float) for mode in (baseline, other)))

    loops = list(_unchanged_loops(baseline, other, changes))
    first, second = baseline.first.manifest, other.first.manifest
    same_company = (first.background, first.cpus) == (second.background, second.cpus)
    speed = sign(lambda mode: _loop_times(mode, loops))
    signs = speed, sign(_queueing) if same_company else None, sign(_stealing)
    return MachineDrift(tuple(filter(None, signs)), speed)


def unpaired(baseline: RecordedMode, other: RecordedMode, drift: MachineDrift) -> Notice:
    """What the widened intervals allow for, and how to do without them."""
    message = (
        f"{other.name} was recorded apart from {baseline.name}, so its intervals are widened by "
        "how much the machine was seen to drift."
    )
    if drift.speed is None:
        message += " They leave out its speed, which no calibration loop could show."
    if set(baseline.runs["boot"]) == set(other.runs["boot"]):
        message += " Modes that one command records take turns, which cancels the drift."
    return Notice("unpaired", message)


def _unchanged_loops(
    baseline: RecordedMode, other: RecordedMode, changes: MitigationChanges
) -> Iterator[str]:
    """The loops that both modes timed, and that only the machine can have made differ."""
    modes = baseline, other
    machines = [machine for mode in modes for machine in mode.conditions().machines]
    if len({(one.cpu_model, one.microcode, one.smt_active) for one in machines}) > 1:
        return
    if len({mode.first.manifest.background for mode in modes}) > 1:
        return
    timed = set.intersection(*(set(prices_of(mode).timings["loop"]) for mode in modes))
    if not changes.suspects(*USER_CODE):
        yield from (loop for loop in _USER_LOOPS if loop in timed)
    if not changes.changes and len({(one.version, one.cmdline) for one in machines}) == 1:
        yield from (loop for loop in _KERNEL_LOOPS if loop in timed)


def _loop_times(mode: RecordedMode, loops: list[str]) -> "pd.Series[float]":
    """For each round that has all the loops, the geometric mean of their bare times."""
    rows = prices_of(mode).timings.query("pages == 0 and not traced and each_ns > 0")
    rounds = rows["each_ns"].apply(np.log).groupby([rows["pair"], rows["loop"]], sort=False).mean()
    table = rounds.unstack(sort=False).reindex(columns=loops)
    return table.mean(axis="columns", skipna=False).dropna().apply(np.exp)


def _queueing(mode: RecordedMode) -> "pd.Series[float]":
    """By what factor other programs' tasks stretched each ledger run."""
    totals = timed_totals_of(mode)
    if totals is None:
        return pd.Series(dtype=float)
    runs, rows = mode.runs_of("ledger"), totals.rows[totals.rows["kind"] == Kind.RUNQUEUE]
    own = rows["name"].isin(mode.threads()["name"]) | rows["name"].str.startswith("swapper")
    queued = rows["time_ns"][~own].groupby(rows["run"]).sum().reindex(runs.index, fill_value=0)
    return _stretched(queued, runs)


def _stealing(mode: RecordedMode) -> "pd.Series[float]":
    runs = mode.runs_of("bare")
    return _stretched(runs["stolen_ns"], runs)


def _stretched(held_up_ns: "pd.Series[int]", runs: pd.DataFrame) -> "pd.Series[float]":
    """Threads that work side by side are each held up for a part of the sum."""
    share = held_up_ns / runs["time_ns"].clip(lower=runs["cpu_ns"] + held_up_ns)
    return 1 / (1 - share.clip(0, _MOST_HELD_UP))
