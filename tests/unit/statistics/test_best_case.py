"""The interval of the best case, on seeded ticks with a known change."""

import numpy as np
import pytest

from kerntax.statistics import compare_series, measure_effect
from tests.unit.simulated_runs import NOISE, series_of

RATIO = 1.03


def sides(rng, noise="normal", rounds=10, ticks=20, workload="w", paired=True):
    slowness = NOISE[noise](rng, 2 * rounds) if noise else np.ones(2 * rounds)
    speed = rng.permuted(slowness.reshape(rounds, 2), axis=1)
    interrupted = 1 + rng.exponential(0.1, (rounds, 2, ticks))
    times = 1e6 * speed[..., None] * interrupted * np.array([1, RATIO])[:, None]
    runs = {"pair": [f"round {number}" for number in range(rounds)]} if paired else {}
    return [series_of(times[:, n], mode, workload, True, **runs) for n, mode in enumerate("ab")]


@pytest.mark.slow
def test_the_interval_holds_the_true_change():
    rng = np.random.default_rng(0)
    found = [measure_effect(*sides(rng, noise)).min_pct_ci for noise in list(NOISE) * 15]
    assert sum(low < 3 < high for low, high in found) >= 55


def test_ticks_that_repeat_exactly_give_a_narrow_interval_and_the_index_has_one():
    rng = np.random.default_rng(0)
    series = [one for name in "vw" for one in sides(rng, None, 20, 500, name)]
    table = compare_series(series)
    for low, high in (*(one.min_pct_ci for one in table.effects), table.index[0].min_pct_ci):
        assert 2.7 < low < 3 < high < 3.3


@pytest.mark.parametrize("lack", [{"paired": False}, {"rounds": 4}, {"ticks": 1}])
def test_there_is_none_without_enough_paired_runs_of_ticks(lack):
    effect = measure_effect(*sides(np.random.default_rng(0), **lack))
    assert effect.min_pct is not None
    assert effect.min_pct_ci is None
