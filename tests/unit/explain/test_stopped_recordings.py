"""Recordings whose passes stopped at different rounds, or that their budget ended."""

import pytest

from kerntax.explain.comparison import compare_modes, describe
from kerntax.explain.study import load_study
from tests.unit.recordings import World, write_recording

WORLDS = {"default": World(), "ibpb": World(switch=4300)}
EXTRA_NS = 2000 * 4000


def stopping(lacking_s=0):
    lacking = {"lacking_ns": lacking_s * 10**9, "lacking_rounds": lacking_s}
    return {"precision_pct": 0.5, "budget_ns": 10**10, "spent_ns": 10**10, **lacking}


def compared(*folders):
    return compare_modes(load_study([(None, folder) for folder in folders]))


def test_the_cpu_time_comes_from_all_rounds_and_the_causes_add_up_to_it(tmp_path):
    folder = write_recording(tmp_path, WORLDS, rounds=60, ledger_rounds=10, noise=0.03)
    (found,) = compared(folder).comparisons
    causes, (low, high) = found.attribution, found.attribution.cpu_delta_ns_ci
    assert causes.cpu_delta_ns == pytest.approx(found.effect.delta_ns, rel=1e-6)
    assert (low, high) == pytest.approx(found.effect.delta_ns_ci, rel=0.02)
    total = sum(cause.delta_ns for cause in causes.causes) + causes.unexplained_ns
    assert total == pytest.approx(causes.cpu_delta_ns, rel=1e-6)
    first = causes.causes[0]
    assert first.delta_ns_ci[0] < EXTRA_NS < first.delta_ns_ci[1]
    assert causes.unexplained_ns_ci[0] < 0 < causes.unexplained_ns_ci[1]


def test_a_slow_spell_during_the_ledger_rounds_is_not_a_sure_remainder(tmp_path):
    def spell(world):
        costs = "user", "read", "fault", "switch", "syscall_entry", "fault_entry"
        slow = world.but(**{name: 1.3 * getattr(world, name) for name in costs})
        return [slow] * 10 + [world] * 50

    worlds = {mode: spell(world) for mode, world in WORLDS.items()}
    folder = write_recording(tmp_path, worlds, rounds=60, ledger_rounds=10, noise=0.005)
    causes = compared(folder).comparisons[0].attribution
    assert causes.unexplained_ns < -0.2 * EXTRA_NS
    assert causes.unexplained_ns_ci[1] > 0


def test_a_recording_that_stopped_when_sure_has_a_wider_interval(tmp_path):
    plain, stopped = (
        compared(write_recording(tmp_path / str(bool(one)), WORLDS, noise=0.01, stopping=one))
        for one in (None, stopping())
    )
    widths = [one.comparisons[0].effect.margin.log_width for one in (plain, stopped)]
    assert widths[1] / widths[0] == pytest.approx(1.4**0.5)
    assert "budget-spent" not in {notice.code for notice in stopped.notices}


def test_one_warning_says_what_budget_all_the_workloads_would_take(tmp_path):
    folders = [
        write_recording(tmp_path / name, WORLDS, workload=name, stopping=stopping(lacking_s))
        for name, lacking_s in (("easy", 0), ("hard", 50), ("harder", 220))
    ]
    (message,) = (one.message for one in compared(*folders).notices if one.code == "budget-spent")
    assert "hard, harder" in message
    assert "easy" not in message
    assert "--budget 5min" in message


def test_one_mode_has_the_warning_too(tmp_path):
    folder = write_recording(tmp_path, {"default": World()}, stopping=stopping(25))
    notices = describe(load_study([(None, folder)])).notices
    assert any("--budget 40s" in notice.message for notice in notices)


@pytest.mark.parametrize(("added", "warned"), [(5, True), (12, False)])
def test_rounds_that_were_added_later_make_up_for_those_lacking(tmp_path, added, warned):
    first = write_recording(tmp_path / "first", WORLDS, stopping=stopping(12))
    found = compared(first, write_recording(tmp_path / "second", WORLDS, rounds=added, seed=1))
    assert found.comparisons[0].effect.runs == 10 + added
    assert ("budget-spent" in {notice.code for notice in found.notices}) == warned
