"""runs.jsonl and calibration.jsonl, as tables."""

import numpy as np
import pandas as pd

from kerntax.model.states import RECORDED_KINDS
from kerntax.recording.folder import Fields, RecordingFolder
from kerntax.recording.format import PASSES, RUN_STREAMS
from kerntax.recording.manifest import FEWEST_OPS, Manifest

_TIMES = ("start_ns", "end_ns", "cpu_ns", "server_cpu_ns", "stolen_ns")
_FIGURES = ("round", *_TIMES)
_TOTALS = ("count", "time_ns", "probes")
_READINGS = ("energy_uj", "counters")

MAX_READINGS = 256
"""How many energy domains, and how many counters, a recording may name."""
MAX_NAME_LENGTH = 256

LOSSES = {
    "events": "events that did not fit in a ring buffer (raise --buffer)",
    "spans": "spans of time that did not fit in a ring buffer (raise --buffer)",
    "records": "samples, ticks or threads that did not fit in a buffer (raise --buffer)",
    "threads": "threads that were never traced (raise --max-threads)",
    "nested_events": "interrupts that came faster than the probes could book them",
    "counts": "events that did not fit in the BCC counter's table (record fewer --runs)",
    "names": "names of other tasks",
    "switches": "context switches that the kernel did not report, and what followed them",
    "recursion_misses": "events that interrupted their own probe",
    "ticks": "ticks that the markers wrote too fast, or never finished",
    "mappings": "reports of mapped files, so some frames have no name",
}


def read_runs(folder: RecordingFolder, manifest: Manifest) -> pd.DataFrame:
    """A row for each finished run, indexed by its number.

    `energy_uj` and `counters` hold a dictionary, which is empty where nothing was read.
    """
    modes = {mode.name for mode in manifest.modes}
    runs = pd.DataFrame([_run(fields, modes) for fields in folder.records("runs.jsonl")])
    if not len(runs):
        return runs.rename_axis("run")
    if runs.duplicated(["mode", "pass", "round"]).any():
        raise folder.damaged("runs.jsonl", "has a run twice")
    for key in _READINGS:
        if len(set().union(*runs[key])) > MAX_READINGS:
            raise folder.damaged("runs.jsonl", f"has more than {MAX_READINGS} names in {key!r}")
    ops = runs["ops"].astype(float)
    return runs.assign(
        ops=ops.fillna(manifest.ops) if manifest.ops else ops,
        wall_start_ns=runs["wall_start_ns"].astype("Int64").mask(runs["wall_start_ns"] == 0),
    ).rename_axis("run")


def _run(fields: Fields, modes: set[str]) -> dict[str, object]:
    figures = {key: fields.need(key, int) for key in _FIGURES}
    losses = fields.mapping("lost", int)
    mode, name = fields.need("mode", str), fields.need("pass", str)
    ranges = {stream: fields.inner("rows").list_of(stream, int) for stream in RUN_STREAMS}
    ops, wall_start_ns = fields.maybe("ops", float), fields.maybe("wall_start_ns", int) or 0
    checks = {
        "mode": mode in modes,
        "pass": name in PASSES,
        "ops": not ops or ops >= FEWEST_OPS,
        "wall_start_ns": wall_start_ns >= 0,
        "end_ns": 0 <= figures["start_ns"] < figures["end_ns"],
        "cpu_ns": figures["cpu_ns"] >= 0,
        "lost": all(0 <= amount < 2**48 for amount in losses.values()),
        "rows": all(len(ends) == 2 and 0 <= ends[0] <= ends[1] for ends in ranges.values()),
    }
    for key, usable in checks.items():
        if not usable:
            raise fields.wrong(key)
    return {
        "mode": mode,
        "pass": name,
        **figures,
        "time_ns": figures["end_ns"] - figures["start_ns"],
        "lost": sum(losses.values()),
        "losses": losses,
        "output": fields.maybe("output", str),
        "tick_log": fields.maybe("tick_log", str),
        "weight_unit": fields.maybe("weight_unit", str),
        "rows": ranges,
        "wall_start_ns": wall_start_ns,
        "ops": ops,
        **{key: _readings(fields, key) for key in _READINGS},
    }


def _readings(fields: Fields, key: str) -> dict[str, float]:
    """Amounts by name. One that the recorder could not read is null, and is left out."""
    if fields.maybe(key, dict) is None:
        return {}
    amounts = fields.inner(key).value
    for name, amount in amounts.items():
        named = name.isprintable() and 0 < len(name) <= MAX_NAME_LENGTH
        if not named or not (
            amount is None or (type(amount) in (int, float) and 0 <= amount < 2**62)
        ):
            raise fields.wrong(key)
    # Both are whole numbers, unless the kernel scaled a counter that had to share the PMU.
    return {name: float(round(amount)) for name, amount in amounts.items() if amount is not None}


def read_calibration(folder: RecordingFolder) -> pd.DataFrame:
    """A row for each timing of a loop. `KIND_count` and its like are the ledger's totals."""
    columns = ["mode", "round", "loop", "pages", "traced", "each_ns", "iterations", "cpu_kind"]
    totals = [f"{kind}_{total}" for kind in RECORDED_KINDS for total in _TOTALS]
    rows = [_timing(fields) for fields in folder.records("calibration.jsonl")]
    types = {"round": int, "pages": int, "traced": bool, "each_ns": float}
    table = pd.DataFrame(rows, columns=columns).astype(types)
    amounts = np.array([[row.get(total, 0) for total in totals] for row in rows], float)
    return table.join(pd.DataFrame(amounts.reshape(-1, len(totals)), columns=totals))


def _timing(fields: Fields) -> dict[str, object]:
    if fields.need("iterations", int) <= 0:
        raise fields.wrong("iterations")
    ledger = fields.inner("ledger")
    return {
        **{key: fields.need(key, str) for key in ("mode", "loop")},
        **{key: fields.need(key, int) for key in ("round", "pages", "iterations")},
        "traced": fields.need("traced", bool),
        "each_ns": fields.need("each_ns", float),
        "cpu_kind": fields.maybe("cpu_kind", str) or "",
        **{
            f"{kind}_{total}": ledger.inner(kind).need(total, int)
            for kind in ledger.value
            for total in _TOTALS
        },
    }
