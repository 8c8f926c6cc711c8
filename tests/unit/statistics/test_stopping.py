"""The recorder's stopping rule, on seeded times."""

import numpy as np
import pytest

from kerntax.statistics import measure_effect
from kerntax.statistics.summary import summarise
from tests.unit.stopping_rule import ROWS, SHAPES, draw, follow, missed_pct, printed, side_of

ALL = "bare,ledger,sample,tax"


def times_of(spread, ratio=1.01, seed=0):
    return draw(np.random.default_rng(seed), "normal", spread, ratio)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_the_interval_misses_no_more_than_once_in_twenty(shape):
    missed, rounds = missed_pct(shape, 0.012, 1.01, 4000)
    assert missed < 5.7  # 5%, and two standard errors of the count
    assert 15 < rounds < 40


@pytest.mark.slow
def test_the_interval_would_miss_more_often_without_the_allowance():
    assert missed_pct("normal", 0.012, 1.01, 4000, allowance=False)[0] > 5.7


@pytest.mark.parametrize(("spread", "ratio"), [(0.002, 1.0), (0.015, 1.01), (0.02, 0.98)])
def test_the_report_prints_the_interval_that_the_rule_stopped_on(spread, ratio):
    times = times_of(spread, ratio)
    found = follow(times)
    made = found.rounds["bare"]
    effect = printed(times[:made])
    assert effect.margin.log_width == pytest.approx(found.log_width, rel=1e-4)
    assert effect.mean_pct_ci[1] - effect.mean_pct <= 0.5
    assert made == 10 or printed(times[: made - 1]).margin.log_width > 0.0049


def test_a_fixed_number_of_rounds_gets_no_allowance():
    times = times_of(0.01)[:16]
    fixed = measure_effect(side_of(times[:, 0], "a", False), side_of(times[:, 1], "b", False))
    assert printed(times).margin.log_width / fixed.margin.log_width == pytest.approx(1.25**0.5)


@pytest.mark.parametrize("memory", [0, 0.7])
def test_one_mode_stops_on_the_interval_of_its_mean(memory):
    errors = np.random.default_rng(1).normal(0, 0.08, ROWS)
    for place in range(1, ROWS):
        errors[place] += memory * errors[place - 1]
    times = 1e8 * np.exp(errors)
    found = follow(times[:, None], pass_s=0.01)
    summary = summarise(side_of(times[: found.rounds["bare"]], "a"))
    reach = summary.run_mean_ns_ci[1] / summary.run_mean_ns
    assert np.log(reach) == pytest.approx(found.log_width, rel=1e-3)
    assert reach <= 1.05
    assert (found.rounds["bare"] > 30) == bool(memory)


def test_a_large_change_needs_less_precision_unless_that_was_asked_for():
    times = times_of(0.02, 1.65)
    assert follow(times).rounds == {"bare": 10}
    made = follow(times, precision=0.5, budget_s=1000).rounds["bare"]
    effect = printed(times[:made])
    assert 0.45 < effect.mean_pct_ci[1] - effect.mean_pct <= 0.5


def test_the_noisiest_comparison_decides():
    quiet, noisy = times_of(0.002), times_of(0.03, seed=1)
    wobble = noisy[:, 1] / noisy[:, 0]
    three = np.column_stack([quiet, quiet[:, 0] * wobble])
    assert follow(three).rounds == follow(three[:, [0, 2]]).rounds != follow(quiet).rounds


def test_commands_are_also_compared_within_each_mode():
    quiet, noisy = times_of(0.001), times_of(0.02, seed=1)
    second_command = quiet * (noisy[:, 1:] / noisy[:, :1])
    assert follow(np.hstack([quiet, second_command]), settings=2).rounds["bare"] > 40


def test_runs_means_exactly_so_many_of_every_pass():
    for spread in 0.0001, 0.2:
        found = follow(times_of(spread), ALL, runs=37, pass_s=100)
        assert (set(found.rounds.values()), found.lacking_s) == ({37}, 0)


def test_each_pass_stops_when_it_has_enough():
    found = follow(times_of(0.02, 1.03), ALL)
    assert found.rounds.pop("bare") > 40
    assert found.rounds == {"ledger": 10, "sample": 20, "tax": 3}


@pytest.mark.parametrize(
    ("ratio", "budget_s", "sampled_s"), [(1.0, 0, 2), (1.03, 0, 4), (1.3, 0, 1), (1.02, 100, 9.3)]
)
def test_a_smaller_change_gets_more_samples_but_no_more_bare_runs(ratio, budget_s, sampled_s):
    found = follow(times_of(0.0002, ratio), "bare,ledger,sample", budget_s=budget_s)
    assert found.rounds.pop("sample") * 0.2 == pytest.approx(sampled_s, abs=0.25)
    assert (found.rounds, found.lacking_s) == ({"bare": 10, "ledger": 10}, 0)


def test_a_small_change_between_commands_gets_samples_rather_than_shares():
    times = times_of(0.006, 1.03)
    assert follow(times, "bare,ledger,sample").rounds["ledger"] > 10
    found = follow(times, "bare,ledger,sample", settings=1)
    assert (found.rounds["ledger"], found.rounds["sample"]) == (10, 20)


def test_the_samples_for_a_clear_change_between_commands_do_not_prolong_the_recording():
    times = times_of(0.016, 1.03)
    found = follow(times, "bare,ledger,sample", settings=1)
    assert (found.rounds["sample"], found.lacking_s) == (20, 0)
    assert 23 < found.spent_s <= 24
    assert found.log_width < np.log(found.ratio) / 4
    asked = follow(times, "bare,ledger,sample", settings=1, precision=0.5)
    assert asked.rounds["bare"] > found.rounds["bare"] and asked.log_width < 0.005


def test_the_ledger_goes_on_where_that_will_give_shares():
    found = follow(times_of(0.08, 1.5), "bare,ledger")
    assert 10 < found.rounds["ledger"] == found.rounds["bare"] <= 30


def test_a_budget_is_kept_and_says_what_is_lacking():
    times = times_of(0.03)
    found = follow(times, ALL, budget_s=30)
    assert 29.5 < found.spent_s <= 30
    whole = follow(times, ALL, budget_s=1000)
    assert whole.lacking_s == 0
    assert found.spent_s + found.lacking_s == pytest.approx(whole.spent_s, rel=0.3)


def test_the_headline_keeps_half_of_a_tight_budget():
    found = follow(times_of(0.1), "bare,ledger,sample", budget_s=8)
    assert found.rounds == {"bare": 10, "ledger": 5, "sample": 5}


@pytest.mark.parametrize(("budget_s", "least"), [(0, 10), (1, 5)])
def test_long_runs_still_get_enough_rounds_for_an_interval(budget_s, least):
    found = follow(times_of(0.05), "bare,ledger,sample", pass_s=100, budget_s=budget_s)
    assert found.rounds == {"bare": least, "ledger": least, "sample": 3 if budget_s else 5}


def test_rounds_that_cost_next_to_nothing_are_made_even_if_all_are_alike():
    assert follow(np.ones((ROWS, 2)), pass_s=0.01).rounds == {"bare": 30}


def test_without_a_bare_pass_there_is_nothing_to_be_sure_of():
    found = follow(times_of(0.2), "ledger,sample")
    assert (found.rounds, found.lacking_s) == ({"ledger": 10, "sample": 10}, 0)
