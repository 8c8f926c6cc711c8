import json
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from kerntax.model.errors import InputError
from kerntax.model.series import Series, tick_table
from kerntax.statistics import compare_series, measure_effect, summarise
from kerntax.statistics.alignment import fastest_of, is_aligned
from kerntax.statistics.intervals import Drift, ratio_margin
from kerntax.statistics.verdicts import verdict
from tests.unit.simulated_runs import series_of


def codes(result):
    return [notice.code for notice in result.notices]


def summary_of(series, **changes):
    ticks = tick_table(series).reset_index().assign(**changes)
    return Series(series.name, series.workload, series.mode, ticks)


def test_summary_of_a_small_series():
    summary = summarise(series_of([[10, 40], [12, 38], [11, 45]]))
    assert (summary.runs, summary.ticks, summary.sum_ns, summary.min_ns) == (3, 6, 156, 10)
    assert (summary.mean_ns, summary.best_ns, summary.median_ns) == (26, 24, 25)
    assert (summary.run_mean_ns, summary.run_best_ns) == (52, 48)
    assert summary.run_mean_ns_ci[0] < 50 < 56 < summary.run_mean_ns_ci[1]


@pytest.mark.parametrize(
    ("ticks", "p99", "p999"), [(99, None, None), (101, 99, None), (1001, 990, 999)]
)
def test_a_percentile_needs_enough_ticks(ticks, p99, p999):
    summary = summarise(series_of([range(ticks)]))
    assert (summary.p99_ns, summary.p999_ns) == pytest.approx((p99, p999))


def test_one_run_gives_no_interval_however_many_ticks():
    rng = np.random.default_rng(0)
    before, after = (series_of([rng.normal(mean, 1, 5000)]) for mean in (100, 200))
    effect = measure_effect(before, after)
    assert effect.mean_pct == pytest.approx(100, abs=1)
    assert (effect.verdict, effect.mean_pct_ci, effect.min_pct) == ("inconclusive", None, None)
    assert codes(effect) == ["single-run"]
    assert summarise(before).run_mean_ns_ci is None


@pytest.mark.parametrize(
    ("interval", "word"),
    [
        ((0.5, 3), "slower"),
        ((-3, -0.5), "faster"),
        ((-0.9, 0.9), "no-difference"),
        ((0.2, 0.6), "no-difference"),
        ((-0.5, 1.5), "inconclusive"),
    ],
)
def test_verdicts(interval, word):
    assert verdict(interval) == word


def test_intervals_agree_with_scipy():
    rng = np.random.default_rng(1)
    before = rng.normal(1000, 5, 8)
    after = before + rng.normal(2, 1, 8)
    rounds = list("abcdefgh")
    paired = measure_effect(series_of(before, pair=rounds), series_of(after, pair=rounds))
    unpaired = measure_effect(series_of(before), series_of(after))
    assert (paired.paired, unpaired.paired) == (True, False)
    for effect, test in (paired, stats.ttest_rel), (unpaired, stats.ttest_ind):
        expected = tuple(test(after, before).confidence_interval())
        assert effect.delta_ns_ci == pytest.approx(expected, abs=0.05)


def test_pairs_are_matched_by_name_not_by_position():
    before = series_of([100, 200, 300, 400], pair=list("abcd"))
    after = series_of([440, 330, 220, 110], pair=list("dcba"))
    assert measure_effect(before, after).mean_pct_ci == pytest.approx((10, 10))


def test_swapping_the_modes_inverts_the_interval():
    a, b = series_of([10, 12, 11]), series_of([15, 14, 19, 16])
    forward, back = measure_effect(a, b).mean_pct_ci, measure_effect(b, a).mean_pct_ci
    assert (1 + forward[0] / 100) * (1 + back[1] / 100) == pytest.approx(1)


def test_boots_are_the_unit_when_each_mode_has_several():
    def booted(levels, name):
        boots = np.repeat([f"{name}{n}" for n in range(len(levels))], 20)
        return series_of(np.repeat(levels, 20), boot=boots)

    effect = measure_effect(booted([100, 110, 90], "a"), booted([105, 115, 95], "b"))
    alone = measure_effect(series_of([100, 110, 90]), series_of([105, 115, 95]))
    assert (effect.independent, effect.verdict, effect.runs) == ("boot", "inconclusive", 60)
    assert effect.mean_pct_ci == pytest.approx(alone.mean_pct_ci)
    assert measure_effect(booted([100], "a"), booted([105], "b")).independent == "run"
    assert measure_effect(booted([1, 2], "a"), booted([3, 4], "a")).independent == "run"


