"""The one cause to name for a comparison, if the evidence allows any."""

from collections.abc import Sequence

from kerntax.explain.causes.results import Cause
from kerntax.explain.pair import Comparison

_LEAST_PART = 0.1  # of the change in time: a smaller cause explains nothing, however sure it is
_LEAST_PART_OF_A_WAIT = 0.25
_MOST_OUTSIDE = 0.25


def leading_cause(comparison: Comparison) -> Cause | None:
    """The largest cause, if both it and the change in time stand out of the noise.

    Where CPU time makes up less than half of the change, only a wait can lead. Otherwise none
    can, since it is mostly threads that wait for each other's extra CPU time.
    """
    effect, found = comparison.effect, comparison.attribution
    if not effect.changed or not effect.delta_ns:
        return None
    outside = found.outside_ticks if found.stretch == "run" else None
    if outside and abs(outside.delta_ns / effect.delta_ns) > _MOST_OUTSIDE:
        return None  # the causes may be the set-up's
    if found.cpu_delta_ns is not None and found.cpu_delta_ns / effect.delta_ns < 0.5:
        cause = _largest(found.waits, effect.delta_ns, _LEAST_PART_OF_A_WAIT)
    else:
        cause = _largest(found.causes, effect.delta_ns, _LEAST_PART)
    return cause if cause and abs(cause.delta_ns) >= abs(found.unexplained_ns or 0) else None


def _largest(causes: Sequence[Cause], change_ns: float, least: float) -> Cause | None:
    """A smaller cause never stands in for a larger one that is unsure."""
    cause = max(causes, key=lambda one: one.delta_ns / change_ns, default=None)
    sure = cause and cause.clear and cause.delta_ns / change_ns >= least
    return cause if sure else None
