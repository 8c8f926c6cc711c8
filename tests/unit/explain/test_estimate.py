"""The estimate's model, on calibrations with known prices."""

import numpy as np
import pandas as pd
import pytest

from kerntax.explain.estimate.terms import ModeChange
from kerntax.explain.prices.demand import Demand
from kerntax.explain.prices.model import Prices
from kerntax.explain.prices.refill import most_refill
from kerntax.machine.mitigations.changes import Conditions, find_changes
from tests.unit.machines import ASKED_IBPB, ASKED_NOTHING, ASKED_SSBD, KPTI, PLAIN, reporting

PAGE_NS = 10
SIZES = (16, 256, 1024)
NO_SWITCHES = {"mm_switches": 0, "thread_switches": 0}
NO_THUNKS = reporting(spectre_v2="Vulnerable; IBPB: conditional; STIBP: conditional; RSB filling")


def timings(entry=0, entry_refill=0, switch=0, switch_refill=0, kernel=1.0, store_load=2):
    """A machine whose TLB and predictors hold 256 pages. Refill is per page."""
    call = 100 + entry
    pipe = 2 * call + 400 * kernel
    times = {
        ("fault", 0): call + 500 * kernel,
        ("pipe", 0): pipe,
        ("thread_ping_pong", 0): 2 * (pipe + 1000 * kernel),
        ("store_load", 0): store_load,
    }
    for pages in 0, *SIZES:
        work = PAGE_NS * pages + entry_refill * min(pages, 256)
        switching = 1000 * kernel + switch + switch_refill * min(pages, 256)
        times["work", pages] = PAGE_NS * pages
        times["syscall", pages] = call + work
        times["process_ping_pong", pages] = 2 * (pipe + switching + work)
    rows = [(*key, False, each_ns) for key, each_ns in times.items()]
    return pd.DataFrame(rows, columns=["loop", "pages", "traced", "each_ns"]).assign(boot="1")


def loops_of(table):
    return Prices(table).loops


def calibration(**machine):
    return loops_of(timings(**machine))


def side(machine=PLAIN, status=ASKED_NOTHING):
    return Conditions("mode", [machine], status)


def terms(modes, cpu_ns, kernel_ns=0, **events):
    kinds = ("syscalls", "faults", "interrupts", "mm_switches", "thread_switches")
    demand = Demand(dict.fromkeys(kinds, 0) | events, cpu_ns, kernel_ns)
    return {term.name: term.extra_ns for term, _ in ModeChange(demand, *modes).terms()}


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
    assert found["switch_refill"] == pytest.approx(100 * 8 * 256)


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
    assert ModeChange(None, *modes).unbounded() == []
    assert ModeChange(None, calibration(), after, differs).unbounded() == ["stibp"]


def test_a_slow_spell_in_one_calibration_leaves_the_true_cost_in_the_range():
    slowed = timings(entry=300).eval("each_ns = 1.5 * each_ns")
    modes = calibration(), loops_of(slowed), KPTI_ON[2]
    demand = Demand({"syscalls": 1000, "faults": 0, "interrupts": 0} | NO_SWITCHES, 10**5, 0)
    assert ModeChange(demand, *modes).cost(timed_apart=True).range_ns == pytest.approx(
        (300_000, 500_000)
    )
    assert ModeChange(demand, *modes).cost(timed_apart=False).range_ns == pytest.approx(
        (500_000, 500_000)
    )


def test_the_spread_between_boots_is_in_the_replicates():
    boots = [timings(entry=ns).assign(boot=str(ns)) for ns in (280, 300, 320)]
    times = loops_of(pd.concat(boots))("syscall")
    assert times[0] == 400
    # Student's t for three boots: 4.30 * 20 / sqrt(3).
    assert np.ptp(np.quantile(times, [0.025, 0.975])) / 2 == pytest.approx(49.7, rel=0.15)
