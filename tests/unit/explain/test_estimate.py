"""The estimate's model, on calibrations with known prices."""

import numpy as np
import pandas as pd
import pytest

from kerntax.explain.estimate.code_terms import unbounded
from kerntax.explain.estimate.sums import add_up
from kerntax.explain.estimate.terms import Move
from kerntax.explain.prices.costs import Bracket, Cost
from kerntax.explain.prices.loops import beside
from kerntax.explain.prices.refill_bound import most_refill
from kerntax.machine.mitigations.changes import Conditions, find_changes
from tests.unit.calibrations import PAGE_NS, calibration, demand, loops_of, timings
from tests.unit.machines import ASKED_IBPB, ASKED_NOTHING, ASKED_SSBD, KPTI, PLAIN, reporting

NO_THUNKS = reporting(spectre_v2="Vulnerable; IBPB: conditional; STIBP: conditional; RSB filling")


def side(machine=PLAIN, status=ASKED_NOTHING):
    return Conditions("mode", [machine], status)


def terms(modes, cpu_ns, kernel_ns=0, **events):
    sums = add_up(Move(demand(cpu_ns, kernel_ns, **events), *modes), timed_apart=False)
    return {term.name: term.extra_ns for term in sums.terms}


UNDER_KPTI = calibration(entry=300, entry_refill=5)
KPTI_ON = calibration(), UNDER_KPTI, find_changes(side(), side(KPTI))


@pytest.mark.parametrize(
    ("between_ns", "refill_ns"), [(0, 0), (100 * PAGE_NS, 500), (10**6, 5 * 256)]
)
def test_refill_is_bounded_by_the_time_between_crossings(between_ns, refill_ns):
    found = terms(KPTI_ON, 1000 * (100 + between_ns), syscalls=1000)
    assert found == pytest.approx({"syscalls": 300_000, "entry_refill": 1000 * refill_ns})


def test_the_way_back_saves_what_the_way_there_costs():
    modes = UNDER_KPTI, calibration(), find_changes(side(KPTI), side())
    found = terms(modes, 1000 * (400 + 100 * (PAGE_NS + 5)), syscalls=1000)
    assert found == pytest.approx({"syscalls": -300_000, "entry_refill": -500_000})


def test_refill_allows_for_a_mix_of_short_and_long_gaps():
    between, refill = np.array([[10.0], [100.0]]), np.array([[0.0], [50.0]])
    assert most_refill(between, refill, np.array([10.0])) == pytest.approx([5])


def test_a_loop_counts_only_if_a_differing_mitigation_acts_on_it():
    noisy = calibration(entry=20, switch=4000, switch_refill=8, store_load=3)
    modes = calibration(), noisy, find_changes(side(), side(status=ASKED_IBPB))
    found = terms(modes, 10**9, syscalls=10**5, mm_switches=100)
    assert "syscalls" not in found
    assert found["mm_switches"] == pytest.approx(400_000)
    assert found["switch_refill"] == pytest.approx(2 * 100 * 8 * 256)  # twice, for predictors


def test_thunks_are_bounded_by_the_time_in_the_kernel():
    modes = calibration(), calibration(kernel=1.1), find_changes(side(NO_THUNKS), side())
    found = terms(modes, 10**9, kernel_ns=10**6, syscalls=10)
    assert found == pytest.approx({"syscalls": 0, "kernel_code": 10**5})


def test_ssbd_is_bounded_by_the_store_load_loop():
    differs = find_changes(side(), side(status=ASKED_SSBD))
    found = terms((calibration(), calibration(store_load=3), differs), 1000, kernel_ns=200)
    assert found == pytest.approx({"user_code": 400, "kernel_code": 100})


def test_identical_modes_have_no_terms():
    modes = calibration(), UNDER_KPTI, find_changes(side(), side())
    assert terms(modes, 10**6, syscalls=1000) == {}


