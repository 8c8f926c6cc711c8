"""The warning that the budget ended recordings before they were as precise as was asked."""

import math
from collections.abc import Iterator, Sequence

from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.recording.suite_journal import listed

_LONGEST_ADVICE_S = 24 * 3600


def shortfall(modes: Sequence[RecordedMode]) -> Iterator[Notice]:
    """One for all the recordings, as a suite has one budget."""
    stopped = {
        part.recording.path: (mode.workload, part.manifest.stopping)
        for mode in modes
        for part in mode.parts
        if part.manifest.stopping
    }
    # A later recording of the same sides in the same boot goes on where the earlier ended.
    last = {
        (mode.workload, mode.name, part.boot): part.recording.path
        for mode in modes
        for part in sorted(mode.parts, key=lambda part: part.manifest.created)
    }
    short = [stopped[path] for path in dict.fromkeys(last.values()) if path in stopped]
    short = [(workload, one) for workload, one in short if one.lacking_ns]
    if not short:
        return
    spent_ns = sum(one.spent_ns for _, one in stopped.values())
    needed_s = (spent_ns + sum(one.lacking_ns for _, one in short)) / 1e9
    names = list(dict.fromkeys(workload for workload, _ in short))
    subject = listed(names) if len({mode.workload for mode in modes}) > 1 else "the recording"
    remedy = f"That would take about --budget {_as_budget(needed_s)}"
    if needed_s > _LONGEST_ADVICE_S:
        remedy = "That would take over a day: ask for less with --precision"
    message = f"The budget ended {subject} before the interval was as narrow as wanted. {remedy}."
    yield Notice("budget-spent", message)


def _as_budget(seconds: float) -> str:
    return f"{math.ceil(seconds / 60)}min" if seconds > 180 else f"{10 * math.ceil(seconds / 10)}s"
