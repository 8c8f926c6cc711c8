"""The CPU time of bare runs, with the interrupts that some kernels leave out of it."""

import numpy as np
import pandas as pd

from kerntax.explain.ledger.rows import in_state
from kerntax.explain.ledger.totals import timed_totals_of
from kerntax.model.states import SHOOTDOWN, Trait, kinds
from kerntax.recording import RecordedMode

_OPTION = "CONFIG_IRQ_TIME_ACCOUNTING"


def bare_cpu_times(mode: RecordedMode) -> pd.DataFrame:
    """`cpu_ns`, and the server's part of it in `server_cpu_ns`, for each bare run.

    With IRQ_TIME_ACCOUNTING, the scheduler's clock for tasks stops in interrupts and softirqs.
    They delay the workload all the same, and are in the ledger, so the same round's are added.
    """
    bare = mode.runs_of("bare")
    times = bare[["cpu_ns", "server_cpu_ns"]].astype(float)
    totals = timed_totals_of(mode)
    config = mode.first.machine.config
    if totals is None or (config and _OPTION not in config):
        return times
    states, traced = totals.states, mode.runs_of("ledger")
    interrupts = in_state(states, SHOOTDOWN)
    interrupts |= states["kind"].isin(kinds(Trait.INTERRUPT)).to_numpy()
    # The option does nothing with tsc=noirqtime or an unstable clock, so the traced runs decide.
    missing_ns = totals.time_ns @ totals.on_cpu - traced["cpu_ns"].to_numpy()
    if np.median(missing_ns - totals.time_ns @ interrupts / 2) <= 0:
        return times
    # In proportion to the work, where a run of a fixed time does less of it under the probes.
    work = [runs["ops"].fillna(1.0).to_numpy()[:, None] for runs in (traced, bare)]
    each = pd.DataFrame(totals.with_server(interrupts) / work[0], traced["pair"])
    return times.add(each.reindex(bare["pair"]).fillna(each.mean()).to_numpy() * work[1])
