"""runs.jsonl and calibration.jsonl: what a line of each holds, and the tables made from them."""

from typing import Annotated

import msgspec
import pandas as pd
from msgspec import Meta

from kerntax.model.states import RECORDED_KINDS
from kerntax.recording.folder import LARGEST, Count, Integer, Positive, RecordingFolder
from kerntax.recording.format import PASSES, RUN_STREAMS, WHOLE_PASS
from kerntax.recording.manifest import FEWEST_OPS, Manifest

MAX_METERS = 256
"""How many energy domains, and how many counters, a recording may name."""

_Amount = Annotated[float, Meta(ge=0, lt=LARGEST)]
_MeterName = Annotated[str, Meta(min_length=1, max_length=256)]
_Meters = dict[_MeterName, _Amount | None]  # null where the recorder could not read one
_Symbol = Annotated[str, Meta(min_length=1, max_length=128, pattern=r"\A[!-~]+\Z")]


class _WorkTotal(msgspec.Struct):
    function: _Symbol | None
    count: Count
    time_ns: Count


class _LockTotal(_WorkTotal):
    lock: _Symbol | None
    type: _Symbol


class _Run(msgspec.Struct, kw_only=True, rename={"pass_name": "pass"}):
    mode: str
    pass_name: Annotated[str, Meta(pattern=rf"\A({'|'.join(PASSES)}|{WHOLE_PASS})\Z")]
    round: Integer
    start_ns: Count
    end_ns: Count
    cpu_ns: Count
    server_cpu_ns: Integer
    stolen_ns: Integer
    lost: dict[str, Annotated[int, Meta(ge=0, lt=2**48)]]
    output: str | None = None
    tick_log: str | None = None
    weight_unit: str | None = None
    rows: dict[str, tuple[Count, Count]]  # the first, and the one after the last
    wall_start_ns: Count | None = None
    slices: Count = 0
    switches: Count = 0
    ops: _Amount | None = None
    energy_uj: _Meters | None = None
    counters: _Meters | None = None
    system: dict[_MeterName, _Amount | None] | None = None  # those that did not rise are left out
    frequency_khz: Count = 0
    locks: list[_LockTotal] | None = None
    kworkers: list[_WorkTotal] | None = None

    def __post_init__(self) -> None:
        if self.end_ns <= self.start_ns:
            raise ValueError("`end_ns` is not after `start_ns`")
        if self.ops and self.ops < FEWEST_OPS:
            raise ValueError(f"`ops` is below {FEWEST_OPS}")
        for stream in RUN_STREAMS:
            if stream not in self.rows or self.rows[stream][0] > self.rows[stream][1]:
                raise ValueError(f"`rows` has no range for `{stream}`")
        self.wall_start_ns = self.wall_start_ns or 0  # a None would turn the column into floats


class _LoopTotals(msgspec.Struct):
    count: Integer
    time_ns: Integer
    probes: Integer


class _ThunkTrial(msgspec.Struct):
    form: str
    body: str
    in_cycles: bool
    share: Annotated[float, Meta(gt=-LARGEST, le=1)]
    samples: Count
    inside: Count
    first: Count
    second: Count


class _LoopTiming(msgspec.Struct, kw_only=True):
    mode: str
    round: Integer
    loop: str
    pages: Integer
    traced: bool
    each_ns: Annotated[float, Meta(gt=-LARGEST, lt=LARGEST)]
    iterations: Positive
    cpu_kind: str = ""
    group: str = ""  # none for the loops that price the probes
    reused: bool = False
    thunk: _ThunkTrial | None = None
    ledger: dict[str, _LoopTotals]  # by kind of state


def read_runs(folder: RecordingFolder, manifest: Manifest) -> pd.DataFrame:
    """A row for each finished run, indexed by its number.

    `energy_uj` and `counters` hold a dictionary, which is empty where nothing was read.
    `system`, `locks` and `kworkers` are as in the file, and None where the run has none.
    """
    lines = list(folder.lines("runs.jsonl", _Run))
    runs = pd.DataFrame(msgspec.to_builtins(lines[manifest.pairing.void_runs :]))
    if not len(runs):
        return runs.rename_axis("run")
    if not runs["mode"].isin([mode.name for mode in manifest.modes]).all():
        raise folder.damaged("runs.jsonl", "has a `mode` that the manifest does not list")
    if runs.duplicated(["mode", "pass", "round"]).any():
        raise folder.damaged("runs.jsonl", "has a run twice")
    for key in "energy_uj", "counters":
        runs[key] = runs[key].map(_amounts_read)
        names = set[str]().union(*runs[key])
        if len(names) > MAX_METERS or not all(name.isprintable() for name in names):
            raise folder.damaged(
                "runs.jsonl", f"needs up to {MAX_METERS} printable names in `{key}`"
            )
    runs = runs.rename(columns={"lost": "losses"})
    after_times = list(runs).index("losses")
    runs.insert(after_times, "lost", [sum(losses.values()) for losses in runs["losses"]])
    runs.insert(after_times, "time_ns", runs["end_ns"] - runs["start_ns"])
    ops = runs["ops"].astype(float)
    return runs.assign(
        ops=ops.fillna(manifest.ops) if manifest.ops else ops,
        wall_start_ns=runs["wall_start_ns"].astype("Int64").mask(runs["wall_start_ns"] == 0),
    ).rename_axis("run")


def _amounts_read(meters: _Meters | None) -> dict[str, float]:
    """They are whole numbers, unless the kernel scaled a counter that had to share the PMU."""
    amounts = (meters or {}).items()
    return {name: float(round(amount)) for name, amount in amounts if amount is not None}


def read_calibration(folder: RecordingFolder) -> pd.DataFrame:
    """A row for each timing of a loop. `KIND_count` and its like are the ledger's totals."""
    timings = msgspec.to_builtins(list(folder.lines("calibration.jsonl", _LoopTiming)))
    table = pd.DataFrame(timings, columns=list(_LoopTiming.__struct_fields__))
    ledgers = table.pop("ledger")
    totals = {
        f"{kind}_{total}": [one[kind][total] if kind in one else 0 for one in ledgers]
        for kind in RECORDED_KINDS
        for total in _LoopTotals.__struct_fields__
    }
    types = {"round": int, "pages": int, "traced": bool, "each_ns": float}
    return table.astype(types).join(pd.DataFrame(totals, dtype=float))
