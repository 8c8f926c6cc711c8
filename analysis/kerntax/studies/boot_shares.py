"""How many boots a comparison gets, and each boot's share of the runs and of the budget."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from kerntax.model.boot_schedule import Boot, schedule
from kerntax.model.modes import Mode
from kerntax.model.times import seconds_in
from kerntax.studies.request import Request

USUAL_BOOTS = 4
"""An even number cancels a steady drift, and two give an interval four times as wide."""

_USUAL_RUNS = 12
_LEAST_RUNS_IN_A_BOOT = 3
_LEAST_BUDGET_S = 0.001  # the recorder then makes the fewest rounds that it can


def schedule_for(
    request: Request, kernels: Sequence[str | None], modes: Sequence[Mode]
) -> list[Boot]:
    """Sides that differ in their boots get several, since one cannot show how boots differ."""
    once = schedule(kernels, modes, 1)
    usual = min(USUAL_BOOTS, _runs(request) or USUAL_BOOTS) if len(once) > 1 else 1
    return schedule(kernels, modes, request.boots or usual)


def _runs(request: Request) -> int | None:
    """None too if it is no number, which is for the recorder to refuse."""
    text: str = request.options["runs"] or ""
    try:
        return max(int(text), 1)
    except ValueError:
        return None


def share_of(request: Request, boot: Boot, boots: Sequence[Boot]) -> Request:
    """For one of `boots`. With --boots, --runs is for each; without, it is for them all."""
    options, repeats = request.options, 1 + max(one.turn for one in boots)
    if repeats == 1:
        return request
    if (runs := _runs(request)) and not request.boots:
        return request.changed(runs=str(len(range(boot.turn, runs, repeats))))
    if options["precision"]:
        # The errors of the two sides add up, and those of one side's boots partly cancel.
        return request.changed(precision=f"{_scaled(options['precision'], repeats / 2)}")
    if options["runs"] or options["budget"]:
        return request
    return request.changed(runs=str(max(_USUAL_RUNS // repeats, _LEAST_RUNS_IN_A_BOOT)))


def share_by_hand(request: Request, boot: Boot, boots: Sequence[Boot]) -> Request:
    """As `share_of`, with an equal part of the budget: the user's reboots are not timed."""
    request = share_of(request, boot, boots)
    if budget := request.options["budget"]:
        return request.changed(budget=f"{seconds_in(budget) / len(boots):.3f}s")
    return request


def _scaled(precision: str, variance: float) -> str:
    try:
        return f"{float(precision) * math.sqrt(variance):.3g}"
    except ValueError:
        return precision


@dataclass
class Budget:
    """The one --budget of a series. It pays for the booting too."""

    text: str
    began: float = field(default_factory=time.monotonic)
    booting_s: list[float] = field(default_factory=list)

    def spend(self, part: float) -> None:
        """Count a part of the whole as used, by the boots of an earlier command."""
        self.began -= part * seconds_in(self.text)

    def share(self, booting_s: float, unrecorded: int, unbooted: int) -> str:
        """For the next of `unrecorded` boots, of which `unbooted` have yet to start.

        `booting_s` is what the latest took to come up.
        """
        self.booting_s.append(booting_s)
        overhead_s = median(self.booting_s)
        left_s = seconds_in(self.text) - (time.monotonic() - self.began) - unbooted * overhead_s
        return f"{max(left_s / unrecorded, _LEAST_BUDGET_S):.3f}s"
