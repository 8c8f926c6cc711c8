"""The ledger by process, by cgroup and by CPU, with one column for each kind of state."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.ledger.corrections import StateTotals, total_up
from kerntax.explain.ledger.rows import in_state
from kerntax.explain.prices.calibration import PRICES
from kerntax.model.states import SHOOTDOWN, SWITCH_OUT, Kind, Trait, kinds
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Floats

By = Literal["process", "cgroup", "cpu"]
GROUPINGS: tuple[By, ...] = ("process", "cgroup", "cpu")

BUSY_KINDS = [kind.value for kind in kinds(Trait.BUSY)]
_KINDS = [*BUSY_KINDS, Kind.IDLE.value]
_COUNTED_KINDS = [kind for kind in BUSY_KINDS if kind not in kinds(Trait.UNCOUNTED)]
_OTHERS = "(others)"
_MOST_NAMED = 200


@dataclass(frozen=True, eq=False)
class GroupTotals:
    """Arrays indexed by run, group and kind: `BUSY_KINDS`, then idle. See `StateTotals`."""

    names: pd.Index
    count: Floats
    time_ns: Floats
    events: Floats


@once_per_mode
def groups_of(mode: RecordedMode, totals: StateTotals, by: By) -> GroupTotals:
    """Processes go by name, so that they can be followed from one run to the next."""
    rows, runs = totals.rows, totals.runs
    if by == "cpu":
        rows = rows[rows["kind"].isin((*_KINDS, Kind.DENIED))]
        codes, cpus = pd.factorize(rows["cpu"], sort=True)
        names = pd.Index(cpus).astype(str)
    else:
        codes, names = pd.factorize(group_of_row(mode, rows, by))
    # Only the corrections need names, and only these kinds'.
    rows = rows.assign(
        name=rows["name"].where(rows["kind"].isin((Kind.SWITCH, Kind.TLB)), rows["kind"]),
        other=rows["other"].str.replace(r"^(\w+): .*", r"\1: \1", regex=True),
        role="",
        cell=runs.get_indexer(pd.Index(rows["run"])) * len(names) + codes,
    )
    cells = total_up(rows, range(len(runs) * len(names)), totals.prices, by="cell")
    merge = (cells.states["kind"].to_numpy()[:, None] == np.array(_KINDS)).astype(float)
    once = ~in_state(cells.states, SWITCH_OUT, SHOOTDOWN)  # these are also counted elsewhere
    shape = len(runs), len(names), len(_KINDS)
    return GroupTotals(
        pd.Index(names),
        ((cells.count * once) @ merge).reshape(shape),
        (cells.time_ns @ merge).reshape(shape),
        np.einsum("usp,sk->ukp", cells.events, merge).reshape(*shape, len(PRICES)),
    )


def group_of_row(mode: RecordedMode, rows: pd.DataFrame, by: By) -> "pd.Series[str]":
    """The process or cgroup of each of a ledger's rows. The smallest of very many share a name."""
    named = rows["thread"].map(_group_of_thread(mode.threads(), by)).fillna("unknown")
    on_cpu_ns = rows["time_ns"].where(rows["kind"].isin(_KINDS), 0).groupby(named).sum()
    return named.where(named.isin(on_cpu_ns.nlargest(_MOST_NAMED).index), _OTHERS)


def _group_of_thread(threads: pd.DataFrame, by: By) -> "pd.Series[str]":
    threads = threads.drop_duplicates("thread").set_index("thread")
    idle = (threads["pid"] == 0) & threads["name"].astype(str).str.startswith("swapper")
    return threads[by].astype(str).mask(idle, "(idle)").replace("", "unknown")


def group_table(mode: RecordedMode, totals: StateTotals, by: By) -> pd.DataFrame:
    """Means per run for each group: `busy_ns`, `KIND_ns` and `KIND_count`, without the probes.

    `traced_ns` is all its time on a CPU as recorded, idle included. Processes and cgroups also
    have `threads`, and how many of those had asked for `ssbd` and for `ibpb`.
    """
    groups = groups_of(mode, totals, by)
    corrected_ns = groups.time_ns + groups.events @ totals.prices.each_ns.to_numpy()
    times = pd.DataFrame(corrected_ns.mean(axis=0), groups.names, _KINDS)
    counts = pd.DataFrame(groups.count.mean(axis=0), groups.names, _KINDS)
    table = times.add_suffix("_ns").join(counts[_COUNTED_KINDS].add_suffix("_count"))
    table.insert(0, "busy_ns", times[BUSY_KINDS].sum(axis="columns"))
    if not mode.observes("tlb_flushes"):
        table[[f"{Kind.TLB}_ns", f"{Kind.TLB}_count"]] = np.nan
    table["traced_ns"] = groups.time_ns.sum(axis=2).mean(axis=0)
    if by != "cpu":
        threads = mode.threads().assign(threads=1)
        names = threads["thread"].map(_group_of_thread(threads, by))
        names = names.where(names.isin(groups.names), _OTHERS)
        tally = threads[["threads", "ssbd", "ibpb"]].groupby(names).sum()
        table = table.join(tally / len(totals.runs)).sort_values("busy_ns", ascending=False)
    return table.reset_index(names="name")