def test_unequal_run_counts_bias_neither_the_mean_nor_the_best_case():
    rng = np.random.default_rng(2)
    work = rng.uniform(100, 900, 2000)
    few, many = (series_of(work * (1 + rng.exponential(0.2, (n, 2000)))) for n in (3, 60))
    effect = measure_effect(few, many)
    assert (effect.mean_pct, effect.min_pct) == pytest.approx((0, 0), abs=0.7)
    assert codes(effect) == ["unequal-runs"]
    assert summarise(many).best_ns < 0.95 * summarise(few).best_ns  # the bias that was avoided


def test_the_best_case_averages_over_every_choice_of_runs():
    times = np.random.default_rng(3).random((7, 4))
    expected = np.mean([np.min(rows, axis=0) for rows in combinations(times, 3)], axis=0)
    assert fastest_of(times, 3) == pytest.approx(expected)


def test_interruptions_raise_the_mean_and_leave_the_best_case():
    effect = measure_effect(series_of([[10, 90]] * 2), series_of([[12, 90], [10, 98]]))
    assert (effect.mean_pct, effect.min_pct, effect.delta_ns) == pytest.approx((5, 0, 5))
    assert measure_effect(series_of([10, 30]), series_of([40, 11])).min_pct == pytest.approx(10)


def test_alignment_is_detected():
    rng = np.random.default_rng(4)
    noise = rng.lognormal(0, 0.03, (5, 300))
    replay = series_of(rng.exponential(1e6, 300) * rng.lognormal(0, 0.3, (5, 300)))
    periodic = series_of(np.tile([1e6, 9e6], 150) * rng.lognormal(0, 0.3, (5, 300)))
    requests = series_of(rng.exponential(1e6, (5, 300)))
    two_kinds = series_of(np.where(rng.random((5, 300)) < 0.2, 1e7, 1e6) * noise)
    ragged = series_of([[5] * count for count in (98, 99, 100, 101, 102)])
    assert [is_aligned(s) for s in (replay, periodic, series_of(1e6 * noise))] == [True] * 3
    assert [is_aligned(s) for s in (requests, two_kinds, ragged)] == [False] * 3
    assert is_aligned(series_of([[5] * count for count in (100, 100, 40)]))
    assert measure_effect(requests, requests).min_pct is None
    assert summarise(requests).best_ns is None
    told = replace(requests, aligned=True)
    assert measure_effect(told, told).min_pct == 0


def test_operations_are_the_unit_when_known():
    effect = measure_effect(series_of([1000] * 2, ops=[10] * 2), series_of([1000] * 2, ops=[8] * 2))
    assert (effect.unit, effect.median_pct) == ("op", None)
    assert (effect.mean_pct, effect.min_pct, effect.delta_ns) == pytest.approx((25, 25, 250))


def test_runs_of_a_fixed_duration_are_compared_per_tick():
    before, after = (series_of([[1000 / n] * n] * 3, fixed_duration=True) for n in (10, 8))
    effect = measure_effect(before, after)
    assert (effect.unit, effect.min_pct, codes(effect)) == ("tick", None, [])
    assert (effect.mean_pct, effect.delta_ns) == pytest.approx((25, 250))


def test_a_fixed_duration_without_ticks_says_nothing():
    timed = series_of([1000, 1001], fixed_duration=True)
    effect = measure_effect(timed, timed)
    assert (effect.verdict, effect.mean_pct) == ("inconclusive", None)
    assert codes(effect) == ["fixed-duration"]


def test_different_numbers_of_requests_are_compared_per_tick():
    effect = measure_effect(series_of([[4] * 9] * 2, aligned=False), series_of([[5] * 3] * 2))
    assert (effect.unit, effect.mean_pct, codes(effect)) == ("tick", 25, ["unequal-ticks"])


