"""A recorded mode's ledger, summed for each run."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import pandas as pd

from kerntax.explain.ledger.corrections import (
    Accounts,
    accounts_of,
    has_scheduler,
    reduce_ledger,
    without_scheduler,
)
from kerntax.explain.prices.calibration import NULL_LOOP, round_prices
from kerntax.recording import RecordedMode

_ROWS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class ModeTotals:
    """`rows` is `reduce_ledger`'s result and `prices` is `round_prices`'."""

    rows: pd.DataFrame
    accounts: Accounts
    prices: pd.DataFrame
    calibration: pd.DataFrame | None = None  # if the prices come from a `NULL_LOOP`


def alike(totals: list[ModeTotals]) -> list[ModeTotals]:
    """The totals of several kernels, with only the states that all of them can tell apart.

    Their prices also come from the same loops, or every syscall would differ by getppid's time.
    """
    if any(one.calibration is None for one in totals):
        totals = [_priced_by_getppid(one) for one in totals]
    if len({has_scheduler(one.rows) for one in totals}) < 2:
        return totals
    return [
        replace(one, rows=rows, accounts=accounts_of(rows, list(one.accounts.units)))
        for one in totals
        for rows in [without_scheduler(one.rows)]
    ]


def _priced_by_getppid(totals: ModeTotals) -> ModeTotals:
    if totals.calibration is None:
        return totals
    others = totals.calibration[totals.calibration["loop"] != NULL_LOOP]
    return replace(totals, prices=round_prices(others), calibration=None)


def batches(mode: RecordedMode) -> list[list[int]]:
    """The ledger runs, in groups whose rows fit in memory together."""
    runs = mode.runs_of("ledger")
    rows = pd.Series([ends["ledger"][1] - ends["ledger"][0] for ends in runs["rows"]], runs.index)
    return [list(group.index) for _, group in rows.groupby(rows.cumsum() // _ROWS_AT_ONCE)]


# Each lives as long as its mode. A suite goes over hundreds of them several times.
_KNOWN: WeakKeyDictionary[RecordedMode, ModeTotals | None] = WeakKeyDictionary()


def totals_of(mode: RecordedMode) -> ModeTotals | None:
    """None if the mode has no ledger pass."""
    if mode not in _KNOWN:
        _KNOWN[mode] = _sum_up(mode)
    return _KNOWN[mode]


def _sum_up(mode: RecordedMode) -> ModeTotals | None:
    reduced = [reduce_ledger(mode.ledger(batch), keep=["cpu"]) for batch in batches(mode)]
    if not sum(map(len, reduced)):
        return None
    rows = pd.concat(reduced, ignore_index=True)
    accounts = accounts_of(rows, list(mode.runs_of("ledger").index))
    calibration = mode.calibration()
    prices = round_prices(calibration)
    if mode.counts_only:
        return ModeTotals(rows, accounts, prices[:0])
    has_null = (calibration["loop"] == NULL_LOOP).any()
    return ModeTotals(rows, accounts, prices, calibration if has_null else None)
