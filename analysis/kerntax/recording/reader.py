"""One recording: the runs of one command, in one boot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from kerntax.machine import Machine, read_machine
from kerntax.model.errors import InputError
from kerntax.model.states import RECORDED_KINDS
from kerntax.recording import format as layout
from kerntax.recording.checksums import check_streams
from kerntax.recording.folder import LARGEST, MAX_LOG_BYTES, RecordingFolder
from kerntax.recording.manifest import Manifest, read_manifest
from kerntax.recording.runs import read_calibration, read_runs
from kerntax.recording.vm_exits import with_exits

Runs = Iterable[int] | None

_ROWS_IN_CACHE = 4096


@dataclass(frozen=True, eq=False)
class Recording:
    """Each table has a `run` column, which indexes `runs`. By default it covers all runs."""

    path: Path
    manifest: Manifest
    machine: Machine
    runs: pd.DataFrame

    def ledger(self, runs: Runs = None) -> pd.DataFrame:
        """Totals of one state of one thread between `start_ns` and `end_ns`, as recorded.

        A row's counts belong to its start, and its time is spread over its length. A server's rows
        are cut to the run of its client, and an attached recording's to their window.
        """
        rows = self._table("ledger", runs, names=("name", "other"), kind=RECORDED_KINDS)
        rows = _with_flags(rows, "flags", layout.LEDGER_FLAGS)
        if (rows["time_ns"] > rows["end_ns"] - rows["start_ns"]).any():
            raise self._folder.damaged("ledger.bin", "has a row with more time than it spans")
        rows = with_exits(rows)
        threads = self.threads(rows["run"].unique())
        serving = rows["thread"].isin(threads.loc[threads["role"] == "server", "thread"])
        rows["role"] = pd.Categorical.from_codes(
            np.asarray(serving, np.int8), pd.Index(layout.ROLES)
        )
        cut = serving.to_numpy() | self.manifest.attached
        return _cut_to_runs(rows, cut, self.runs) if cut.any() else rows

    def threads(self, runs: Runs = None) -> pd.DataFrame:
        """Each thread of the ledger passes: its ids, names and lifetime."""
        rows = self._table("threads", runs, names=("name", "process", "cgroup"), role=layout.ROLES)
        return _with_flags(rows, "speculation", layout.SPECULATION_FLAGS)

    def ticks(self, runs: Runs = None) -> pd.DataFrame:
        """Ticks from markers and probes, numbered from 0 in each run by their start."""
        rows = self._table("ticks", runs)
        rows = rows[self._within_run(rows, "start_ns") & self._within_run(rows, "end_ns")]
        rows = rows.sort_values(["run", "start_ns"], kind="stable", ignore_index=True)
        return rows.assign(
            tick=rows.groupby("run").cumcount(), time_ns=rows["end_ns"] - rows["start_ns"]
        )

    def samples(self, runs: Runs = None) -> pd.DataFrame:
        """Each sampled stack. `stack` indexes `stacks()`, and the run names the weight's unit."""
        rows = self._table("samples", runs, names=("name",), kind=RECORDED_KINDS, role=layout.ROLES)
        if not rows["stack"].between(1, len(self._folder.rows("stacks")) - 1).all():
            raise self._folder.damaged("samples.bin", "refers to a stack that is not there")
        rows = _with_flags(rows, "flags", layout.SAMPLE_FLAGS)
        return rows[self._within_run(rows, "time_ns")].reset_index(drop=True)

    def stacks(self) -> pd.DataFrame:
        """The tree of frames. Row 0 is its root, and every other row comes after its `parent`."""
        rows = self._folder.rows("stacks")
        # A recorder that died may have written stacks whose names it had not yet.
        named = (rows["name"] < len(self._names)) & (rows["module"] < len(self._names))
        if not self.manifest.complete and not named.all():
            rows = rows[: np.argmin(named)]
        table = self._decode("stacks", rows, ("name", "module"), {"kind": layout.FRAME_KINDS})
        if (table["parent"].iloc[1:] >= table.index[1:]).any():
            raise self._folder.damaged("stacks.bin", "has a frame above its own parent")
        return table

    def calibration(self) -> pd.DataFrame:
        """Each timing of a calibration loop; empty if there was no calibration."""
        return self._calibration

    def output(self, run: int, limit: int = MAX_LOG_BYTES) -> bytes:
        """What the workload printed in a run. More than `limit` bytes of it is an error."""
        name = self.runs.at[run, "output"]
        return self._folder.log(name, limit) if isinstance(name, str) else b""

    def tick_log(self, run: int) -> bytes:
        """What `--tick log` is to read: the file's copy, or else the workload's output."""
        name = self.runs.at[run, "tick_log"]
        return self._folder.log(name) if isinstance(name, str) else self.output(run)

    @cached_property
    def _folder(self) -> RecordingFolder:
        return RecordingFolder(self.path)

    @cached_property
    def _calibration(self) -> pd.DataFrame:
        return read_calibration(self._folder)

    @cached_property
    def _names(self) -> "pd.Series[str]":
        return pd.Series(list(self._folder.lines("names.jsonl", str)), dtype=str)

    def _table(
        self, stream: str, runs: Runs, names: Sequence[str] = (), **choices: Sequence[str]
    ) -> pd.DataFrame:
        chosen = self.runs if runs is None else self.runs.loc[sorted(runs)]
        ranges = [rows[stream] for rows in chosen["rows"]]
        stored = self._folder.rows(stream)
        whole = np.asarray(stored).view(f"V{stored.itemsize}")  # fields would be copied one by one
        rows = np.concatenate([whole[:0], *(whole[first:end] for first, end in ranges)])
        table = self._decode(stream, rows.view(stored.dtype), names, choices)
        table.insert(0, "run", np.repeat(chosen.index, [end - first for first, end in ranges]))
        times = [table[name].to_numpy() for name in table.filter(regex="_ns$|^weight$")]
        if any(one.min(initial=0) < 0 or one.max(initial=0) > LARGEST for one in times) or (
            "end_ns" in table and (table["end_ns"] < table["start_ns"]).any()
        ):
            raise self._folder.damaged(f"{stream}.bin", "has a time that cannot be")
        return table

    def _decode(
        self,
        stream: str,
        rows: np.ndarray,
        names: Sequence[str],
        choices: Mapping[str, Sequence[str]],
    ) -> pd.DataFrame:
        columns = {}
        for column, values in _columns(rows).items():
            if column not in names and column not in choices:
                columns[column] = pd.Series(values, copy=False)
                continue
            words = self._names if column in names else pd.Series(choices[column], dtype=str)
            if len(values) and values.max() >= len(words):
                raise self._folder.damaged(f"{stream}.bin", f"has an unknown {column}")
            codes, distinct = pd.factorize(words)
            columns[column] = pd.Series(pd.Categorical.from_codes(codes, distinct).take(values))
        return pd.DataFrame(columns, copy=False)

    def _within_run(self, rows: pd.DataFrame, column: str) -> "pd.Series[bool]":
        window = self.runs[["start_ns", "end_ns"]].to_numpy()[rows["run"].to_numpy()]
        return (rows[column] >= window[:, 0]) & (rows[column] <= window[:, 1])


