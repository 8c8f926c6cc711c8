"""Tests that may be repeated: their error rates, and the share of the ends' difference."""

import numpy as np
import pandas as pd
import pytest

from kerntax.statistics.placement import Look, Rise, rounds_to_place

STEP = Rise("step", "good", "good", "bad")


def rounds(rng, count, share, spread=0.01):
    noise = spread * rng.standard_normal((count, 3)) + 0.1 * rng.standard_normal((count, 1))
    return pd.DataFrame(
        np.exp(noise) * [1, 1.03, 1 + 0.03 * share], columns=["good", "bad", "step"]
    )


@pytest.mark.slow
def test_looking_again_and_again_errs_no_more_than_the_chance_that_was_given():
    """Exactly at the limit, where a plain test at each look errs far more often."""
    rng, wrong, plainly_wrong = np.random.default_rng(1), 0, 0
    for _ in range(100):
        times = rounds(rng, 192, 0.5)
        looks = [Look(times[: 6 << number], number + 1) for number in range(6)]
        wrong += any(look.beyond(STEP, 0.5, 0.2) for look in looks)
        plainly_wrong += any(Look(look.times).beyond(STEP, 0.5, 0.4) for look in looks)
    assert 5 < wrong <= 20 and plainly_wrong > 35


@pytest.mark.slow
def test_the_interval_of_a_share_holds_the_truth():
    rng = np.random.default_rng(2)
    intervals = [Look(rounds(rng, 20, 0.7)).share(STEP)[1] for _ in range(200)]
    assert 190 <= sum(low < 70 < high for low, high in intervals) < 200


def test_a_share_of_ends_that_do_not_surely_differ_has_no_interval():
    times = rounds(np.random.default_rng(3), 6, 1, spread=0.2)
    assert Look(times).share(STEP)[1] is None


def test_noisier_ends_plan_more_rounds():
    rng = np.random.default_rng(4)
    planned = [
        rounds_to_place(rounds(rng, 2000, 0, spread), STEP, 0.01, 6, 200)
        for spread in (0.001, 0.02, 0.1)
    ]
    assert planned[0] == 6 and 30 < planned[1] < 45 and planned[2] == 200
