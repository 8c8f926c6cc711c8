"""The ledger's corrections, at a cost that suits a million ticks.

`accounts_of` makes a table of every unit, state and price. Here it corrects one event of each
sort, and the results are multiplied by the counts.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.explain.ledger.corrections import accounts_of

KEY = ["kind", "name", "other", "from_user"]

_Floats = NDArray[np.float64]


def event_prices(
    keys: pd.DataFrame, ledger: pd.DataFrame, prices: "pd.Series[float]"
) -> pd.DataFrame:
    """For each of `keys`: what an event and a probe add to its state, as `event_ns` and `probe_ns`.

    An event also adds `around_ns` to the state that it happened in, which the other columns name.
    """
    size = len(keys)
    blank = {"role": "command", "thread": 1, "full_flush": False, "time_ns": 0, "pages": 0}
    events = keys.assign(run=keys.index, count=1.0, probes=0, **blank)  # type: ignore[arg-type]
    probes = events.assign(run=keys.index + size, count=0.0, probes=1)
    # A sender waits only for the share of its shootdowns that interrupted anyone.
    flushes = ledger[ledger["kind"] == "tlb"]
    sent, received = (
        flushes["count"][flushes["name"] == n].sum() for n in ("ipi_sent", "shootdown")
    )
    answers = events[(keys["kind"] == "tlb") & (keys["name"] == "ipi_sent")]
    answers = answers.assign(name="shootdown", other="", count=received / max(sent, 1))
    accounts = accounts_of(pd.concat([events, probes, answers], ignore_index=True), range(2 * size))
    added = accounts.corrected_ns(np.asarray(prices, np.float64))

    kinds, names = (accounts.states[column].to_numpy(str) for column in ("kind", "name"))
    itself = (keys[["kind"]].to_numpy(str) == kinds) & (keys[["name"]].to_numpy(str) == names)
    around = np.where(itself | (kinds == "entry"), 0, added[:size])
    where = np.abs(around).argmax(axis=1)
    return pd.DataFrame(
        {
            "event_ns": (added[:size] - around).sum(axis=1),
            "probe_ns": added[size:].sum(axis=1),
            "around_ns": around.sum(axis=1),
            "kind": kinds[where],
            "name": names[where],
            "other": "",
        }
    )


def switch_costs(
    keys: pd.DataFrame,
    key: NDArray[np.integer[Any]],
    unit: NDArray[np.int64],
    count: _Floats,
    probes: _Floats,
    prices: "pd.Series[float]",
) -> _Floats:
    """What the probes cost extra after switches, spread over the probes of each unit."""
    each = keys["name"].map({name: prices[f"{name}_probes"] for name in ("mm", "thread")})
    price = each.where(keys["kind"] == "switch").fillna(0).to_numpy(float)
    extra, total = np.bincount(unit, count * price[key]), np.bincount(unit, probes)
    return np.asarray(probes * (extra / np.where(total > 0, total, 1))[unit])
