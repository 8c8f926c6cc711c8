"""Many comparisons of simulated profiles, to count false discoveries and intervals that miss."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kerntax.statistics.sampled_times import SampledRuns, time_changes

FUNCTIONS = 300
SHARES = (ranks := np.arange(1, FUNCTIONS + 1) ** -1.2) / ranks.sum()  # the largest has 25%


@dataclass(frozen=True)
class Setting:
    """Spreads are those of logarithms. `wander` is shared by a round's runs, and `noise` is not.

    Every function varies between runs by `unsteady`, and every tenth by `bursts`, as one that beats
    against the timer does. With `boots`, all of them also differ between boots by `by_boot`.
    """

    rounds: int = 20
    samples: int = 400  # in a run
    wander: float = 0.15
    noise: float = 0.01
    unsteady: float = 0.0
    bursts: float = 0.0
    boots: int = 0
    by_boot: float = 0.0
    anchored: bool = True


SETTINGS = {
    "time slices": Setting(),
    "whole rounds": Setting(noise=0.1, unsteady=0.03),
    "ticks, without bare runs": Setting(noise=0.1, unsteady=0.03, bursts=0.3, anchored=False),
    "beats and bursts": Setting(bursts=0.6),
    "three long runs": Setting(rounds=3, samples=10_000, unsteady=0.03, bursts=0.2),
    "five long runs": Setting(rounds=5, samples=4000, unsteady=0.02, bursts=0.1),
    "few samples": Setting(rounds=10, samples=10),
    "two boots": Setting(rounds=6, samples=2000, noise=0.03, boots=2, by_boot=0.05),
    "four boots": Setting(rounds=12, samples=2000, noise=0.03, boots=4, by_boot=0.05, bursts=0.2),
}


@dataclass
class Tally:
    false_shares: list = field(default_factory=list)  # of each table's rows
    missing_shares: list = field(default_factory=list)
    leads: list = field(default_factory=list)
    detectable: list = field(default_factory=list)


def _spread(rng, sigma, size):
    """Factors with a mean of 1."""
    return np.exp(sigma * rng.standard_normal(size) - np.square(sigma) / 2)


def _side(rng, setting, times, weather, name):
    boots = setting.boots or 1
    own_spread = np.hypot(setting.unsteady, setting.bursts * (np.arange(FUNCTIONS) % 10 == 3))
    in_boots = _spread(rng, setting.by_boot, (boots, FUNCTIONS))
    in_boots *= _spread(rng, setting.by_boot, (boots, 1))

    def made(speeds):
        boot = np.arange(len(speeds)) % boots
        each = times * in_boots[boot] * _spread(rng, own_spread, (len(speeds), FUNCTIONS))
        each *= (speeds * _spread(rng, setting.noise, len(speeds)))[:, None]
        labels = {"pair": np.arange(len(speeds)).astype(str), "boot": [f"{name}{n}" for n in boot]}
        more = {"cpu_ns": each.sum(axis=1), "turn": "", "stopped_when_sure": False}
        return each, pd.DataFrame(labels | more)

    each, runs = made(weather[0])
    whole = each.sum(axis=1)
    taken = (whole * setting.samples + rng.random(len(whole))).astype(int)
    counts = rng.multinomial(taken, each / whole[:, None])
    values, squares = counts / setting.samples, counts / setting.samples**2
    if not setting.anchored:
        return SampledRuns(runs.assign(cpu_ns=values.sum(axis=1)), values, squares)
    return SampledRuns(runs, values, squares, made(weather[1])[1])


def tally(setting, changes, trials, seed=0):
    """`changes` are by the function's rank, as parts of a baseline run."""
    rng, truth, found = np.random.default_rng(seed), np.zeros(FUNCTIONS), Tally()
    truth[list(changes)] = list(changes.values())
    for _ in range(trials):
        weather = [
            _spread(rng, setting.wander, n) for n in (setting.rounds, max(setting.rounds, 10))
        ]
        sides = (_side(rng, setting, SHARES + n * truth, weather, "ab"[n]) for n in (0, 1))
        measured = time_changes(*sides, by_boot=bool(setting.boots))
        listed = measured.discoveries()
        ends = {column: measured.interval(column, chance) for column, chance in listed.items()}
        misses = [not low <= truth[column] <= high for column, (low, high) in ends.items()]
        found.false_shares.append(sum(not truth[column] for column in listed) / (len(listed) or 1))
        found.missing_shares.append(sum(misses) / (len(listed) or 1))
        found.leads.append(max(listed, key=measured.change.__getitem__, default=None))
        found.detectable.append(measured.detectable())
    return found
