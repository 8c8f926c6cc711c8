"""The warning that the budget ended recordings before they were as precise as was asked."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.recording.suite_journal import listed

_LONGEST_ADVICE_S = 24 * 3600


def shortfall(modes: Sequence[RecordedMode]) -> Iterator[Notice]:
    """One for all the recordings, as a suite has one budget."""
    needed_ns: dict[Path, int] = {}
    short = []
    for mode in modes:
        for number, part in enumerate(mode.parts):
            if stopping := part.manifest.stopping:
                needed_ns[part.recording.path] = stopping.spent_ns + stopping.lacking_ns
                # The bare runs of other recordings in the pool make up for what this one lacks.
                if stopping.lacking_rounds > (mode.runs_of("bare")["part"] != number).sum():
                    short.append(mode.workload)
    if not short:
        return
    several = len({mode.workload for mode in modes}) > 1
    subject = listed(list(dict.fromkeys(short))) if several else "the recording"
    needed_s = sum(needed_ns.values()) / 1e9
    remedy = f"That would take about --budget {_as_budget(needed_s)}"
    if needed_s > _LONGEST_ADVICE_S:
        remedy = "That would take over a day: ask for less with --precision"
    message = f"The budget ended {subject} before the interval was as narrow as wanted. {remedy}."
    yield Notice("budget-spent", message)


def _as_budget(seconds: float) -> str:
    return f"{math.ceil(seconds / 60)}min" if seconds > 180 else f"{10 * math.ceil(seconds / 10)}s"
