"""A recorded mode's ledger, summed for each run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.ledger.corrections import STATE, StateTotals, surrounding_state, total_up
from kerntax.explain.ledger.rows import in_state, numbered
from kerntax.explain.prices.calibration import NULL_LOOP
from kerntax.explain.prices.model import Prices, prices_of
from kerntax.model.notices import Notice
from kerntax.model.states import SCHEDULER
from kerntax.recording import RecordedMode

SUMS = ["time_ns", "count", "probes", "pages", "to_entry_ns"]
_KEYS = ["run", *STATE, "thread", "other", "from_user", "full_flush", "cpu"]
_ROWS_AT_ONCE = 1_000_000


@once_per_mode
def totals_of(mode: RecordedMode) -> StateTotals | None:
    """None if the mode has no ledger pass."""
    reduced = [reduce_ledger(mode.ledger(batch)) for batch in batches(mode)]
    if not sum(map(len, reduced)):
        return None
    rows = pd.concat(reduced, ignore_index=True)
    return total_up(rows, mode.runs_of("ledger").index, ledger_prices(mode))


def timed_totals_of(mode: RecordedMode) -> StateTotals | None:
    """Also None if its ledger has only counts."""
    return None if mode.counts_only else totals_of(mode)


def ledger_prices(mode: RecordedMode) -> Prices:
    """The prices that fit the mode's ledger: none, if that has no times to correct."""
    prices = prices_of(mode)
    return Prices(prices.timings[:0]) if mode.counts_only else prices


def no_ledger(mode: RecordedMode) -> Notice:
    message = f"{mode.name} has no ledger pass, so there are no causes. Add it to --passes."
    return Notice("no-ledger", message)


def batches(mode: RecordedMode) -> list[list[int]]:
    """The ledger runs, in groups whose rows fit in memory together."""
    runs = mode.runs_of("ledger")
    rows = pd.Series([ends["ledger"][1] - ends["ledger"][0] for ends in runs["rows"]], runs.index)
    return [list(group.index) for _, group in rows.groupby(rows.cumsum() // _ROWS_AT_ONCE)]


def reduce_ledger(ledger: pd.DataFrame) -> pd.DataFrame:
    """Sum a ledger over time, keeping apart what the corrections and the groups need."""
    group, examples = numbered(*(ledger[key] for key in _KEYS))
    rows = ledger[_KEYS].iloc[examples].reset_index(drop=True)
    for name in SUMS:
        sums = np.zeros(len(rows), ledger[name].to_numpy().dtype)
        np.add.at(sums, group, ledger[name].to_numpy())
        rows[name] = sums
    return rows.astype(dict.fromkeys((*STATE, "other"), str))


def alike(sides: Sequence[StateTotals]) -> Sequence[StateTotals]:
    """The totals of several kernels, with only the states that all of them can tell apart.

    Their prices also come from the same loops, or every syscall would differ by getppid's time.
    """
    if len({NULL_LOOP in set(side.prices.timings["loop"]) for side in sides}) > 1:
        timings = [side.prices.timings.query(f"loop != '{NULL_LOOP}'") for side in sides]
        sides = [
            replace(side, prices=replace(side.prices, timings=own))
            for side, own in zip(sides, timings, strict=True)
        ]
    if len({in_state(side.rows, SCHEDULER).any() for side in sides}) > 1:
        sides = [total_up(_without_scheduler(side.rows), side.runs, side.prices) for side in sides]
    return sides


def _without_scheduler(rows: pd.DataFrame) -> pd.DataFrame:
    """The ledger as a kernel without the scheduler's tracepoints books it."""
    apart = in_state(rows, SCHEDULER)
    around = [surrounding_state(other) for other in rows["other"][apart]]
    moved = rows[apart].assign(kind=[s.kind for s in around], name=[s.name for s in around])
    return pd.concat([rows[~apart], moved], ignore_index=True) if around else rows
