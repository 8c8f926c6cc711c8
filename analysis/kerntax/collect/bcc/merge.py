"""Add the counted runs to a recording of bare runs, as its ledger pass."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kerntax.collect.bcc.states import Counts
from kerntax.model.errors import MeasurementError
from kerntax.recording.format import STREAMS

_COUNTS_ONLY = (
    "this was recorded with BCC, which counts events and does not time them. The bare times are "
    "measured; those of states and causes are not known. For those, use a kernel with BTF."
)
_MOST_IN_A_ROW = 2**32 - 1


def add_ledger_runs(output: Path, counted: Path, counts: Counts, states: pd.DataFrame) -> None:
    """The manifest changes first and the runs last, so no reader takes a time of 0 as measured."""
    manifest = json.loads((output / "manifest.json").read_text())
    manifest["warnings"]["counts-only"] = _COUNTS_ONLY
    manifest |= {"counts_only": True, "backend": "bcc"}
    draft = output / "manifest.json.new"
    draft.write_text(json.dumps(manifest, indent=2))
    draft.replace(output / "manifest.json")

    names = pd.Index(_read_lines(output / "names.jsonl"))
    words = pd.Index([*states["name"], *counts.threads["name"], "unknown"]).unique()
    new_names = words.difference(names)
    _append_lines(output / "names.jsonl", list(new_names))
    names = names.append(new_names)

    first = len(_read_lines(output / "runs.jsonl"))
    ticks = np.fromfile(counted / "ticks.bin", STREAMS["ticks"])
    runs = _read_lines(counted / "runs.jsonl")
    for number, run in enumerate(runs, start=first):
        rows = states[states["job_ns"].between(run["start_ns"], run["end_ns"])]
        if rows.empty:
            raise MeasurementError(
                "BCC counted nothing in a run, so only the bare runs are kept. "
                "Raise --max-threads, or record fewer --runs"
            )
        ledger, threads = _tables(rows, counts.threads, names, _size(output, "threads") + 1)
        span = {"start_ns": run["start_ns"], "end_ns": run["end_ns"]}
        run["rows"] |= {
            "ledger": _append_rows(output, "ledger", ledger.assign(**span)),
            "threads": _append_rows(output, "threads", threads.assign(**span)),
            "ticks": _append_rows(
                output, "ticks", pd.DataFrame(ticks[slice(*run["rows"]["ticks"])])
            ),
        }
        for key, suffix in ("output", "log"), ("tick_log", "ticks.log"):
            if run[key]:
                shutil.copyfile(counted / run[key], output / f"output/{number:04}.{suffix}")
                run[key] = f"output/{number:04}.{suffix}"
        run["pass"] = "ledger"
    # The counter cannot tell in which run it lost something, so every mode must carry the warning.
    for run in {run["mode"]: run for run in runs}.values():
        run["lost"] |= counts.lost
    _append_lines(output / "runs.jsonl", runs)


def _tables(
    rows: pd.DataFrame, known: pd.DataFrame, names: pd.Index, first_thread: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    threads = rows[["thread", "serving"]].drop_duplicates("thread").merge(known, how="left")
    threads = threads.fillna({"pid": 0, "tid": 0, "name": "unknown"})
    leaders = threads[threads["pid"] == threads["tid"]].groupby("pid")["name"].last()
    processes = threads["pid"].map(leaders).fillna(threads["name"])
    ledger = rows.assign(
        thread=first_thread + pd.Index(threads["thread"]).get_indexer(pd.Index(rows["thread"])),
        name=names.get_indexer(pd.Index(rows["name"])),
    )
    described = threads.assign(
        thread=first_thread + np.arange(len(threads)),
        own_tid=threads["tid"],
        name=names.get_indexer(pd.Index(threads["name"])),
        process=names.get_indexer(pd.Index(processes)),
        role=threads["serving"],
    )
    return _split_large(ledger), described


def _split_large(ledger: pd.DataFrame) -> pd.DataFrame:
    """A row's counts have 32 bits, which a long run can outgrow."""
    parts = []
    while len(ledger):
        part = ledger[["count", "pages"]].clip(upper=_MOST_IN_A_ROW)
        parts.append(ledger.assign(count=part["count"], pages=part["pages"]))
        rest = ledger[["count", "pages"]] - part
        ledger = ledger.assign(count=rest["count"], pages=rest["pages"])[rest.any(axis="columns")]
    return pd.concat(parts)


def _size(folder: Path, stream: str) -> int:
    return (folder / f"{stream}.bin").stat().st_size // STREAMS[stream].itemsize


def _append_rows(folder: Path, stream: str, table: pd.DataFrame) -> list[int]:
    rows, first = np.zeros(len(table), STREAMS[stream]), _size(folder, stream)
    for field in table.columns.intersection(list(rows.dtype.names or ())):
        rows[field] = table[field]
    with (folder / f"{stream}.bin").open("ab") as file:
        file.write(rows.tobytes())
    return [first, first + len(rows)]


def _read_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _append_lines(path: Path, values: list[Any]) -> None:
    with path.open("a") as file:
        file.write("".join(f"{json.dumps(value)}\n" for value in values))
