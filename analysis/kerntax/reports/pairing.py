"""The sentences that say how the sides were paired, and why."""

from collections.abc import Iterator

from kerntax.explain.comparison import ComparedStudy
from kerntax.recording.suite_journal import listed
from kerntax.reports.blocks import Block, Note

_WORDS = {"slices": "time slices", "rounds": "whole rounds"}


def pairing_notes(compared: ComparedStudy) -> Iterator[Block]:
    """One for each reason. It names its workloads unless it holds for all."""
    workloads: dict[tuple[str, str | None], dict[str, None]] = {}
    for one in compared.comparisons:
        if one.pairing:
            workloads.setdefault((one.pairing, one.pairing_reason), {})[one.effect.workload] = None
    everything = {one.effect.workload for one in compared.comparisons}
    for (method, reason), names in workloads.items():
        subject = "Paired" if set(names) == everything else f"{listed(list(names))}: paired"
        yield Note(f"{subject} by {_WORDS[method]}{f', because {reason}' if reason else ''}.")
