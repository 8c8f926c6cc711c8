"""How often the interval misses the true change after the recorder's rule has stopped the rounds.

The rule is the recorder's C code. A unit test holds that its interval is the one that is printed.
It is fed seeded times: ten pairs of change and spread, with normal, skewed and spiky noise.
"""

import sys

from tests.unit.stopping_rule import SHAPES, missed_pct

TRIALS = 10_000
LIMIT_PCT = 5.65  # 5%, and three standard errors of the count
# The spread of one round's ratio, and the true ratio.
CASES = [(spread, 1.01) for spread in (0.003, 0.007, 0.01, 0.015, 0.025, 0.1)]
CASES += [(0.01, 1.0), (0.03, 1.1), (0.08, 1.5), (0.12, 1.5)]


def main():
    print(f"Misses in {TRIALS:,} tries, and the mean number of rounds. The target is 5%.\n")
    print(f"| Change | Spread of a round | {' | '.join(SHAPES)} |")
    worst = 0
    for spread, ratio in CASES:
        found = [missed_pct(shape, spread, ratio, TRIALS) for shape in SHAPES]
        cells = " | ".join(f"{missed:.1f}% in {rounds:.0f}" for missed, rounds in found)
        print(f"| {ratio - 1:+.0%} | {spread:.1%} | {cells} |", flush=True)
        worst = max(worst, *(missed for missed, _ in found))
    return worst > LIMIT_PCT


if __name__ == "__main__":
    sys.exit(main())
