"""Take the probes' cost out of the ledger, and move calibrated costs to states of their own.

Every correction is a price times a number of events. So the ledger is reduced once to those
numbers, and can then be corrected with any prices, as the intervals need.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from kerntax.explain.ledger.rows import Ints, Mask, group_ratio, numbered
from kerntax.explain.ledger.vm_exits import handlers_shares
from kerntax.explain.prices.calibration import EVENT_PRICES, PRICES
from kerntax.explain.prices.model import Prices
from kerntax.model import states
from kerntax.model.states import EXIT_HANDLER, OFF_CPU_KINDS, USER_CODE, Kind, State
from kerntax.statistics.intervals import Floats

STATE = ["role", "kind", "name"]
_AMOUNTS = ("count", "time_ns", *PRICES)


@dataclass(frozen=True, eq=False)
class StateTotals:
    """The totals of a ledger's `rows` for each of `runs` and `states`, which has `STATE`.

    The arrays are indexed by run and state; `events` also by price.
    """

    rows: pd.DataFrame
    prices: Prices
    runs: pd.Index
    states: pd.DataFrame
    count: Floats
    time_ns: Floats
    events: Floats

    @cached_property
    def corrected_ns(self) -> Floats:
        """The times without probes. Entry and exit are out of `user` and in `entry`."""
        return np.asarray(self.time_ns + self.events @ self.prices.each_ns.to_numpy())

    @property
    def on_cpu(self) -> Mask:
        """Which states are part of the CPU time."""
        return ~self.states["kind"].isin(OFF_CPU_KINDS).to_numpy()

    def with_server(self, chosen: Mask) -> Floats:
        """Two columns for each run: the corrected time of the `chosen` states, and the server's."""
        serving = self.states["role"] == "server"
        return np.asarray(self.corrected_ns @ np.column_stack([chosen, chosen & serving]))

    def means(self) -> pd.DataFrame:
        """`states` with their mean `count`, `time_ns` and `corrected_ns` in a run."""
        return self.states.assign(
            count=self.count.mean(axis=0),
            time_ns=self.time_ns.mean(axis=0),
            corrected_ns=self.corrected_ns.mean(axis=0),
        )


def total_up(
    rows: pd.DataFrame, runs: "pd.Index | range", prices: Prices, by: str = "run"
) -> StateTotals:
    """From `reduce_ledger`'s result. Another column may take the place of the run, as `by`."""
    index = pd.Index(runs)
    books = _Books(rows.assign(unit=index.get_indexer(pd.Index(rows[by]))))
    books.add(books.everything, count=books.count, time_ns=rows["time_ns"].to_numpy(float))
    _take_out_probes(books)
    _set_entries_apart(books)
    _price_endless_states(books)
    if not prices.times_mm_switches:
        _price_mm_switches(books)
    table, values = books.sums(len(index))
    return StateTotals(rows, prices, index, table, values[..., 0], values[..., 1], values[..., 2:])


def surrounding_state(other: str) -> State:
    """The state that an event happened in, from its row's `other`."""
    kind, _, name = other.partition(": ")
    return State(kind, name)


class _Books:
    """Collects amounts by `unit` and state. Plain arrays, since a suite has hundreds of these."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows, self.everything = rows, np.ones(len(rows), bool)
        self.count, self.from_user = rows["count"].to_numpy(float), rows["from_user"].to_numpy(bool)
        # Rows of one sort have the same role, state and surroundings.
        columns = [rows[name] for name in (*STATE, "other")]
        self._sort, examples = numbered(*columns)
        self._sorts = np.column_stack([column.iloc[examples] for column in columns])
        self._states: dict[tuple[str, ...], int] = {}
        self._entries: list[tuple[Mask, Ints, str, Floats]] = []

    def of(self, kind: str, name: str | None = None) -> Mask:
        """The rows of a kind, or of one state."""
        fits = (self._sorts[:, 1] == kind) & (name is None or self._sorts[:, 2] == name)
        return np.asarray(fits[self._sort])

    def add(
        self, chosen: Mask, to: State | Literal["itself", "around"] = "itself", **amounts: Floats
    ) -> None:
        """Book the `chosen` rows' amounts to a state: their own, or the one they happened in."""
        codes, sorts = pd.factorize(self._sort[chosen])
        places = []
        for role, kind, name, other in self._sorts[sorts]:
            state = (kind, name) if to == "itself" else to
            state = surrounding_state(other) if to == "around" else state
            places.append(self._states.setdefault((role, *state), len(self._states)))
        place = np.array(places, np.intp)[codes]
        self._entries += [(chosen, place, name, amount[chosen]) for name, amount in amounts.items()]

    def add_to_user_mode(self, chosen: Mask, **amounts: Floats) -> None:
        """As `add`, to the code that the rows' threads ran in user mode, VM exits' handlers too."""
        self.add(chosen, USER_CODE, **amounts)
        handling = (self._sorts[:, 1] == Kind.VMEXIT) & (self._sorts[:, 3] == EXIT_HANDLER)
        if not handling.any():
            return
        handlers, probes = handling[self._sort], self.rows["probes"].to_numpy(float)
        thread, _ = numbered(self.rows["unit"], self.rows["thread"])
        shares = handlers_shares(thread, probes, handlers, self.of(Kind.USER))
        for name, amount in amounts.items():
            theirs = np.bincount(thread, amount * chosen)[thread] * shares
            self.add(handlers, "itself", **{name: theirs})
            self.add(handlers, USER_CODE, **{name: -theirs})

    def sums(self, units: int) -> tuple[pd.DataFrame, Floats]:
        """The states, and an array that is indexed by unit, state and `_AMOUNTS`."""
        unit = self.rows["unit"].to_numpy()
        values = np.zeros((units, len(self._states), len(_AMOUNTS)))
        for chosen, place, name, amounts in self._entries:
            cells = (unit[chosen] * len(self._states) + place) * len(_AMOUNTS)
            np.add.at(values.reshape(-1), cells + _AMOUNTS.index(name), amounts)
        return pd.DataFrame(list(self._states), columns=STATE, dtype=str), values


