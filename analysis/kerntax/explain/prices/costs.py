"""A cost that is known only within a range, from the model's doubt and the calibration's noise."""

from dataclasses import dataclass

import numpy as np

from kerntax.explain.prices.loops import REPLICATES
from kerntax.statistics.intervals import CHANCE, Floats, Interval
from kerntax.statistics.resampling import SEED, span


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

    @classmethod
    def around(cls, cost: Cost) -> "Bracket":
        figures = cost.range_ns[0], cost.best_ns, cost.range_ns[1]
        return cls(*(np.full(1 + REPLICATES, figure) for figure in figures))

    def __add__(self, other: "Bracket") -> "Bracket":
        return Bracket(self.least + other.least, self.best + other.best, self.most + other.most)

    def __mul__(self, factor: Floats | float) -> "Bracket":
        ends = np.sort([self.least * factor, self.most * factor], axis=0)
        return Bracket(ends[0], self.best * factor, ends[1])

    def or_nothing(self) -> "Bracket":
        """The same, with a range that reaches zero."""
        return Bracket(np.minimum(self.least, 0), self.best, np.maximum(self.most, 0))

    def within(self, floor: Floats | float, ceiling: Floats | float = np.inf) -> "Bracket":
        return Bracket(
            *(np.clip(one, floor, ceiling) for one in (self.least, self.best, self.most))
        )

    def cost(self) -> Cost:
        return Cost(float(self.best[0]), span(self.least, self.most))


NOTHING = Bracket.exactly(0.0)


def doubted(factor: float, stream: int) -> Floats:
    """One, with replicates that are within `factor` of it 95 times in 100.

    A model's doubt then joins the calibration's noise. Each `stream` is an error of its own.
    """
    errors = np.random.default_rng([SEED, 0, stream]).standard_normal(REPLICATES // 2)
    errors = np.r_[errors, -errors]
    return np.asarray(factor ** np.r_[0, errors / np.quantile(errors, 1 - CHANCE / 2)])
