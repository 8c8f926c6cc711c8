"""Hold ticks' ledgers against the usual ones."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.explain.ledger.rows import in_state, numbered, sum_by
from kerntax.explain.ticks.results import RATE_COLUMNS, STATE, Gap, TickCause, TickLedger
from kerntax.model.states import SCHEDULER, SWITCH_OUT, Kind, Trait, kinds
from kerntax.statistics.intervals import Floats

_FIGURES = ["count", "corrected_ns"]
_SMALL = 0.01  # of a tick's excess: smaller causes are left to its ledger
_FEWEST_TICKS = 20
_SLOW_SHARE = 0.1
_ALIKE = 1.25


class CountedTicks:
    """The ledgers of the `ticks` that count: a part of `ledger.ticks`, with `net_ns` added.

    A single ledger is an array with a row for each of `states`, and `_FIGURES` as its columns.
    `state` has each row's place in `states`.
    """

    def __init__(self, ledger: TickLedger, ticks: pd.DataFrame) -> None:
        self.ledger, self.ticks = ledger, ticks
        number, examples = numbered(*(ledger.rows[column] for column in STATE))
        states = ledger.rows[STATE].iloc[examples].astype(dict.fromkeys(STATE[1:], str))
        states = states.reset_index(drop=True).sort_values(STATE)  # so that ties have one order
        self.state = np.argsort(states.index.to_numpy())[number]
        self.states = states.reset_index(drop=True)

    def column(self, name: str) -> NDArray[Any]:
        """Of all rows, even those of ticks that do not count."""
        return np.asarray(self.ledger.rows[name])

    def by_row(self, values: "pd.Series[Any]") -> NDArray[Any]:
        """A figure of some ticks, repeated for their rows. That of other ticks is zero."""
        known = np.zeros(len(self.ledger.ticks), np.asarray(values).dtype)
        known[values.index] = values
        return np.asarray(known[self.column("at")])

    @cached_property
    def typical(self) -> Floats:
        """Each state's median over all ticks."""
        rows = self.by_row(pd.Series(True, self.ticks.index))
        return self._medians(slice(None) if rows.all() else rows, len(self.ticks))

    def of(self, at: pd.Index) -> Floats:
        """Each state's median over some ticks."""
        first, end = (self.column("at").searchsorted(at, side) for side in ("left", "right"))
        sizes = end - first
        places = np.repeat(end - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        return self._medians(places, len(at))

    def usual_for(self, tick: int, *, work_only: bool) -> Floats:
        """The same tick's medians over the runs; with `work_only`, just for its user code."""
        same = self.of(self.ticks.index[self.ticks["tick"] == tick])
        if not work_only:
            return same
        return np.where((self.states["kind"] == Kind.USER).to_numpy()[:, None], same, self.typical)

    def mean(self, weights: "pd.Series[float]") -> Floats:
        """The ticking threads' states, summed over ticks with these weights."""
        weight = self.by_row(weights) * self.column("own")
        sums = [np.bincount(self.state, weight * self.column(name)) for name in _FIGURES]
        return np.column_stack(sums).astype(float)

    def _medians(self, rows: NDArray[Any] | slice, ticks: int) -> Floats:
        """Lower medians, where a tick without a row for a state counts as 0."""
        state, figures = self.state[rows], [self.column(name)[rows] for name in _FIGURES]
        places = (ticks - 1) // 2 - (ticks - np.bincount(state, minlength=len(self.states)))
        medians = np.zeros((len(self.states), len(_FIGURES)))
        for number in np.flatnonzero(places >= 0):  # the few states that most ticks have
            own, place = np.flatnonzero(state == number), places[number]
            medians[number] = [np.partition(values[own], place)[place] for values in figures]
        return medians

    def beside(self, actual: Floats, usual: Floats) -> pd.DataFrame:
        """Two ledgers in one table, the ticking thread first and then by falling excess."""
        excess = actual[:, 1] - usual[:, 1]
        order = np.lexsort((-excess, ~self.states["own"].to_numpy()))
        order = order[(np.count_nonzero(np.hstack([actual, usual]), axis=1) > 0)[order]]
        figures = pd.DataFrame(
            np.column_stack([actual, usual, excess])[order],
            columns=["count", "time_ns", "usual_count", "usual_ns", "excess_ns"],
        )
        return pd.concat([self.states.iloc[order].reset_index(drop=True), figures], axis="columns")


def causes_in(table: pd.DataFrame, excess_ns: float, *, own: bool) -> tuple[TickCause, ...]:
    """The states of `CountedTicks.beside` that matter to a tick that is `excess_ns` too long."""
    return _causes(table[(table["own"] == own) & (table["excess_ns"] > _SMALL * excess_ns)])


def _causes(table: pd.DataFrame) -> tuple[TickCause, ...]:
    columns = ["kind", "name", "other", "excess_ns", "count", "usual_count"]
    return tuple(TickCause(*row) for row in table[columns].itertuples(index=False))


def split_gap(counted: CountedTicks) -> Gap | None:
    """For ticks that are the same work in every run. None if no tick has two instances."""
    ticks = counted.ticks[~counted.ticks["lost"]]
    instances = ticks.groupby("tick")["net_ns"].transform("size")
    ticks = ticks[instances > 1]
    if ticks.empty:
        return None
    same = ticks.groupby("tick")["net_ns"]
    everyone = pd.Series(1 / len(ticks), ticks.index)
    fastest = (same.size() / len(ticks)).set_axis(pd.Index(same.idxmin()))
    table = counted.beside(counted.mean(everyone), counted.mean(fastest))
    mean_ns, best_ns = float(ticks["net_ns"].mean()), float(same.transform("min").mean())
    causes = _causes(table[table["excess_ns"] != 0])
    return Gap(mean_ns, best_ns, causes, mean_ns - best_ns - float(table["excess_ns"].sum()))


def event_rates(counted: CountedTicks) -> pd.DataFrame:
    """See `TickAnalysis.rates`."""
    ticks = counted.ticks[~counted.ticks["lost"]]
    net = ticks["net_ns"]
    if len(ticks) < _FEWEST_TICKS or not net.std():
        return pd.DataFrame(columns=RATE_COLUMNS)
    slow = net.rank(method="first") > (1 - _SLOW_SHARE) * len(net)
    sums = _event_sums(counted, net, slow)
    spread = sums["square"] - sums["count"] ** 2 / len(net)
    sums, spread = sums[spread > 1e-9 * sums["square"]], spread[spread > 1e-9 * sums["square"]]
    table = pd.DataFrame(
        {
            "per_tick": sums["count"] / len(net),
            "correlation": sums["product"] / np.sqrt(spread * len(net)) / net.std(ddof=0),
            "each_ns": sums["product"] / spread,
            "slow_per_ms": 1e6 * sums["slow"] / max(net[slow].sum(), 1),
            "rest_per_ms": 1e6 * (sums["count"] - sums["slow"]) / max(net[~slow].sum(), 1),
        }
    )
    table["follows_time"] = table["slow_per_ms"].between(
        table["rest_per_ms"] / _ALIKE, table["rest_per_ms"] * _ALIKE
    )
    table = table.reset_index().astype({"kind": str, "name": str})
    return table.sort_values("correlation", ascending=False, ignore_index=True)[RATE_COLUMNS]


def _event_sums(
    counted: CountedTicks, net: "pd.Series[float]", slow: "pd.Series[bool]"
) -> pd.DataFrame:
    """For each event, sums over the ticks of `net`: of its count, its square, and two products."""
    states = counted.states
    # These only repeat the switches, or say that another thread ran.
    echoes = in_state(states, SWITCH_OUT, SCHEDULER, Kind.TLB.state("switch"))
    wanted = ~echoes & (states["own"] | ~states["kind"].isin(kinds(Trait.INTERRUPT))).to_numpy()
    grouped = states.groupby(STATE[:3])
    event_of_state, events = grouped.ngroup().to_numpy(), grouped.size().index
    rows = wanted[counted.state] & (counted.column("count") > 0)
    rows &= counted.by_row(pd.Series(True, net.index))
    key = counted.column("at")[rows] * len(events) + event_of_state[counted.state[rows]]
    key, (counts,) = sum_by(key, counted.column("count")[rows])
    at, event = np.divmod(key, len(events))
    above, is_slow = np.zeros((2, len(counted.ledger.ticks)))
    above[net.index], is_slow[net.index] = net - net.mean(), slow
    once = np.ones(len(at))
    factors = {"count": once, "square": counts, "product": above[at], "slow": is_slow[at]}
    sums = {name: np.bincount(event, counts * by, len(events)) for name, by in factors.items()}
    return pd.DataFrame(sums, events)
