"""The sum of a selection, and the words that compare it with a table's figure."""

import math
from collections.abc import Iterable, Sequence

from kerntax.explain.pair import Comparison
from kerntax.model.units import count, duration, plus_minus
from kerntax.stacks.profile import Part, Profile
from kerntax.statistics.intervals import Interval

_ALIKE = 0.05  # of a figure without an interval


def weight_of(profile: Profile, parts: Iterable[Part]) -> float:
    return math.fsum(weight for part in parts for weight in profile.parts.get(part, {}).values())


def change_of(profiles: Sequence[Profile], parts: Sequence[Part]) -> float:
    return weight_of(profiles[-1], parts) - weight_of(profiles[0], parts)


def beside(
    source: str, figure_ns: float, interval: Interval | None, sampled_ns: float, *, signed: bool
) -> str:
    """Such as `The ledger has +30.2 ms +/- 6.13 ms, and these samples +25.1 ms.`"""
    figure = duration(figure_ns, signed=signed) + f" +/- {plus_minus(interval)}" * bool(interval)
    low, high = interval or sorted((figure_ns * (1 - _ALIKE), figure_ns * (1 + _ALIKE)))
    text = f"{source} {figure}, and these samples {duration(sampled_ns, signed=signed)}."
    if low <= sampled_ns <= high:
        return text
    return f"{text} The two differ by {duration(abs(sampled_ns - figure_ns))}."


def other_stretch(comparison: Comparison, stretch: str) -> str:
    """Where a comparison's figures are not for a whole run, as a graph is."""
    if comparison.baseline_ops is not None:
        ops = count(comparison.baseline_ops)
        return f"The table is for {ops} operations, and the graph for all that a run did."
    return "The table is for a run's ticks, and the graph for all of it." * (stretch == "ticks")


def sentences(*texts: str) -> str:
    return " ".join(filter(None, texts))
