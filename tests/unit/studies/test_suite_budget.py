"""How a suite's workloads share one budget, by a clock that the test moves."""

import pytest

from kerntax.recording.manifest import Stopping
from kerntax.studies.suites.budget import WorkloadBudget

ROUND_S = 0.5


def share_out(seconds, needs_s, setup_s=0):
    """Gives the time that each workload got, and the time that all took."""
    now, got = [0.0], {}
    budget = WorkloadBudget(seconds, len(needs_s), lambda: now[0])
    for name, need_s in needs_s.items():
        got[name] = min(need_s, float(budget.next_share().removesuffix("s")))
        now[0] += got[name] + setup_s
        rounds = round((need_s - got[name]) / ROUND_S)
        budget.note(name, Stopping(0.5, 0, int(got[name] * 1e9), rounds, int(rounds * 0.5e9)))
    for name, rounds in budget.second_turns():
        got[name] += rounds * ROUND_S
        now[0] += (rounds + 6) * ROUND_S + setup_s
    return got, now[0]


@pytest.mark.parametrize("order", [1, -1])
def test_a_hard_workload_gets_what_the_easy_ones_leave_before_or_after_it(order):
    got, took = share_out(120, dict([("hard", 1000), ("a", 5), ("b", 5)][::order]))
    assert (got["a"], got["b"]) == (5, 5)
    assert 105 < got["hard"] <= 110
    assert took <= 120


def test_a_workload_that_lacks_little_is_finished_and_the_others_share_the_rest():
    got, took = share_out(200, {"hard": 1000, "near": 55, "harder": 5000, "easy": 2})
    assert got["near"] == 55
    assert got["hard"] == pytest.approx(got["harder"], abs=1)
    assert 195 < took <= 200


def test_the_setups_are_paid_for():
    got, took = share_out(100, dict.fromkeys("abcde", 1000), setup_s=8)
    assert 95 < took <= 100.01
    assert min(got.values()) >= 9


def test_a_spent_budget_still_gives_every_workload_its_turn():
    got, _ = share_out(10, dict.fromkeys("abc", 1000), setup_s=20)
    assert all(got.values())
