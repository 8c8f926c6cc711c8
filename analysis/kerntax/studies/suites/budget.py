"""Share one budget among a boot's workloads. What the easy ones leave goes to the hard ones."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from kerntax.recording.manifest import Stopping

_Workload = TypeVar("_Workload")
_LEAST_S = 0.001  # the recorder then makes the fewest rounds that it can
_FEWEST_ROUNDS_ADDED = 5
_STARTING_ROUNDS = 6  # a recording's warm-up and its check of the slices cost about as many
_MOST_ROUNDS = 100_000


@dataclass(frozen=True)
class _Short:
    """A recording that its share ended. `overhead_s` went on its setup and teardown."""

    rounds: int
    round_s: float
    overhead_s: float


class WorkloadBudget(Generic[_Workload]):
    """Each workload gets an equal part of what is left. Those that fall short get a second turn."""

    def __init__(
        self, seconds: float, workloads: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._clock, self._seconds, self._waiting = clock, seconds, workloads
        self._began = self._turn_began = clock()
        self._overheads_s: list[float] = []
        self._short: dict[_Workload, _Short] = {}

    @property
    def left_s(self) -> float:
        return max(self._seconds - (self._clock() - self._began), 0.0)

    def next_share(self) -> str:
        """The --budget of the workload whose turn begins now."""
        self._turn_began = self._clock()
        overhead_s = sum(self._overheads_s) / max(len(self._overheads_s), 1)
        return f"{max(self.left_s / self._waiting - overhead_s, _LEAST_S):.3f}s"

    def note(self, workload: _Workload, stopping: Stopping | None) -> None:
        """Its turn is over. `stopping` is its recording's, if it made one."""
        self._waiting -= 1
        if stopping is None:
            return
        overhead_s = max(self._clock() - self._turn_began - stopping.spent_ns / 1e9, 0.0)
        self._overheads_s.append(overhead_s)
        if stopping.lacking_rounds and stopping.lacking_ns:
            round_s = stopping.lacking_ns / stopping.lacking_rounds / 1e9
            self._short[workload] = _Short(stopping.lacking_rounds, round_s, overhead_s)

    def second_turns(self) -> Iterator[tuple[_Workload, int]]:
        """Workloads and how many rounds to add to each: first those that lack least.

        The count is fixed beforehand, so these rounds take nothing from the interval's validity.
        """
        queue = sorted(self._short.items(), key=lambda item: item[1].rounds * item[1].round_s)
        for place, (workload, short) in enumerate(queue):
            share_s = self.left_s / (len(queue) - place) - short.overhead_s
            fit = int(share_s / short.round_s) - _STARTING_ROUNDS
            if fit >= _FEWEST_ROUNDS_ADDED:
                yield workload, min(fit, max(short.rounds, _FEWEST_ROUNDS_ADDED), _MOST_ROUNDS)
