"""The runs of one workload in one mode, gathered from any number of recordings."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.machine.mitigations.changes import Conditions
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording.format import WHOLE_PASS
from kerntax.recording.naming import ModePart, find_parts, name_parts
from kerntax.recording.printed import Printed, read_printed
from kerntax.recording.reader import Recording
from kerntax.recording.seccomp import with_seccomp

_THREADS_PER_PART = 2**32
_SAME_IN_A_POOL = "tick", "cpus", "server_cpus", "background", "background_cpus"
_LOSSES = {
    "events": "events that did not fit in a ring buffer (raise --buffer)",
    "spans": "spans of time that did not fit in a ring buffer (raise --buffer)",
    "records": "samples, ticks or threads that did not fit in a buffer (raise --buffer)",
    "threads": "threads that were never traced (raise --max-threads)",
    "nested_events": "interrupts that came faster than the probes could book them",
    "counts": "events that did not fit in the BCC counter's table (record fewer --runs)",
    "names": "names of other tasks",
    "switches": "context switches that the kernel did not report, and what followed them",
    "recursion_misses": "events that interrupted their own probe",
    "totals": "waits for locks, or work items, that did not fit in their tables",
    "ticks": "ticks that the markers wrote too fast, or never finished",
    "mappings": "reports of mapped files, so some frames have no name (raise --buffer)",
}


@dataclass(frozen=True, eq=False)
class RecordedMode:
    """One side of a comparison. Its tables are a `Recording`'s, with runs numbered across parts."""

    workload: str
    name: str
    parts: tuple[ModePart, ...]
    ignores_results: bool = False

    @property
    def first(self) -> Recording:
        """The first recording, for what all parts have in common."""
        return self.parts[0].recording

    @property
    def command_label(self) -> str | None:
        """The label of its `--command`, if it has one."""
        side = self.parts[0].entry.side
        return side.label if side else None

    @property
    def counts_only(self) -> bool:
        """Whether any part's ledger lacks times, which leaves the whole without."""
        return any(part.manifest.counts_only for part in self.parts)

    def observes(self, what: Literal["tlb_flushes", "mm_switch_time"]) -> bool:
        """False if the architecture has no way to, so that the figure is unknown and not zero."""
        return all(what not in part.manifest.unobserved for part in self.parts)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The recordings' runs, with their `part`, their `own_run` in it, `boot` and `pair`.

        Runs of two modes that share a `pair` were in the same round. Where runs report their own
        operations, one that reported none did an unknown amount of work, and is left out.
        `printed` is a run's place in the mode's `printed`, if it has that.
        """
        runs = self._all_runs
        if printed := self.printed:
            fixed = printed.fixed_duration
            runs = runs.assign(ops=printed.ops, fixed_duration=fixed, printed=runs.index)
        counted = runs["ops"] > 0
        if counted.all() or not counted.any() or not self.reports_ops:
            return runs
        return runs[counted].reset_index(drop=True).rename_axis("run")

    @property
    def reports_ops(self) -> bool:
        """Whether each run was to say how much it did, as one that lasts a fixed time must."""
        return bool(self.printed) or any(part.manifest.ops_pattern for part in self.parts)

    @property
    def printed(self) -> Printed | None:
        """The workload's own results, if it is a benchmark tool and no option counts its work."""
        found = None if self.ignores_results else self.results
        return None if found is None or found.incidental else found

    @cached_property
    def results(self) -> Printed | None:
        """Whatever results it printed, even if they are not what it is timed by."""
        return read_printed(f"{self.workload} in {self.name}", self.parts, self._all_runs)

    @cached_property
    def _all_runs(self) -> pd.DataFrame:
        tables = []
        for number, part in enumerate(self.parts):
            runs, manifest = part.recording.runs, part.manifest
            runs = runs[runs["mode"] == part.entry.name].reset_index(names="own_run")
            if manifest.turns and manifest.turns.pairing == "slices":
                # The guest's clocks stood still in the others' slices, and fell behind the host's.
                runs["wall_start_ns"] = runs["wall_start_ns"].mask(runs["round"].notna())
            tables.append(
                runs.assign(
                    part=number,
                    boot=part.boot,
                    turn=part.turn,
                    pair=part.pairs(runs["round"]),
                    stopped_when_sure=manifest.stopping is not None,
                    fixed_duration=manifest.attached or bool(manifest.ops_pattern),
                )
            )
        return pd.concat(tables, ignore_index=True).rename_axis("run")

    def ticks_to_skip(self, asked: int) -> int:
        """How many ticks of each run are warm-up: what the user asked for, or else its suite."""
        member = self.parts[0].member
        return asked or (member.workload.skip_ticks if member else 0)

    def runs_of(self, pass_name: str) -> pd.DataFrame:
        """The runs of one pass."""
        return self.runs.iloc[np.flatnonzero(self._passes == pass_name)]

    def whole_bare_runs(self) -> pd.DataFrame:
        """Those that had the machine to themselves from start to end, as energy needs."""
        runs = self.runs
        return runs[runs["pass"].isin(("bare", WHOLE_PASS)) & (runs["slices"] == 0)]

    @cached_property
    def _passes(self) -> NDArray[np.str_]:
        return np.asarray(self.runs["pass"], str)

    @property
    def run_numbers(self) -> "pd.Series[int]":
        """Each run as users count them: from 0 within its pass."""
        return self.runs.groupby("pass").cumcount()

    def ledger(self, runs: Sequence[int] | None = None) -> pd.DataFrame:
        """`Recording.ledger`, with seccomp apart. Read long recordings a few `runs` at a time."""
        chosen = self.runs_of("ledger") if runs is None else self.runs.loc[sorted(runs)]
        return with_seccomp(self._gather(Recording.ledger, chosen))

    def threads(self) -> pd.DataFrame:
        """See `Recording.threads`."""
        return self._threads.copy()

    @cached_property
    def _threads(self) -> pd.DataFrame:
        return self._gather(Recording.threads, self.runs_of("ledger"))

    def ticks(self, pass_name: str) -> pd.DataFrame:
        """See `Recording.ticks`."""
        return self._gather(Recording.ticks, self.runs_of(pass_name))

    def samples(self, pass_name: str) -> pd.DataFrame:
        """See `Recording.samples`. `stack` indexes the stacks of the run's own part."""
        return self._gather(Recording.samples, self.runs_of(pass_name))

    def calibration(self) -> pd.DataFrame:
        """See `Recording.calibration`, with `boot` and `pair` as in `runs`."""
        tables = []
        for part in self.parts:
            table = part.recording.calibration()
            table = table[table["mode"] == part.entry.setting]
            tables.append(table.assign(boot=part.boot, pair=part.pairs(table["round"])))
        return pd.concat(tables, ignore_index=True)

    def conditions(self) -> Conditions:
        """What the guards need to know."""
        manifest, entry = self.first.manifest, self.parts[0].entry
        command = (
            *self.parts[0].arguments,
            *(("--server", manifest.server) if manifest.server else ()),
        )
        command += ("<", manifest.input) if manifest.input else ()
        return Conditions(
            mode=self.name,
            machines=[part.recording.machine for part in self.parts],
            task_status=entry.task_status,
            command=command,
            cpus=manifest.cpus,
            setting=entry.setting,
            command_label=self.command_label,
            command_text=entry.side.text if entry.side else "",
            digest=next((part.digest for part in self.parts if part.digest), None),
            threads=[part.threads for part in self.parts],
            guests=any(part.manifest.guests for part in self.parts),
        )

    def calibration_conditions(self) -> Conditions:
        """Those of its calibration loops, which have the mode but nothing of the workload's."""
        return replace(self.conditions(), threads=(), guests=False)

    def notices(self) -> tuple[Notice, ...]:
        """The warnings about how the mode was recorded."""
        recorded = (notice for part in self.parts for notice in part.manifest.warnings)
        kept = (notice for notice in recorded if notice.code != "lost-events")  # ours says more
        return tuple(dict.fromkeys((*self._gaps(), *kept)))

    def _gaps(self) -> Iterator[Notice]:
        for recording in (part.recording for part in self.parts if not part.manifest.complete):
            yield Notice(
                "incomplete",
                f"{recording.path} was not recorded to its end. Its "
                f"{len(recording.runs):,} finished runs are used.",
            )
        if losses := sum(map(Counter, self.runs["losses"]), Counter[str]()):
            lost = "; ".join(f"{n:,} {_LOSSES.get(cause, cause)}" for cause, n in losses.items())
            message = f"{self.name} lost {lost}. Its counts and times are lower bounds."
            yield Notice("lost-events", message)
        runs = self._all_runs
        if self.printed:
            yield from self.printed.notices
        elif self.reports_ops and (missing := int((~(runs["ops"] > 0)).sum())):
            fate = ", and are left out" if len(self.runs) < len(runs) else ""
            yield Notice(
                "no-ops",
                f"{missing:,} of the {len(runs):,} runs of {self.workload} in {self.name} reported "
                f"no operations{fate}. Check --ops-pattern against the recording's output folder.",
            )

    def _gather(
        self, read: Callable[[Recording, list[int]], pd.DataFrame], runs: pd.DataFrame
    ) -> pd.DataFrame:
        tables = []
        for number, part in enumerate(self.parts):
            own = runs[runs["part"] == number]
            table = read(part.recording, own["own_run"].tolist())
            table["run"] = own.index.to_numpy()[np.searchsorted(own["own_run"], table["run"])]
            if "thread" in table:
                table["thread"] += np.where(table["thread"] > 0, number * _THREADS_PER_PART, 0)
            tables.append(table)
        if len(tables) == 1:
            return tables[0]
        for column in tables[0].select_dtypes("category"):
            words = pd.Index([word for t in tables for word in t[column].cat.categories]).unique()
            for table in tables:
                table[column] = table[column].cat.set_categories(words)
        return pd.concat(tables, ignore_index=True)