def test_a_replay_is_compared_on_the_ticks_and_runs_that_are_complete():
    before = series_of([[90, 10, 10, 10]] * 3)
    effect = measure_effect(before, series_of([[90, 10]] * 3 + [[90]], aligned=True))
    assert (effect.unit, effect.mean_pct, effect.min_pct, effect.runs) == ("run", 0, 0, 3)
    assert codes(effect) == ["unequal-ticks", "incomplete"]


def test_summaries_give_the_same_changes_without_an_interval():
    before, after = series_of([[10, 90], [11, 95]]), series_of([[12, 91], [11, 99]])
    full, short = measure_effect(before, after), measure_effect(summary_of(before), after)
    assert (short.mean_pct, short.min_pct) == pytest.approx((full.mean_pct, full.min_pct))
    assert (short.verdict, short.mean_pct_ci) == ("inconclusive", None)


def test_summarised_minima_over_unequal_runs_are_not_compared():
    effect = measure_effect(*(summary_of(series_of([[10, 20]] * runs)) for runs in (3, 9)))
    assert (effect.mean_pct, effect.min_pct) == (0, None)
    assert "unequal-runs" in codes(effect)


def test_an_impossible_sum_names_the_count_that_fits_and_the_index_it_gives():
    off = summary_of(series_of([[1000, 2000]] * 8, "off"), runs=10)
    on = summary_of(series_of([[1100, 2200]] * 10, "on"))
    result = compare_series([off, on])
    (message,) = [n.message for n in result.notices if n.code == "impossible-sum"]
    assert result.index[0].mean_pct == pytest.approx(37.5)
    assert "2 of 2 rows of mode 'off'" in message
    assert "is 8, which would make the index 10.00%" in message
    assert "impossible-sum" in codes(measure_effect(on, off))
    assert (codes(summarise(off)), codes(summarise(on))) == (["impossible-sum"], [])


def test_the_index_is_a_geometric_mean_and_the_worst_comes_first():
    times = {"half": (100, 50), "eightfold": (1, 8), "only off": (5,)}
    series = [
        series_of([time] * 2, mode, workload)
        for workload, pair in times.items()
        for mode, time in zip(("off", "on"), pair, strict=False)
    ]
    result = compare_series(series)
    assert [effect.workload for effect in result.effects] == ["eightfold", "half"]
    assert (result.baseline, result.index[0].mean_pct) == ("off", pytest.approx(100))
    assert codes(result) == ["missing-workload"]
    assert compare_series(series, "ON").index[0].mean_pct == pytest.approx(-50)


@pytest.mark.parametrize(
    ("names", "baseline", "message"),
    [
        ([("a", "w")], None, "only the mode 'a'"),
        ([("a", "w"), ("b", "w")], "c", "Choose from 'a', 'b'"),
        ([("a", "w"), ("b", "x")], None, "no workload is in both"),
    ],
)
def test_what_cannot_be_compared_is_explained(names, baseline, message):
    with pytest.raises(InputError, match=message):
        compare_series([series_of([1], *name) for name in names], baseline)


RUNS = st.lists(
    st.lists(st.sampled_from([0, 1, 7, 1e6, 1e18]), min_size=1, max_size=3), min_size=1, max_size=4
)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(RUNS, RUNS, st.sampled_from([None, True, False]))
def test_no_result_is_nan_or_infinite(before, after, aligned):
    series = [series_of(before, "a", aligned=aligned), series_of(after, "b", aligned=aligned)]
    result = compare_series(series)
    json.dumps([asdict(one) for one in (result, *map(summarise, series))], allow_nan=False)
    assert len(result.effects) == 1


def test_a_spell_that_a_sign_shows_is_not_allowed_for_twice():
    spells = np.repeat([1.0, 1.3], 15)
    margin = ratio_margin(pd.Series(spells).add_prefix("a"), pd.Series(spells).add_prefix("b"))
    assert margin.log_width > 3 * margin.steady_width
    assert margin.allowing_for([Drift(0.05, 0.01)]).around(1) == margin.around(1)
    low, high = margin.allowing_for([Drift(0.5, 0.0)]).around(1)
    assert (np.log(low), high) == pytest.approx((-0.5 - margin.steady_width, margin.around(1)[1]))
