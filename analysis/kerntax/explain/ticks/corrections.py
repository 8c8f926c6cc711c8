"""The ledger's corrections, at a cost that suits a million ticks.

`total_up` makes a table of every unit, state and price. Here it corrects one event of each
sort, and the results are multiplied by the counts.
"""

import numpy as np
import pandas as pd

from kerntax.explain.ledger.corrections import total_up
from kerntax.explain.ledger.rows import in_state
from kerntax.explain.prices.model import Prices
from kerntax.model.states import SHOOTDOWN, SHOOTDOWN_SENT, SWITCHES, Kind


def corrections_of(sorts: pd.DataFrame, ledger: pd.DataFrame, prices: Prices) -> pd.DataFrame:
    """What an event and a probe of each sort add to its state, as `event_ns` and `probe_ns`.

    An event also adds `around_ns` to the state that it happened in, which `kind`, `name` and
    `other` name. A switch makes the probes around it cost `cold_probes_ns` more.
    """
    size = len(sorts)
    events = sorts.assign(run=sorts.index, count=1.0, probes=0, role="", thread=1, time_ns=0)
    probes = events.assign(run=sorts.index + size, count=0.0, probes=1)
    # A sender waits only for the share of its shootdowns that interrupted anyone.
    sent, received = (
        ledger["count"][in_state(ledger, s)].sum() for s in (SHOOTDOWN_SENT, SHOOTDOWN)
    )
    answers = events[in_state(sorts, SHOOTDOWN_SENT)]
    answers = answers.assign(name=SHOOTDOWN.name, other="", count=received / max(sent, 1))
    totals = total_up(pd.concat([events, probes, answers]), range(2 * size), prices)
    by_events, by_probes = totals.corrected_ns[:size], totals.corrected_ns[size:]

    kinds, names = (totals.states[column].to_numpy(str) for column in ("kind", "name"))
    itself = (sorts[["kind"]].to_numpy(str) == kinds) & (sorts[["name"]].to_numpy(str) == names)
    around = np.where(itself | (kinds == Kind.ENTRY), 0, by_events)
    where = np.abs(around).argmax(axis=1)
    return pd.DataFrame({"kind": kinds[where], "name": names[where], "other": ""}).assign(
        event_ns=(by_events - around).sum(axis=1),
        probe_ns=by_probes.sum(axis=1),
        around_ns=around.sum(axis=1),
        cold_probes_ns=sum(
            in_state(sorts, s) * prices.each_ns[f"{s.name}_probes"] for s in SWITCHES
        ),
    )
