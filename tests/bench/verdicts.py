"""How often a 95% interval misses the true effect, on seeded simulations.

Scaling one side scales the interval, so this is also how often identical modes get an interval
that excludes zero.

`normal` noise has a standard deviation of 5%, and `skewed` is log-normal with sigma 0.4. In
`outliers`, one run in ten takes 50% longer. In `spells`, the machine is 40% slower for stretches of
about ten runs.
"""

import sys

import numpy as np
import pandas as pd

from kerntax.statistics.intervals import ratio_margin
from tests.unit.simulated_runs import NOISE, draw

TRIALS = 2000
EFFECT = 1.05
LIMIT_PCT = 6.5  # 5%, and three standard errors of the count
DESIGNS = [(n, m, True) for n, m in ((3, 3), (5, 5), (10, 10), (30, 30), (10, 7))]
DESIGNS += [(n, m, False) for n, m in ((3, 3), (5, 5), (10, 10), (30, 30), (5, 30))]


def missed_pct(noise, runs, other_runs, paired):
    rng = np.random.default_rng([runs, other_runs, paired])
    misses = 0
    for _ in range(TRIALS):
        before, after = draw(rng, noise, runs, other_runs, paired)
        labels = np.arange(other_runs) + (0 if paired else runs)
        margin = ratio_margin(pd.Series(before), pd.Series(after * EFFECT, labels))
        low, high = margin.around(after.mean() * EFFECT / before.mean())
        misses += not low <= EFFECT <= high
    return 100 * misses / TRIALS


def main():
    print(f"| Runs | {' | '.join(NOISE)} |")
    failed = False
    for runs, other_runs, paired in DESIGNS:
        rates = {noise: missed_pct(noise, runs, other_runs, paired) for noise in NOISE}
        name = f"{runs} and {other_runs}, {'paired' if paired else 'unpaired'}"
        print(f"| {name} | {' | '.join(f'{rate:.1f}%' for rate in rates.values())} |")
        # A slow spell that covers one mode's runs cannot be told from an effect.
        failed |= any(r > LIMIT_PCT for noise, r in rates.items() if paired or noise != "spells")
    return failed


if __name__ == "__main__":
    sys.exit(main())
