"""Move the time of seccomp filters out of `user`.

Filters run ahead of `sys_enter` and have no tracepoint. The recorder marks the timer interrupts
that land in them, and each stands for the run's mean CPU time between two timer interrupts.
"""

import numpy as np
import pandas as pd

from kerntax.model.states import Kind, Trait, kinds
from kerntax.recording.vm_exits import in_handler

SECCOMP = (Kind.KERNEL.value, "seccomp")
_INTERRUPTIBLE = set(kinds(Trait.RECORDED | Trait.BUSY)) - {Kind.IRQ, Kind.TLB}


def with_seccomp(ledger: pd.DataFrame) -> pd.DataFrame:
    """The ledger with a `kernel: seccomp` row beside each `user` row that held filter time."""
    if ": ".join(SECCOMP) not in ledger["other"].cat.categories:
        return ledger
    user = ledger[(ledger["kind"] == Kind.USER) | in_handler(ledger)]
    moved_ns = (user["time_ns"] * _shares(ledger, user)).round().astype(np.int64)
    kind, name = SECCOMP
    ledger = ledger.assign(
        time_ns=ledger["time_ns"] - moved_ns.reindex(ledger.index, fill_value=0),
        name=ledger["name"].cat.set_categories(
            ledger["name"].cat.categories.union([name], sort=False)
        ),
    )
    filters = user.assign(kind=kind, name=name, time_ns=moved_ns, count=0, probes=0)[moved_ns > 0]
    both = pd.concat([ledger, filters.astype(ledger.dtypes.to_dict())])
    return both.sort_index(kind="stable", ignore_index=True)


def _shares(ledger: pd.DataFrame, user: pd.DataFrame) -> "pd.Series[float]":
    """The part of each row of `user` that was the filters'."""
    timers = ledger[(ledger["kind"] == Kind.IRQ) & (ledger["name"] == "local_timer")]
    running = ledger[ledger["kind"].isin(_INTERRUPTIBLE)]
    period_ns = running.groupby("run")["time_ns"].sum() / timers.groupby("run")["count"].sum()
    hits = timers[timers["other"] == ": ".join(SECCOMP)].groupby(["run", "thread"])["count"].sum()

    user_ns = user.groupby(["run", "thread"])["time_ns"].sum()
    found_ns = hits.reindex(user_ns.index, fill_value=0).mul(period_ns, level="run").fillna(0)
    own_ns = found_ns.clip(upper=user_ns)
    # A hit in a thread that is shorter than the period also stands for those that had none.
    spare_ns = user_ns - own_ns
    excess = (found_ns - own_ns).groupby("run").sum() / spare_ns.groupby("run").sum()
    shares = (own_ns + spare_ns.mul(excess.clip(upper=1), level="run")) / user_ns
    return user.join(shares.fillna(0).rename("share"), on=["run", "thread"])["share"]