def open_recording(path: Path | str) -> Recording:
    """Read a recording's manifest and runs. Its streams are read when they are asked for."""
    path = Path(path)
    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. A recording is the folder that -o named")
    folder = RecordingFolder(path.resolve() if path.is_symlink() else path)
    manifest = read_manifest(folder)
    runs = read_runs(folder, manifest)
    for stream in layout.RUN_STREAMS if len(runs) else ():
        ranges = np.array([rows[stream] for rows in runs["rows"]])
        if ranges.max() > len(folder.rows(stream)):
            raise folder.damaged(f"{stream}.bin", "is cut short")
        # The two passes of one window share its ticks.
        ranges = np.unique(ranges, axis=0) if stream == "ticks" else ranges
        ranges = ranges[ranges[:, 0] < ranges[:, 1]]
        if (ranges[1:, 0] < ranges[:-1, 1]).any():
            raise folder.damaged("runs.jsonl", f"gives rows of {stream}.bin to two runs")
    logs = runs.reindex(columns=["output", "tick_log"])
    if manifest.tick_type == "log" and logs.isna().all(axis="columns").any():
        raise folder.damaged("runs.jsonl", "has a run without the log of its ticks")
    manifest = replace(manifest, warnings=(*check_streams(folder), *manifest.warnings))
    return Recording(folder.root, manifest, read_machine(folder.root / "machine"), runs)


def _columns(rows: np.ndarray) -> dict[str, np.ndarray]:
    """Each field as 64-bit integers. Rows are taken in blocks, so memory is read only once."""
    columns = {name: np.empty(len(rows), np.int64) for name in rows.dtype.names or ()}
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        block = slice(start, start + _ROWS_IN_CACHE)
        for name, values in columns.items():
            values[block] = rows[block][name]
    return columns


def _with_flags(rows: pd.DataFrame, column: str, flags: Mapping[str, int]) -> pd.DataFrame:
    bits = rows.pop(column)
    return rows.assign(**{name: (bits & bit) > 0 for name, bit in flags.items()})


def _cut_to_runs(rows: pd.DataFrame, cut: np.ndarray, runs: pd.DataFrame) -> pd.DataFrame:
    """Drop the parts of the rows marked `cut` that lie outside their run."""
    window = runs[["start_ns", "end_ns"]].to_numpy()[rows["run"].to_numpy()]
    start, end = rows["start_ns"].to_numpy(), rows["end_ns"].to_numpy()
    new_start = np.where(cut, np.maximum(start, window[:, 0]), start)
    new_end = np.where(cut, np.minimum(end, window[:, 1]), end)
    share = np.where(end > start, (new_end - new_start) / np.maximum(end - start, 1), 1)
    counted = new_start == start
    rows = rows.assign(
        start_ns=new_start,
        end_ns=new_end,
        time_ns=(rows["time_ns"] * share).round().astype(np.int64),
        **{name: rows[name] * counted for name in ("count", "probes", "pages", "to_entry_ns")},
    )
    return rows[new_start <= new_end].reset_index(drop=True)
