"""The causes of a difference, laid end to end."""

import math
from dataclasses import dataclass
from typing import Literal

from kerntax.explain.causes.results import Cause, Interval
from kerntax.explain.comparison import Comparison

CAUSES_SHOWN = 8
_WAITS_SHOWN = 5


@dataclass(frozen=True)
class Row:
    """A bar from `start_ns`. The `rest` stands for all causes that are too small to list."""

    part: Literal["cause", "rest", "unexplained", "total"]
    start_ns: float
    delta_ns: float
    delta_ns_ci: Interval | None
    share: float | None
    server_ns: float | None = None
    cause: Cause | None = None

    @property
    def client_ns(self) -> float | None:
        return None if self.server_ns is None else self.delta_ns - self.server_ns

    @property
    def clear(self) -> bool:
        """Whether it is known to differ from nothing."""
        if self.cause:
            return self.cause.clear
        return self.delta_ns_ci is not None and self.delta_ns_ci[0] * self.delta_ns_ci[1] > 0


@dataclass(frozen=True)
class Waterfall:
    """The causes, the rest and the remainder end where the total does."""

    comparison: Comparison
    rows: tuple[Row, ...]
    rest: tuple[Cause, ...]
    waits: tuple[Cause, ...]


def waterfall_of(comparison: Comparison) -> Waterfall:
    """For a comparison that has causes. A large saving is listed as readily as a large cost."""
    found = comparison.attribution
    by_size = sorted(found.causes, key=lambda cause: -abs(cause.delta_ns))
    rest = by_size[CAUSES_SHOWN:]
    rows, at_ns = [], 0.0
    for cause in found.causes:
        if cause in by_size[:CAUSES_SHOWN]:
            figures = cause.delta_ns, cause.delta_ns_ci, cause.share, cause.server_delta_ns
            rows.append(Row("cause", at_ns, *figures, cause))
            at_ns += cause.delta_ns
    if rest:
        rest_ns = math.fsum(cause.delta_ns for cause in rest)
        share, server_ns = _sum([c.share for c in rest]), _sum([c.server_delta_ns for c in rest])
        rows.append(Row("rest", at_ns, rest_ns, None, share, server_ns))
        at_ns += rest_ns
    if found.unexplained_ns is not None:
        remainder = found.unexplained_ns, found.unexplained_ns_ci, found.unexplained_share
        rows.append(Row("unexplained", at_ns, *remainder))
    if found.cpu_delta_ns is not None:
        whole = None if found.unexplained_share is None else 1.0
        total = found.cpu_delta_ns, found.cpu_delta_ns_ci, whole, found.server_cpu_delta_ns
        rows.append(Row("total", 0, *total))
    waits = [w for w in found.waits if w.delta_ns_ci is None or w.clear]
    return Waterfall(comparison, tuple(rows), tuple(rest), tuple(waits[:_WAITS_SHOWN]))


def _sum(values: list[float | None]) -> float | None:
    return None if None in values else math.fsum(filter(None, values))
