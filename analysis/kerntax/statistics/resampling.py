"""Replicates: many versions of a figure that differ as its noise does.

They carry that noise through any formula. Every draw is seeded, so the same recording always gives
the same intervals.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from kerntax.statistics.intervals import CHANCE, Floats, t_quantile

SEED = 0


def resampled_medians(rows: Floats, count: int, random: np.random.Generator) -> Floats:
    """The median of the rows, and then that of `count` resamples of them."""
    picks = random.integers(len(rows), size=(count, len(rows)))
    return np.asarray(np.median(rows[np.vstack([np.arange(len(rows)), picks])], axis=1))


def errors_of_mean(rows: Floats, count: int, random: np.random.Generator) -> Floats:
    """Replicates of the error of each column's mean, which keep the columns' correlations."""
    weights = random.standard_normal((count, len(rows))) / np.sqrt(len(rows) * (len(rows) - 1))
    return np.asarray(weights @ (rows - rows.mean(axis=0)))


def mean_of_medians(boots: Sequence[Floats], count: int) -> Floats:
    """The mean over boots of the median of each one's times, and then `count` replicates of it.

    Boots with equally many times get the same resamples, so what shared a round stays together.
    One boot's rounds do not show how the next differs, so the boots' own spread is added. It is
    added as a ratio, with Student's t, so that no replicate becomes negative.
    """
    medians = np.array(
        [resampled_medians(times, count, np.random.default_rng(SEED)) for times in boots]
    )
    mean: Floats = medians.mean(axis=0)
    if len(boots) > 1 and (medians[:, 0] > 0).all():
        errors = errors_of_mean(np.log(medians[:, 0]), 1 + count, np.random.default_rng(SEED))
        mean[1:] *= np.exp(errors[1:] * t_quantile(len(boots) - 1) / ndtri(1 - CHANCE / 2))
    return mean


def span(least: Floats, most: Floats) -> tuple[float, float]:
    """From the low end of one figure's 95% interval to the high end of another's.

    Each is given as found and then as replicates.
    """
    low, high = np.quantile(least, CHANCE / 2), np.quantile(most, 1 - CHANCE / 2)
    return float(min(low, least[0])), float(max(high, most[0]))
