"""The ledger by process, by cgroup and by CPU, with one column for each kind of state."""

from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from kerntax.explain.ledger.corrections import accounts_of
from kerntax.explain.ledger.totals import ModeTotals
from kerntax.explain.prices.calibration import PRICES
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Floats

By = Literal["process", "cgroup", "cpu"]
GROUPINGS: tuple[By, ...] = ("process", "cgroup", "cpu")

BUSY_KINDS = ("user", "kernel", "entry", "syscall", "fault", "irq", "softirq", "switch", "tlb")
KINDS = (*BUSY_KINDS, "idle")
OTHERS = "(others)"
_MOST_NAMED = 200


@dataclass(frozen=True, eq=False)
class Groups:
    """Arrays indexed by run, group and `KINDS`; `events` also by price, as in `Accounts`."""

    names: pd.Index
    count: Floats
    time_ns: Floats
    events: Floats


_KNOWN: WeakKeyDictionary[ModeTotals, dict[By, Groups]] = WeakKeyDictionary()


def groups_of(mode: RecordedMode, totals: ModeTotals, by: By) -> Groups:
    """Processes go by name, so that they can be followed from one run to the next."""
    known = _KNOWN.setdefault(totals, {})
    if by not in known:
        known[by] = _grouped(mode, totals, by)
    return known[by]


def _grouped(mode: RecordedMode, totals: ModeTotals, by: By) -> Groups:
    rows = totals.rows
    if by == "cpu":
        rows = rows[rows["kind"].isin((*KINDS, "denied"))]
        codes, cpus = pd.factorize(rows["cpu"], sort=True)
        names = pd.Index(cpus).astype(str)
    else:
        of_thread = _group_of_thread(mode.threads(), by)
        named = rows["thread"].map(of_thread).fillna("unknown")
        largest = (
            rows["time_ns"]
            .where(rows["kind"].isin(KINDS), 0)
            .groupby(named)
            .sum()
            .nlargest(_MOST_NAMED)
            .index
        )
        codes, names = pd.factorize(named.where(named.isin(largest), OTHERS))
    runs = totals.accounts.units
    # Only the corrections need names, and only these kinds'.
    rows = rows.assign(
        name=rows["name"].where(rows["kind"].isin(("switch", "tlb")), rows["kind"]),
        other=rows["other"].str.replace(r"^(\w+): .*", r"\1: \1", regex=True),
        role="",
        cell=runs.get_indexer(pd.Index(rows["run"])) * len(names) + codes,
    )
    accounts = accounts_of(rows, range(len(runs) * len(names)), unit="cell")
    merge = (accounts.states["kind"].to_numpy()[:, None] == np.array(KINDS)).astype(float)
    # A switch out, and the interrupt of a shootdown, are also counted elsewhere.
    once = ~accounts.states["name"].isin(("out", "shootdown")).to_numpy()
    shape = len(runs), len(names), len(KINDS)
    return Groups(
        pd.Index(names),
        ((accounts.count * once) @ merge).reshape(shape),
        (accounts.time_ns @ merge).reshape(shape),
        np.einsum("usp,sk->ukp", accounts.events, merge).reshape(*shape, len(PRICES)),
    )


def _group_of_thread(threads: pd.DataFrame, by: By) -> "pd.Series[str]":
    threads = threads.drop_duplicates("thread").set_index("thread")
    names = threads[by].astype(str)
    idle = (threads["pid"] == 0) & threads["name"].astype(str).str.startswith("swapper")
    return names.mask(idle, "(idle)").replace("", "unknown")


def group_table(mode: RecordedMode, totals: ModeTotals, by: By) -> pd.DataFrame:
    """Means per run for each group: `busy_ns`, `KIND_ns` and `KIND_count`, without the probes.

    `traced_ns` is all its time on a CPU as recorded, idle included. Processes and cgroups also
    have `threads`, and how many of those had asked for `ssbd` and for `ibpb`.
    """
    groups = groups_of(mode, totals, by)
    times = groups.time_ns
    if len(totals.prices):
        times = times + groups.events @ totals.prices.median().to_numpy()
    by_kind = pd.DataFrame(times.mean(axis=0), groups.names, list(KINDS))
    counts = pd.DataFrame(groups.count.mean(axis=0), groups.names, list(KINDS))
    table = pd.concat(
        [
            by_kind.add_suffix("_ns"),
            counts.drop(columns=["user", "kernel", "idle"]).add_suffix("_count"),
        ],
        axis="columns",
    )
    table.insert(0, "busy_ns", by_kind[list(BUSY_KINDS)].sum(axis="columns"))
    table["traced_ns"] = groups.time_ns.sum(axis=2).mean(axis=0)
    if by != "cpu":
        threads = mode.threads().assign(threads=1)
        names = threads["thread"].map(_group_of_thread(threads, by))
        tally = (
            threads[["threads", "ssbd", "ibpb"]]
            .groupby(names.where(names.isin(groups.names), OTHERS))
            .sum()
        )
        table = table.join(tally / len(groups.time_ns)).sort_values("busy_ns", ascending=False)
    return table.reset_index(names="name")
