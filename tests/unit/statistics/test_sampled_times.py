"""False discoveries, coverage and power of the changes in sampled times, by simulation."""

from dataclasses import replace

import numpy as np
import pytest

from tests.unit.sampled_trials import SETTINGS, SHARES, tally

pytestmark = pytest.mark.slow
HARD = (
    "whole rounds",
    "ticks, without bare runs",
    "beats and bursts",
    "three long runs",
    "two boots",
)


@pytest.mark.parametrize("name", HARD)
def test_without_a_change_nineteen_tables_of_twenty_are_empty(name):
    assert np.mean(tally(SETTINGS[name], {}, 80).false_shares) <= 0.05


def test_among_many_changes_few_rows_are_false_and_few_intervals_miss():
    changes = {rank: 0.4 * SHARES[rank] for rank in range(0, len(SHARES), 2)}
    found = tally(SETTINGS["beats and bursts"], changes, 60)
    assert set(found.leads) == {0}
    assert np.mean(found.false_shares) <= np.mean(found.missing_shares) <= 0.05


def test_the_rise_that_is_called_detectable_is_found_nine_times_in_ten():
    setting = replace(SETTINGS["time slices"], samples=100)
    rise = np.median(tally(setting, {}, 10).detectable)
    assert 0.8 < np.mean([lead == 0 for lead in tally(setting, {0: rise}, 100).leads]) < 0.98
