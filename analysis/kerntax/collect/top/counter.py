"""Run the recorder's counters, and read what they found in each interval."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pandas as pd

from kerntax.collect import recorder
from kerntax.explain.top.window import COUNTERS, Window

_FIGURES = dict.fromkeys((*COUNTERS, "sleeps"), "int64") | {"inside": "float", "outside": "float"}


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
            unseen = {"tlb_flushes": "float"} if rows["tlb_flushes"].isna().any() else {}
            yield Window(rows=rows.astype(_FIGURES | unseen), **found)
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
