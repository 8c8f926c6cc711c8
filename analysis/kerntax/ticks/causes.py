"""Hold ticks' ledgers against the usual ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.ticks.results import RATE_COLUMNS, STATE, Gap, TickCause, TickLedger

_FIGURES = ["count", "corrected_ns"]
_SMALL = 0.01  # of a tick's excess: smaller causes are left to its ledger
_FEWEST_TICKS = 20
_SLOW_SHARE = 0.1
_ALIKE = 1.25


@dataclass(frozen=True, eq=False)
class Ledgers:
    """The ledgers of the `ticks` that count: a part of `ledger.ticks`, with `net_ns` added."""

    ledger: TickLedger
    ticks: pd.DataFrame

    @cached_property
    def rows(self) -> pd.DataFrame:
        rows = self.ledger.rows
        if len(self.ticks) == len(self.ledger.ticks):
            return rows
        return rows[rows["at"].isin(self.ticks.index)]

    @cached_property
    def typical(self) -> pd.DataFrame:
        """Each state's median over all ticks."""
        return _medians(self.rows, len(self.ticks))

    def of(self, at: pd.Index) -> pd.DataFrame:
        """Each state's median over some ticks."""
        first, end = (self.rows["at"].searchsorted(at, side) for side in ("left", "right"))
        sizes = end - first
        places = np.repeat(end - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        return _medians(self.rows.iloc[places], len(at))

    def usual_for(self, tick: int, *, work_only: bool) -> pd.DataFrame:
        """The same tick's medians over the runs; with `work_only`, just for its user code."""
        same = self.of(self.ticks.index[self.ticks["tick"] == tick])
        if not work_only:
            return same
        return pd.concat([same[_is_work(same)], self.typical[~_is_work(self.typical)]])


def _is_work(table: pd.DataFrame) -> NDArray[np.bool_]:
    return np.asarray(table.index.get_level_values("kind") == "user")


def _medians(rows: pd.DataFrame, ticks: int) -> pd.DataFrame:
    """Lower medians, where a tick without a row for a state counts as 0."""
    groups = rows.groupby(STATE, observed=True)
    sizes, state = groups.size(), groups.ngroup().to_numpy()
    place = (ticks - 1) // 2 - (ticks - sizes.to_numpy())
    first = np.cumsum(sizes.to_numpy()) - sizes.to_numpy()
    medians = {}
    for column in _FIGURES:
        values = rows[column].to_numpy()
        ordered = values[np.lexsort((values, state))]
        medians[column] = np.where(place >= 0, ordered[first + place.clip(0)], 0.0)
    return pd.DataFrame(medians, sizes.index)


def beside(actual: pd.DataFrame, usual: pd.DataFrame) -> pd.DataFrame:
    """Two ledgers in one table, the ticking thread first and then by falling excess."""
    both = pd.concat(
        [
            actual.rename(columns={"corrected_ns": "time_ns"}),
            usual.rename(columns={"corrected_ns": "usual_ns", "count": "usual_count"}),
        ]
    )
    table = both.groupby(level=STATE, observed=True).sum().astype(float)
    table = table[table.any(axis="columns")].reset_index().astype(dict.fromkeys(STATE[1:], str))
    table["excess_ns"] = table["time_ns"] - table["usual_ns"]
    return table.sort_values(["own", "excess_ns"], ascending=False, ignore_index=True)


def causes_in(table: pd.DataFrame, excess_ns: float, *, own: bool) -> tuple[TickCause, ...]:
    """The states of `beside` that matter to a tick that is `excess_ns` too long."""
    return _causes(table[(table["own"] == own) & (table["excess_ns"] > _SMALL * excess_ns)])


def _causes(table: pd.DataFrame) -> tuple[TickCause, ...]:
    columns = ["kind", "name", "other", "excess_ns", "count", "usual_count"]
    return tuple(TickCause(*row) for row in table[columns].itertuples(index=False))


def split_gap(ledgers: Ledgers) -> Gap | None:
    """For ticks that are the same work in every run. None if no tick has two instances."""
    ticks = ledgers.ticks[~ledgers.ticks["lost"]]
    instances = ticks.groupby("tick")["net_ns"].transform("size")
    ticks = ticks[instances > 1]
    if ticks.empty:
        return None
    same = ticks.groupby("tick")["net_ns"]
    everyone, fastest = np.zeros((2, len(ledgers.ledger.ticks)))
    everyone[ticks.index] = 1 / len(ticks)
    fastest[same.idxmin().to_numpy()] = same.size() / len(ticks)
    rows = ledgers.rows[ledgers.rows["own"]]

    def mean(weights: NDArray[np.float64]) -> pd.DataFrame:
        weighted = rows[_FIGURES].mul(weights[rows["at"].to_numpy()], axis="index")
        return weighted.groupby([rows[column] for column in STATE], observed=True).sum()

    table = beside(mean(everyone), mean(fastest))
    mean_ns, best_ns = float(ticks["net_ns"].mean()), float(same.transform("min").mean())
    causes = _causes(table[table["excess_ns"] != 0])
    return Gap(mean_ns, best_ns, causes, mean_ns - best_ns - float(table["excess_ns"].sum()))


def event_rates(ledgers: Ledgers) -> pd.DataFrame:
    """See `TickFindings.rates`."""
    ticks = ledgers.ticks[~ledgers.ticks["lost"]]
    net = ticks["net_ns"]
    if len(ticks) < _FEWEST_TICKS or not net.std():
        return pd.DataFrame(columns=RATE_COLUMNS)
    rows = ledgers.rows[(ledgers.rows["count"] > 0) & ledgers.rows["at"].isin(ticks.index)]
    # These only repeat the switches, or say that another thread ran.
    echoes = rows["kind"].isin(("switch", "tlb")) & rows["name"].isin(("out", "schedule", "switch"))
    rows = rows[~echoes & (rows["own"] | ~rows["kind"].isin(("irq", "softirq")))]
    counts = rows.groupby([*STATE[:3], "at"], observed=True)["count"].sum()
    at = counts.index.get_level_values("at")
    slow = net.rank(method="first") > (1 - _SLOW_SHARE) * len(net)
    sums = pd.DataFrame(
        {
            "count": counts,
            "square": counts**2,
            "product": counts * (net - net.mean()).reindex(at).to_numpy(),
            "slow": counts * slow.reindex(at).to_numpy(),
        }
    )
    sums = sums.groupby(level=STATE[:3], observed=True).sum()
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
