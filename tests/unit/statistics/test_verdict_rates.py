"""Error rates on seeded simulations. tests/bench/verdicts.py has more designs and more trials."""

import numpy as np
import pytest

from kerntax.statistics import compare_series, measure_effect
from tests.unit.simulated_runs import draw, effect_of, series_of

pytestmark = pytest.mark.slow

TRIALS = 150
MOST_MISSES = 16  # a true rate of 5% exceeds this in 1 of 700 seeds


@pytest.mark.parametrize(
    "design",
    [("normal", 3, 3, True), ("spells", 10, 9, True), ("outliers", 5, 5, False)],
    ids=str,
)
def test_identical_modes_are_seldom_called_different(design):
    rng = np.random.default_rng(0)
    verdicts = [effect_of(*draw(rng, *design), design[-1]).verdict for _ in range(TRIALS)]
    assert verdicts.count("slower") + verdicts.count("faster") <= MOST_MISSES


@pytest.mark.parametrize("design", [("skewed", 10, 10, False), ("skewed", 3, 20, False)], ids=str)
def test_the_interval_covers_the_true_effect(design):
    rng = np.random.default_rng(1)
    draws = (draw(rng, *design) for _ in range(TRIALS))
    intervals = [effect_of(before, after * 1.3, False).mean_pct_ci for before, after in draws]
    assert sum(not low <= 30 <= high for low, high in intervals) <= MOST_MISSES


def test_noise_between_boots_and_runs_is_not_hidden_by_many_ticks():
    rng = np.random.default_rng(2)

    def mode(name, slowdown):
        runs = np.repeat(rng.lognormal(0, 0.05, 4), 5) * rng.lognormal(0, 0.01, 20)
        ticks = 1e6 * slowdown * runs[:, None] * rng.lognormal(0, 0.1, (20, 50))
        return series_of(ticks, aligned=False, boot=[f"{name}{run // 5}" for run in range(20)])

    intervals = [measure_effect(mode("a", 1), mode("b", 1.1)).mean_pct_ci for _ in range(TRIALS)]
    assert 0 < sum(not low <= 10 <= high for low, high in intervals) <= MOST_MISSES


def test_pairing_finds_an_effect_that_slow_spells_would_hide():
    rng = np.random.default_rng(3)
    found = {True: 0, False: 0}
    for _ in range(30):
        spells = np.where(rng.random(10) < 0.5, 1.4e6, 1e6)
        before, after = spells * rng.lognormal(0, 0.01, (2, 10))
        for paired in found:
            found[paired] += effect_of(before, after * 1.05, paired).verdict == "slower"
    assert found[True] == 30
    assert found[False] <= 3


def table_of(rng, slowdowns):
    """Workloads with 3% of noise and 10 runs in each mode."""
    return compare_series(
        [
            series_of(1e6 * factor * rng.normal(1, 0.03, 10), mode, f"w{number}", aligned=False)
            for number, slowdown in enumerate(slowdowns)
            for mode, factor in (("a", 1), ("b", slowdown))
        ]
    )


def test_a_table_of_unchanged_workloads_seldom_has_a_verdict():
    tables = [table_of(np.random.default_rng(seed), [1] * 20) for seed in range(100)]
    assert sum(any(effect.changed for effect in table.effects) for table in tables) <= 10
    doubted = [table for table in tables if "many-comparisons" in {n.code for n in table.notices}]
    assert len(doubted) > 30, "judged one by one, most tables would have had a verdict"
    intervals = [table.index[0].mean_pct_ci for table in tables]
    assert 0 < sum(not low <= 0 <= high for low, high in intervals) <= 12


def test_real_effects_in_a_long_table_are_still_found():
    table = table_of(np.random.default_rng(0), [1.08] * 100)
    assert [effect.verdict for effect in table.effects].count("slower") >= 95
    low, high = table.index[0].mean_pct_ci
    assert 7 < low < 8 < high < 9


def test_an_index_over_the_same_boots_is_no_surer_than_its_workloads():
    rng = np.random.default_rng(5)
    boots = {mode: np.repeat(rng.lognormal(0, 0.05, 4), 2) for mode in "ab"}
    table = compare_series(
        [
            series_of(1e6 * times, mode, f"w{n}", boot=[f"{mode}{run // 2}" for run in range(8)])
            for n in range(10)
            for mode, times in boots.items()
        ]
    )
    assert table.index[0].mean_pct_ci == pytest.approx(table.effects[0].mean_pct_ci)


def test_drift_widens_an_unpaired_interval_and_is_reported():
    rng = np.random.default_rng(4)
    before, after = np.repeat([1e6, 1.4e6], 15) * rng.lognormal(0, 0.01, (2, 30))
    drifting = effect_of(before, after, False)
    mixed = effect_of(rng.permutation(before), rng.permutation(after), False)
    assert [notice.code for notice in drifting.notices] == ["drift"]
    assert np.ptp(drifting.mean_pct_ci) > 2 * np.ptp(mixed.mean_pct_ci)