def _take_out_probes(books: _Books) -> None:
    count, probes = books.count, books.rows["probes"].to_numpy(float)
    syscalls, faults = books.of(Kind.SYSCALL), books.of(Kind.FAULT)
    # After a switch all probes run cold, so its extra is spread over the thread's probes.
    thread, _ = numbered(books.rows["unit"], books.rows["thread"])
    after_switches = {
        f"{switch.name}_probes": -probes * group_ratio(thread, count * books.of(*switch), probes)
        for switch in states.SWITCHES
    }
    books.add(books.everything, "itself", probe=-probes, **after_switches)
    # The two probes do not fall evenly inside and outside a span. What falls inside is measured
    # by itself, so it stands in for one `probe` there, and `user` pays the rest of the two.
    books.add(syscalls | faults, probe=count, span_probes=-count)
    books.add_to_user_mode(syscalls | faults & books.from_user, probe=-count, span_probes=count)
    books.add(faults, fault_probes=-count / 2)
    books.add_to_user_mode(faults & books.from_user, fault_probes=-count / 2)


def _set_entries_apart(books: _Books) -> None:
    crossings = {
        states.SYSCALL_ENTRY: books.of(Kind.SYSCALL) | books.of(Kind.DENIED),
        states.FAULT_ENTRY: books.of(Kind.FAULT) & books.from_user,
        states.IRQ_ENTRY: books.of(Kind.IRQ) & books.from_user,
    }
    for entry, crossed in crossings.items():
        price, count = EVENT_PRICES[entry], books.count
        books.add(crossed, entry, count=count, **{price: count})
        books.add_to_user_mode(crossed, **{price: -count})


def _price_endless_states(books: _Books) -> None:
    """These have no end event. Their time comes out of the state that they happened in."""
    count, senders = books.count, books.of(*states.SHOOTDOWN_SENT)
    # With the scheduler's tracepoints a switch has an end, and `schedule` has its time.
    switches = books.of(*states.THREAD_SWITCH) & (not books.of(*states.SCHEDULER).any())
    # The kernel reports a send even if every other CPU is idle and none is interrupted.
    # Receivers are on other CPUs, so count over the whole run even if the units are smaller.
    run, _ = numbered(books.rows["run"])
    answered = group_ratio(run, count * books.of(*states.SHOOTDOWN), count * senders)
    waits = count * answered.clip(max=1)
    books.add(switches, thread_switch=count)
    books.add(switches, "around", thread_switch=-count)
    books.add(senders, shootdown_wait=waits)
    books.add(senders, "around", shootdown_wait=-waits, shootdown_probes=-waits)


def _price_mm_switches(books: _Books) -> None:
    """Where no tracepoint ends them. Their time is the scheduler's, if that is a state."""
    count, switches = books.count, books.of(*states.MM_SWITCH)
    if books.of(*states.SCHEDULER).any():
        books.add(switches, mm_switch=count)
        books.add(switches, states.SCHEDULER, mm_switch=-count)
    else:
        books.add(switches, thread_switch=count, mm_switch=count)
        books.add(switches, "around", thread_switch=-count, mm_switch=-count)
