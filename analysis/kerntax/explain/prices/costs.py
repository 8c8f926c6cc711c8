"""A cost that is known only within a range, from the model's doubt and the calibration's noise."""

from dataclasses import dataclass

import numpy as np

from kerntax.explain.prices.loops import REPLICATES
from kerntax.statistics.intervals import Floats, Interval
from kerntax.statistics.resampling import span


@dataclass(frozen=True)
class Cost:
    """CPU time per run: the best figure, and a range that should hold the truth."""

    best_ns: float
    range_ns: Interval


@dataclass(frozen=True, eq=False)
class Bracket:
    """The least, the likeliest and the most that a model allows, each with its replicates."""

    least: Floats
    best: Floats
    most: Floats

    @classmethod
    def exactly(cls, value: Floats | float) -> "Bracket":
        values = np.broadcast_to(value, 1 + REPLICATES)
        return cls(values, values, values)

    @classmethod
    def between(cls, one: Floats | float, other: Floats | float) -> "Bracket":
        """With nothing to tell where in between, the middle is least wrong."""
        ends = np.sort([np.broadcast_to(end, 1 + REPLICATES) for end in (one, other)], axis=0)
        return cls(ends[0], ends.mean(axis=0), ends[1])

    def __add__(self, other: "Bracket") -> "Bracket":
        return Bracket(self.least + other.least, self.best + other.best, self.most + other.most)

    def __mul__(self, factor: Floats | float) -> "Bracket":
        ends = np.sort([self.least * factor, self.most * factor], axis=0)
        return Bracket(ends[0], self.best * factor, ends[1])

    def within(self, floor: Floats | float, ceiling: Floats | float = np.inf) -> "Bracket":
        return Bracket(
            *(np.clip(one, floor, ceiling) for one in (self.least, self.best, self.most))
        )

    def cost(self) -> Cost:
        return Cost(float(self.best[0]), span(self.least, self.most))


NOTHING = Bracket.exactly(0.0)
