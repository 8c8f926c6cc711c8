"""Take the probes' cost out of the ledger, and move calibrated costs to states of their own.

Every correction is a price times a number of events. So the ledger is reduced once to those
numbers, and can then be corrected with any prices, as the intervals need.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.explain.prices.calibration import PRICES

STATE = ["role", "kind", "name"]
_DETAIL = ["thread", "other", "from_user", "full_flush"]
_SUMS = ["time_ns", "count", "probes", "pages"]
_AMOUNTS = ("count", "time_ns", *PRICES)
_USER = ("user", "user")

_Floats = NDArray[np.float64]
_Ints = NDArray[np.intp]
_Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Accounts:
    """Totals for each unit (a run, or a tick) and state. `states` has the columns of `STATE`.

    The arrays are indexed by unit and state; `events` also by price.
    """

    units: pd.Index
    states: pd.DataFrame
    count: NDArray[np.float64]
    time_ns: NDArray[np.float64]
    events: NDArray[np.float64]

    def corrected_ns(self, prices: NDArray[np.float64]) -> NDArray[np.float64]:
        """The times without probes. Entry and exit are out of `user` and in `entry`."""
        return self.time_ns + self.events @ prices


def reduce_ledger(
    ledger: pd.DataFrame, unit: str = "run", keep: Sequence[str] = ()
) -> pd.DataFrame:
    """Sum a ledger over time, keeping what the corrections need and the columns in `keep`."""
    keys = [unit, *STATE, *_DETAIL, *keep]
    # One key made of all is grouped in half the time that pandas takes over them apart.
    group, size = np.zeros(len(ledger), np.int64), 1
    for column in (ledger[key] for key in keys):
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        codes = column.cat.codes.to_numpy() if categorical else pd.factorize(column)[0]
        width = int(codes.max(initial=0)) + 1
        if size * width >= 2**63:
            group, size = pd.factorize(group)[0], len(ledger)
        group *= width
        group += codes
        size *= width
    group, distinct = pd.factorize(group)
    example = np.empty(len(distinct), np.int64)
    example[group] = np.arange(len(ledger))
    totals = ledger[keys].iloc[example].reset_index(drop=True)
    for name in _SUMS:
        amounts = ledger[name].to_numpy()
        sums = np.zeros(len(distinct), amounts.dtype)
        np.add.at(sums, group, amounts)
        totals[name] = sums
    return totals.astype(dict.fromkeys((*STATE, "other"), str))


def has_scheduler(totals: pd.DataFrame) -> bool:
    """Whether the kernel had the tracepoints that set the scheduler's time apart."""
    return bool(_is(totals, "switch", "schedule").any())


def without_scheduler(totals: pd.DataFrame) -> pd.DataFrame:
    """The ledger as a kernel without those tracepoints books it, to compare with one."""
    apart = _is(totals, "switch", "schedule")
    return pd.concat([totals[~apart], _surroundings(totals[apart])], ignore_index=True)


def accounts_of(totals: pd.DataFrame, units: Sequence[int], unit: str = "run") -> Accounts:
    """From `reduce_ledger`'s result."""
    index = pd.Index(units)
    books = _Books(totals, index.get_indexer(pd.Index(totals[unit])))
    books.add(np.ones(len(totals), bool), count=books.count, time_ns=books.column("time_ns"))
    _probe_costs(books)
    _entries(books)
    _priced(books)
    values = books.sums(len(index))
    states = pd.DataFrame(list(books.states), columns=STATE, dtype=str)
    return Accounts(index, states, values[..., 0], values[..., 1], values[..., 2:])


