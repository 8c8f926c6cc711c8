"""Run the recorder's counters, and read what they found in each interval."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from kerntax import recorder

COUNTERS = [
    *("syscalls", "faults", "user_faults", "switches"),
    *("mm_switches", "irqs", "user_irqs", "tlb_flushes"),
]
_FIGURES = dict.fromkeys((*COUNTERS, "sleeps"), "int64") | {"inside": "float", "outside": "float"}
PID_IDLE, PID_HIDDEN = 0, -1


@dataclass(frozen=True, eq=False)
class Window:
    """What was counted during `window_ns` of an interval.

    `rows` has `COUNTERS` for each `pid`, `name` and `cgroup` id. It also has the `sleeps` of that
    process, and how many CPUs it kept busy `inside` the window and `outside` (NaN if unknown).
    Where the probes come and go, they were on for `attached_ns`, and added `probe_ns` to a syscall.
    """

    interval_ns: int
    window_ns: int
    dropped: int
    rows: pd.DataFrame
    attached_ns: int = 0
    probe_ns: float | None = None


class Counter:
    """The windows as they end. Afterwards, `ending` says if what was watched has gone."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdout
        self._process, self._lines = process, process.stdout
        self.ending: str | None = None
        if not self._lines.readline():
            self._check()

    def __iter__(self) -> Iterator[Window]:
        for line in self._lines:
            if not line.endswith("\n"):
                break
            found = json.loads(line)
            if "ended" in found:
                self.ending = found["ended"]
                continue
            rows = pd.DataFrame(found.pop("rows"), columns=["pid", "name", "cgroup", *_FIGURES])
            yield Window(rows=rows.astype(_FIGURES), **found)
        self._check()

    def _check(self) -> None:
        transcript = recorder.Transcript(lambda *_: None)
        for line in self._process.stderr or ():
            transcript.take(line)
        transcript.check(self._process.wait())


@contextmanager
def counting(arguments: Sequence[str]) -> Iterator[Counter]:
    """Load the counters, or raise why not.

    The recorder leaves when its output is closed. That needs no signal, so it also works after we
    have given up root, or were killed. In a session of its own, Ctrl-Z cannot stop it while its
    probes are attached.
    """
    with subprocess.Popen(
        [recorder.executable(), "--count", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        yield Counter(process)