def load_modes(sources: Sequence[tuple[str | None, Path]]) -> list[RecordedMode]:
    """Open folders, each with a label or None, and group their runs. The first is the baseline."""
    groups: dict[tuple[str, str], list[ModePart]] = {}
    parts = find_parts(sources)
    for part, key in zip(parts, name_parts(parts), strict=True):
        groups.setdefault(key, []).append(part)
    modes = [RecordedMode(*key, tuple(group)) for key, group in groups.items()]
    for mode in modes:
        _check_pool(mode)
    return modes


def timed_alike(modes: Sequence[RecordedMode]) -> list[RecordedMode]:
    """Where a script's benchmarks are the lesser part of it in one mode, time whole runs in all."""
    whole = {mode.workload for mode in modes if mode.results and mode.results.incidental}
    return [
        replace(mode, ignores_results=True)
        if mode.workload in whole and mode.printed and mode.printed.script
        else mode
        for mode in modes
    ]


def _check_pool(mode: RecordedMode) -> None:
    def refuse_unlike(paths: dict[object, Path], reason: str) -> None:
        if len(paths) > 1:
            one, another, *_ = paths.values()
            raise InputError(
                f"{one} and {another} would pool as {mode.name}, but {reason}. "
                "Give them different labels"
            )

    refuse_unlike(
        {part.digest: part.recording.path for part in mode.parts if part.digest},
        f"their suites define {mode.workload} differently: by the file, --set or --quick",
    )
    for turn in {part.turn for part in mode.parts} - {""}:
        together = (part.recording.path for part in mode.parts if part.turn == turn)
        refuse_unlike({path: path for path in together}, "took turns as two sides")
    for option in _SAME_IN_A_POOL:
        refuse_unlike(
            {getattr(part.manifest, option): part.recording.path for part in mode.parts},
            f"were recorded with different --{option.replace('_', '-')}",
        )
