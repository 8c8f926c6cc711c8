"""The counter's numbers, as the states of the ledger."""

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kerntax.collect import recorder
from kerntax.model.states import RECORDED_KINDS
from kerntax.recording.format import LEDGER_FLAGS

# As in tools/bcc/counter.c.
_ROW = ["job_ns", "thread", "serving", "kind", "flags", "number", "count", "pages"]
_THREAD = ["thread", "pid", "tid", "name"]
_DEVICE = 4
_FAULT, _SWITCH = RECORDED_KINDS.index("fault"), RECORDED_KINDS.index("switch")
_FAULT_BEGUN, _SWITCH_MM, _SWITCH_IN = 2, 0, 1


@dataclass(frozen=True, eq=False)
class Counts:
    """What the counter printed. A row's `job_ns` is when the newest command had started."""

    rows: pd.DataFrame
    threads: pd.DataFrame
    lost: Mapping[str, int]

    @classmethod
    def from_json(cls, found: Mapping[str, Any]) -> "Counts":
        rows = pd.DataFrame(found["rows"], columns=_ROW, dtype=object)
        threads = pd.DataFrame(found["threads"], columns=_THREAD, dtype=object)
        # A thread's id takes all of 64 bits, and is only ever compared.
        return cls(
            rows.astype(dict.fromkeys(_ROW, "int64") | {"thread": str}),
            threads.astype({"thread": str, "pid": "int64", "tid": "int64"}),
            {reason: lost for reason, lost in found["lost"].items() if lost},
        )


def name_states(counts: Counts) -> pd.DataFrame:
    """The rows with a `name` for each `number`, and with no event in two of them."""
    rows = _exclusive(counts.rows)
    states = rows[["kind", "flags", "number"]].drop_duplicates()
    asked = "".join(f"{k} {n & 0xFFF}\n" for k, n in states[["kind", "number"]].to_numpy())
    command = [str(recorder.executable()), "--name-states"]
    names = subprocess.check_output(command, input=asked, text=True).splitlines()
    states["name"] = [
        _device(number) if flags & _DEVICE else name
        for (flags, number), name in zip(states[["flags", "number"]].to_numpy(), names, strict=True)
    ]
    rows = rows.merge(states)
    return rows.assign(flags=rows["flags"].to_numpy() & ~_DEVICE)


def _exclusive(rows: pd.DataFrame) -> pd.DataFrame:
    """A fault that began and never ended is `other`, and a switch that is not `mm` is `thread`."""
    ended = (rows["kind"] == _FAULT) & (rows["number"] != _FAULT_BEGUN)
    ended &= rows["flags"] == LEDGER_FLAGS["from_user"]
    of_mm = (rows["kind"] == _SWITCH) & (rows["number"] == _SWITCH_MM)
    parts = [
        rows[part].assign(number=whole, count=-rows["count"][part])
        for part, whole in ((ended, _FAULT_BEGUN), (of_mm, _SWITCH_IN))
    ]
    sums = pd.concat([rows, *parts]).groupby(_ROW[:-2], as_index=False).sum()
    return sums[sums["count"] > 0]


def _device(line: int) -> str:
    try:
        actions = Path(f"/sys/kernel/irq/{line}/actions").read_text(errors="replace").strip()
    except OSError:
        actions = ""
    return actions or f"irq_{line}"