class _Books:
    """Collects amounts by unit and state. Plain arrays, since a suite has hundreds of these."""

    def __init__(self, rows: pd.DataFrame, units: _Ints) -> None:
        self.rows, self.units = rows, units
        self.count, self.from_user = self.column("count"), rows["from_user"].to_numpy(bool)
        self.states: dict[tuple[str, ...], int] = {}
        self._entries: list[tuple[_Ints, _Ints, int, _Floats]] = []
        self._codes = _combined(*(rows[key] for key in STATE))
        firsts = np.unique(self._codes, return_index=True)[1]
        self._own = list(zip(*(rows[key].iloc[firsts].tolist() for key in STATE), strict=True))

    def column(self, name: str) -> _Floats:
        return np.asarray(self.rows[name], float)

    def of(self, kind: str, name: str | None = None) -> _Mask:
        """The rows of a kind, or of one state."""
        fits = [state[1] == kind and name in (None, state[2]) for state in self._own]
        return np.array(fits, bool)[self._codes]

    def add(self, chosen: _Mask, state: tuple[str, str] | None = None, **amounts: _Floats) -> None:
        """Book the `chosen` rows' amounts to their own states, or to `state`."""
        codes, own = pd.factorize(self._codes[chosen])
        states = [(self._own[code][0], *(state or self._own[code][1:])) for code in own]
        self._book(chosen, codes, states, amounts)

    def add_around(self, chosen: _Mask, **amounts: _Floats) -> None:
        """Book them to the states that the rows happened in."""
        own, others = self._codes[chosen], self.rows["other"][chosen]
        codes = _combined(own, others)
        firsts = np.unique(codes, return_index=True)[1]
        states = [
            (self._own[code][0], *other.partition(": ")[::2])
            for code, other in zip(own[firsts], others.iloc[firsts], strict=True)
        ]
        self._book(chosen, codes, states, amounts)

    def _book(
        self,
        chosen: _Mask,
        codes: _Ints,
        states: Sequence[tuple[str, ...]],
        amounts: Mapping[str, _Floats],
    ) -> None:
        known = [self.states.setdefault(state, len(self.states)) for state in states]
        units, places = self.units[chosen], np.array(known, np.intp)[codes]
        for name, amount in amounts.items():
            self._entries.append((units, places, _AMOUNTS.index(name), amount[chosen]))

    def sums(self, unit_count: int) -> _Floats:
        """Indexed by unit, state and `_AMOUNTS`."""
        values = np.zeros((unit_count, len(self.states), len(_AMOUNTS)))
        for units, states, column, amounts in self._entries:
            cells = (units * len(self.states) + states) * len(_AMOUNTS) + column
            np.add.at(values.reshape(-1), cells, amounts)
        return values


def _combined(*columns: "pd.Series[Any] | _Ints") -> _Ints:
    """A number for each distinct combination, from 0 in order of appearance."""
    combined = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        combined = pd.factorize(combined * len(distinct) + codes)[0]
    return combined


def _group_sums(groups: _Ints, amounts: _Floats) -> _Floats:
    """For each row, the sum over its group."""
    return np.asarray(np.bincount(groups, amounts)[groups], float)


def _ratio(above: _Floats, below: _Floats) -> _Floats:
    return np.asarray(np.divide(above, below, out=np.zeros(len(above)), where=below != 0))


def _is(rows: pd.DataFrame, kind: str, name: str) -> "pd.Series[bool]":
    return (rows["kind"] == kind) & (rows["name"] == name)


def _probe_costs(books: _Books) -> None:
    count, probes = books.count, books.column("probes")
    syscalls, faults = books.of("syscall"), books.of("fault")
    # After a switch all probes run cold, so its extra is spread over the thread's probes.
    thread = _combined(books.units, books.rows["thread"])
    share = _ratio(probes, _group_sums(thread, probes))
    after_switches = {
        f"{name}_probes": -share * _group_sums(thread, count * books.of("switch", name))
        for name in ("mm", "thread")
    }
    books.add(np.ones(len(count), bool), None, probe=-probes, **after_switches)
    # The two probes do not fall evenly inside and outside a span. What falls inside is measured
    # by itself, so it stands in for one `probe` there, and `user` pays the rest of the two.
    books.add(syscalls | faults, probe=count, span_probes=-count)
    books.add(syscalls | faults & books.from_user, _USER, probe=-count, span_probes=count)
    books.add(faults, fault_probes=-count / 2)
    books.add(faults & books.from_user, _USER, fault_probes=-count / 2)


def _entries(books: _Books) -> None:
    crossings = {
        "syscall": books.of("syscall") | books.of("denied"),
        "fault": books.of("fault") & books.from_user,
        "irq": books.of("irq") & books.from_user,
    }
    for name, crossed in crossings.items():
        price, count = f"{name}_entry", books.count
        books.add(crossed, ("entry", name), count=count, **{price: count})
        books.add(crossed, _USER, **{price: -count})


def _priced(books: _Books) -> None:
    """States that have no end event. Their time comes out of the state that they happened in."""
    count, senders = books.count, books.of("tlb", "ipi_sent")
    # With the scheduler's tracepoints a switch has an end, and `schedule` has its time.
    switches = books.of("switch", "thread") & (not books.of("switch", "schedule").any())
    # The kernel reports a send even if every other CPU is idle and none is interrupted.
    # Receivers are on other CPUs, so count over the whole run even if the units are smaller.
    run = _combined(books.rows.get("run", books.units))
    received = _group_sums(run, count * books.of("tlb", "shootdown"))
    waits = count * _ratio(received, _group_sums(run, count * senders)).clip(max=1)
    books.add(switches, thread_switch=count)
    books.add_around(switches, thread_switch=-count)
    books.add(senders, shootdown_wait=waits)
    books.add_around(senders, shootdown_wait=-waits, shootdown_probes=-waits)


def _surroundings(rows: pd.DataFrame) -> pd.DataFrame:
    parts = rows["other"].str.partition(": ").reindex(columns=[0, 2])
    return rows.assign(kind=parts[0], name=parts[2])
