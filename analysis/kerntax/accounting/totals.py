"""A recorded mode's ledger, summed for each run."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import pandas as pd

from kerntax.accounting.corrections import (
    Accounts,
    accounts_of,
    has_scheduler,
    reduce_ledger,
    without_scheduler,
)
from kerntax.accounting.prices import round_prices
from kerntax.recording import RecordedMode

_ROWS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class ModeTotals:
    """`rows` is `reduce_ledger`'s result and `prices` is `round_prices`'."""

    rows: pd.DataFrame
    accounts: Accounts
    prices: pd.DataFrame


def alike(totals: list[ModeTotals]) -> list[ModeTotals]:
    """The totals of several kernels, with only the states that all of them can tell apart."""
    if len({has_scheduler(one.rows) for one in totals}) < 2:
        return totals
    return [
        replace(one, rows=rows, accounts=accounts_of(rows, list(one.accounts.units)))
        for one in totals
        for rows in [without_scheduler(one.rows)]
    ]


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
    prices = round_prices(mode.calibration())
    return ModeTotals(rows, accounts, prices[:0] if mode.counts_only else prices)