def test_stibp_is_bounded_by_the_indirect_calls():
    always = "Mitigation: Retpolines; IBPB: conditional; STIBP: {}; RSB filling"
    sides = (side(reporting(spectre_v2=always.format(word))) for word in ("disabled", "forced"))
    differs, plain = find_changes(*sides), timings()
    before, after = (
        loops_of(pd.concat([plain, plain[:1].assign(loop="indirect_call", each_ns=each_ns)]))
        for each_ns in (2, 10)
    )
    modes = before, after, differs
    assert terms(modes, 1000, kernel_ns=200) == pytest.approx({"indirect_branches": 4 * 800})
    assert unbounded(Move(None, *modes)) == []
    assert unbounded(Move(None, calibration(), after, differs)) == ["stibp"]


def test_a_slow_spell_in_one_calibration_leaves_the_true_cost_in_the_range():
    slowed = timings(entry=300).eval("each_ns = 1.5 * each_ns")
    modes = calibration(), loops_of(slowed), KPTI_ON[2]
    move = Move(demand(10**5, syscalls=1000), *modes)
    assert add_up(move, timed_apart=True).cost().range_ns == pytest.approx((300_000, 500_000))
    assert add_up(move, timed_apart=False).cost().range_ns == pytest.approx((500_000, 500_000))


def test_loops_that_took_turns_differ_by_no_more_than_in_each_round():
    speeds = 1, 1, 1, 1.5, 1.5, 1.5, 1.5
    plain, dearer = (
        pd.concat(
            timings().assign(pair=n).eval(f"each_ns = {speed} * each_ns + {extra}")
            for n, speed in enumerate(speeds)
        )
        for extra in (0, 30)
    )
    dearer.loc[dearer["pair"] == 6, "each_ns"] /= 1.5  # the slow spell ended within that round
    before = loops_of(plain)
    assert loops_of(dearer)("fault")[0] < before("fault")[0]
    assert (beside(dearer, plain, before)("fault") - before("fault"))[0] == pytest.approx(30)


THUNKS = {"retpoline": Bracket.around(Cost(70_000, (60_000, 90_000)))}


def test_thunks_that_go_away_save_their_sampled_price():
    modes = calibration(kernel=1.1), calibration(), find_changes(side(), side(NO_THUNKS))
    sums = add_up(Move(demand(10**9, 10**6), *modes, THUNKS), timed_apart=False)
    assert [(term.name, term.basis) for term in sums.terms] == [("kernel_code", "sampled")]
    assert sums.cost() == Cost(-70_000, (-90_000, -60_000))


def test_thunks_in_a_fault_are_not_saved_twice():
    modes = calibration(kernel=1.1), calibration(), find_changes(side(), side(NO_THUNKS))
    sums = add_up(Move(demand(10**9, 10**6, faults=200), *modes, THUNKS), timed_apart=False)
    assert sums.terms[0].extra_ns == pytest.approx(-10_000)
    assert sums.cost().range_ns[1] == pytest.approx(-60_000)


def test_ssbd_most_likely_slows_a_program_as_it_does_everyday_code():
    before, after = calibration(everyday=True), calibration(everyday=True, store_load=6, user=1.05)
    move = Move(demand(1000), before, after, find_changes(side(), side(status=ASKED_SSBD)))
    cost = add_up(move, timed_apart=False).cost()
    assert (cost.best_ns, *cost.range_ns) == pytest.approx((50, 0, 2000))


def test_the_spread_between_boots_is_in_the_replicates():
    boots = [timings(entry=ns).assign(boot=str(ns)) for ns in (280, 300, 320)]
    times = loops_of(pd.concat(boots))("syscall")
    assert times[0] == 400
    # Student's t for three boots: 4.30 * 20 / sqrt(3).
    assert np.ptp(np.quantile(times, [0.025, 0.975])) / 2 == pytest.approx(49.7, rel=0.15)
