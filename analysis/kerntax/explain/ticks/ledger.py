"""The ledger of each tick."""

from functools import lru_cache

import numpy as np
import pandas as pd

from kerntax.explain.ledger.rows import Ints, group_ratio, numbered, sum_by
from kerntax.explain.ledger.totals import batches
from kerntax.explain.ledger.vm_exits import handlers_shares
from kerntax.explain.prices.model import Prices, prices_of
from kerntax.explain.ticks.corrections import corrections_of
from kerntax.explain.ticks.overlap import divide
from kerntax.explain.ticks.placement import windows
from kerntax.explain.ticks.results import TickLedger
from kerntax.model.states import OFF_CPU_KINDS, WAIT_KINDS, Kind
from kerntax.recording import RecordedMode
from kerntax.recording.vm_exits import in_handler
from kerntax.statistics.intervals import Floats

_WORDS = ["kind", "name", "other"]
_SORT = [*_WORDS, "from_user"]  # rows of one sort are corrected alike
_States = dict[tuple[str, str, str], int]


@lru_cache(maxsize=1)
def tick_ledger(mode: RecordedMode) -> TickLedger | None:
    """None without a ledger pass, or if none of its ticks has a place on the clock."""
    return divide_ledger(mode, windows(mode, "ledger"))


def divide_ledger(mode: RecordedMode, ticks: pd.DataFrame) -> TickLedger | None:
    """The ledger of each row of `ticks`, which has the columns of `windows`."""
    if ticks.empty or mode.counts_only:
        return None
    ticks = ticks.reset_index(drop=True)
    prices, exact = prices_of(mode), mode.first.manifest.tick_type != "log"
    states: _States = {}
    tables = []
    for batch in batches(mode):
        own, ledger = ticks[ticks["run"].isin(batch)], mode.ledger(batch)
        if len(own) and len(ledger):
            tables.append(_sum_batch(ledger, own, prices, states, exact))
    if not sum(map(len, tables)):
        return None
    rows = pd.concat(tables, ignore_index=True)
    tables.clear()
    names = pd.DataFrame(list(states), columns=_WORDS).astype("category")
    state = rows.pop("state").to_numpy()
    for place, column in enumerate(_WORDS, start=2):
        rows.insert(place, column, names[column].array.take(state))

    dropped = rows["kind"] == Kind.LOST
    probes = (rows["time_ns"] - rows["corrected_ns"]).where(rows["own"], 0)
    ticks = ticks.assign(
        time_ns=ticks["end_ns"] - ticks["start_ns"],
        probe_ns=np.bincount(rows["at"], probes, len(ticks)),
        lost=np.bincount(rows["at"], dropped, len(ticks)) > 0,
    )
    return TickLedger(ticks, rows, prices.known)


def _sum_batch(
    ledger: pd.DataFrame, ticks: pd.DataFrame, prices: Prices, states: _States, exact: bool
) -> pd.DataFrame:
    # Another thread's wait is not work that the tick could have waited for.
    resting = ledger["kind"].isin(OFF_CPU_KINDS) & (ledger["kind"] != Kind.LOST)
    kept = ~resting | ledger["thread"].isin(ticks["thread"].unique())
    ledger = ledger if kept.all() else ledger[kept]
    sort, examples = numbered(*(ledger[column] for column in _SORT))
    sorts = ledger[_SORT].iloc[examples].reset_index(drop=True).astype(dict.fromkeys(_WORDS, str))
    others = sorts["other"].where(sorts["kind"].isin(WAIT_KINDS), "")
    state = _state_numbers(sorts.assign(other=others), states)

    pieces = divide(ledger, ticks)
    sort = sort[pieces.row]
    count = ledger["count"].to_numpy()[pieces.row]
    # A log's boundaries are unknown to the probes, so a row of many events may cross one.
    count = count * np.where(exact | (count <= 1), pieces.first, pieces.share)
    time_ns = ledger["time_ns"].to_numpy()[pieces.row] * pieces.share
    unit = ticks.index.to_numpy()[pieces.tick] * 2 + pieces.own
    if not prices.known:
        return _summed(unit, state[sort], count, time_ns, time_ns)

    each = corrections_of(sorts, ledger, prices)
    probes = ledger["probes"].to_numpy()[pieces.row] * pieces.share
    corrected = time_ns + count * each["event_ns"].to_numpy()[sort]
    corrected += probes * each["probe_ns"].to_numpy()[sort]
    corrected -= probes * group_ratio(unit, count * each["cold_probes_ns"].to_numpy()[sort], probes)
    moved = count * each["around_ns"].to_numpy()[sort]
    if (handlers := in_handler(sorts).to_numpy()[sort]).any():
        # Part of what goes to user code is for crossings from the handlers of VM exits.
        to_user = (each["kind"] == Kind.USER).to_numpy()[sort]
        user = (sorts["kind"] == Kind.USER).to_numpy()[sort]
        shares = handlers_shares(unit, probes, handlers, user)
        corrected += np.bincount(unit, moved * to_user)[unit] * shares
        moved *= 1 - to_user * np.bincount(unit, shares)[unit]
    some = moved != 0
    nothing = np.zeros(np.count_nonzero(some))
    return _summed(
        np.r_[unit, unit[some]],
        np.r_[state[sort], _state_numbers(each, states)[sort[some]]],
        np.r_[count, nothing],
        np.r_[time_ns, nothing],
        np.r_[corrected, moved[some]],
    )


def _state_numbers(table: pd.DataFrame, states: _States) -> Ints:
    listed = zip(table["kind"], table["name"], table["other"], strict=True)
    return np.array([states.setdefault(state, len(states)) for state in listed], np.int64)


def _summed(unit: Ints, state: Ints, *figures: Floats) -> pd.DataFrame:
    """A row for each unit and state, in order. A unit is twice a tick's number, and 1 if `own`."""
    bits = int(state.max(initial=0)).bit_length()
    key, sums = sum_by((unit << bits) | state, *figures)
    columns = {
        "at": key >> (bits + 1),
        "own": ((key >> bits) & 1).astype(bool),
        "state": (key & ((1 << bits) - 1)).astype(np.int32),
        **dict(zip(("count", "time_ns", "corrected_ns"), sums, strict=True)),
    }
    return pd.DataFrame(columns, copy=False)
