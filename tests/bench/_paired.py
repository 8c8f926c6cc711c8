"""How the speed benchmarks sum up their rounds."""

import numpy as np
from scipy.stats import bootstrap

ROUNDS = 60


def ratio_of_medians(above, below):
    """With its 95% interval, over rounds drawn again in pairs.

    A median of ratios would flatter: noise takes some rounds' small divisors below zero.
    """

    def ratio(first, second, axis=-1):
        return np.median(first, axis) / np.median(second, axis)

    drawn = bootstrap((above, below), ratio, paired=True, method="percentile")
    return ratio(above, below), tuple(drawn.confidence_interval)


def print_target(what, figure, interval=None, at_most=None):
    spread = f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
    verdict = ""
    if at_most is not None:
        verdict = f"  target {at_most}: {'met' if figure <= at_most else 'MISSED'}"
    print(f"{what:<44}{figure:7.2f}{spread}{verdict}")
