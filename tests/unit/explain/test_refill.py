"""The models of refill, on an imaginary machine and programs whose footprints are known."""

from dataclasses import replace

import numpy as np
import pytest

from kerntax.explain.estimate.sums import add_up
from kerntax.explain.estimate.terms import Move
from kerntax.explain.prices.demand import demand_of
from kerntax.explain.prices.footprint import Footprint
from kerntax.explain.prices.refill import after_barriers, after_entries
from kerntax.machine.mitigations.changes import Conditions, find_changes
from kerntax.model.states import Kind
from kerntax.recording import load_modes
from tests.unit.calibrations import CALL_NS, SWITCH_NS, calibration, demand
from tests.unit.machines import ASKED_IBPB, ASKED_NOTHING, KPTI, PLAIN
from tests.unit.recordings import World, write_recording

TURNS, BARRIER_NS, COLD_BLOCK_NS = 1000, 800, 20
WARM = calibration(everyday=True)
UNDER_IBPB = calibration(
    everyday=True, switch=BARRIER_NS, cold_kernel=0.5, cold_block=COLD_BLOCK_NS
)
UNDER_KPTI = calibration(everyday=True, entry=300, entry_refill=20, cold_entry=1.0)
PLAIN_SIDE, IBPB_SIDE, KPTI_SIDE = (
    Conditions("mode", [machine], status)
    for machine, status in ((PLAIN, ASKED_NOTHING), (PLAIN, ASKED_IBPB), (KPTI, ASKED_NOTHING))
)
IBPB_ON, KPTI_ON = (find_changes(PLAIN_SIDE, other) for other in (IBPB_SIDE, KPTI_SIDE))


def sampled(block_ns, samples=1000):
    """The footprint that samples show of code with these times for its blocks in each turn."""
    shares = np.random.default_rng(1).lognormal(0, 1, len(block_ns)) * block_ns  # as stalls do
    hits = np.random.default_rng(2).multinomial(samples, shares / shares.sum())
    return Footprint(hits[hits > 0], TURNS * sum(block_ns) / samples)


def switching(user_ns=0, calls=None, **footprints):
    """A process that does this in each turn, on top of a ping-pong's write, read and switch."""
    calls = {Kind.SYSCALL.state(name): own for name, own in (calls or {}).items()}
    kernel_ns = TURNS * sum(count * each_ns for count, each_ns in calls.values())
    return replace(
        demand(kernel_ns + TURNS * (user_ns + 10**5), kernel_ns, mm_switches=TURNS),
        user_ns=TURNS * user_ns,
        switch_ns=TURNS * SWITCH_NS,
        kernel_work={s: (TURNS * n, TURNS * n * each_ns) for s, (n, each_ns) in calls.items()},
        **footprints,
    )


def refill(workload, modes=(WARM, UNDER_IBPB, IBPB_ON), events=TURNS):
    """The low end, the best figure and the high end, for one event."""
    cost = add_up(Move(workload, *modes), timed_apart=False).cost(lambda term: term.is_refill)
    return cost.range_ns[0] / events, cost.best_ns / events, cost.range_ns[1] / events


def test_a_tight_loop_refills_nothing_and_varied_code_of_the_same_time_much():
    tight, varied = (
        refill(switching(20_000, user_code=sampled([20_000 / blocks] * blocks)))
        for blocks in (2, 500)
    )
    assert tight[1] < 5 * COLD_BLOCK_NS
    assert varied[0] < 500 * COLD_BLOCK_NS < varied[2] < 6 * varied[0]


def test_code_that_runs_in_few_turns_counts_for_little_however_long_the_recording():
    hot, rare = [20] * 200, [0.05] * 5000
    low, best, high = refill(switching(4250, user_code=sampled(hot + rare, samples=100_000)))
    assert low < 250 * COLD_BLOCK_NS < high
    assert best < 400 * COLD_BLOCK_NS


def test_samples_without_a_place_are_taken_to_be_like_the_others():
    half = sampled([40] * 100)
    placed, with_jit = (
        refill(switching(8000, user_code=code))[1] for code in (half, replace(half, placed=0.5))
    )
    assert with_jit == pytest.approx(2 * placed, rel=0.05)


def test_processes_that_crowd_each_other_out_of_the_predictors_lose_less_to_a_barrier():
    small = switching(8000, user_code=sampled([40] * 200))
    large = switching(400_000, user_code=sampled([40] * 10_000, samples=30_000))
    assert refill(replace(small, company=(small, large)))[1] < refill(small)[1] / 5


def test_without_samples_the_range_holds_both_a_tight_loop_and_varied_code():
    low, _, high = refill(switching(20_000))
    assert low <= 0 < 1000 * COLD_BLOCK_NS < high


def test_only_the_first_call_of_a_kind_in_a_turn_runs_cold():
    code = sampled([20] * 1000)
    repeated = refill(switching(calls={"read": (4, CALL_NS)}, kernel_code=code))
    different = refill(switching(calls=dict.fromkeys("abcd", (1, CALL_NS)), kernel_code=code))
    assert (repeated[1], different[1]) == pytest.approx((CALL_NS / 2, 4 * CALL_NS / 2), rel=0.1)


def test_a_long_copy_in_the_kernel_is_no_long_refill():
    copying = switching(calls={"read": (1, 50_000)}, kernel_code=sampled([20] * 50 + [49_000]))
    assert refill(copying)[2] < 2000


def test_where_programs_keep_starting_the_predictors_may_be_cold_anyway():
    code = sampled([40] * 500)
    low, _, high = refill(switching(20_000, {"execve": (0.25, 10**5)}, user_code=code))
    assert low == 0 < 500 * COLD_BLOCK_NS < high


@pytest.mark.parametrize("calls", [("read",), ("read", "write")])
def test_the_switches_are_sure_only_if_a_process_answers(calls):
    last = switching(calls=dict.fromkeys(calls, (1, 300)))
    last = replace(last, events=last.events | {"syscalls": TURNS * len(calls)})
    move = Move(replace(last, processes={"wc": last}), WARM, UNDER_IBPB, IBPB_ON)
    low, _ = add_up(move, timed_apart=False).cost().range_ns
    assert (low > TURNS * BARRIER_NS) == ("write" in calls)


def test_one_boot_under_ibpb_shows_what_two_modes_do_but_the_barrier():
    workload = switching(200_000, user_code=sampled([400] * 500))
    cold = replace(workload, switch_ns=TURNS * (1.5 * SWITCH_NS + BARRIER_NS))
    both = add_up(Move(workload, WARM, UNDER_IBPB, IBPB_ON), timed_apart=False).cost()
    alone = after_barriers(UNDER_IBPB, cold).cost()
    assert alone.best_ns + TURNS * BARRIER_NS == pytest.approx(both.best_ns, rel=0.02)
    assert after_barriers(WARM, workload).cost().range_ns == (0, 0)


def calling(each_ns):
    return replace(
        demand(TURNS * (each_ns + 400), TURNS * each_ns, syscalls=TURNS),
        user_ns=0,
        kernel_work={Kind.SYSCALL.state("read"): (TURNS, TURNS * each_ns)},
    )


def test_under_kpti_a_call_like_the_loops_refills_as_they_do_and_a_longer_one_less_than_pro_rata():
    usual, long = (refill(calling(n * CALL_NS), (WARM, UNDER_KPTI, KPTI_ON)) for n in (1, 100))
    assert usual == pytest.approx((CALL_NS / 1.4, CALL_NS, CALL_NS * 1.4), rel=0.01)
    assert long[0] == pytest.approx(usual[0])
    assert 10 * CALL_NS < long[1] < long[2] < 100 * CALL_NS


def test_the_way_back_from_kpti_saves_what_the_way_there_costs():
    there = refill(calling(20 * CALL_NS), (WARM, UNDER_KPTI, KPTI_ON))[1]
    modes = UNDER_KPTI, WARM, find_changes(KPTI_SIDE, PLAIN_SIDE)
    assert refill(calling(20 * CALL_NS + there), modes)[1] == pytest.approx(-there)


def test_one_boot_under_kpti_shows_a_refill_only_without_pcid():
    flushed = after_entries(UNDER_KPTI, calling(2 * CALL_NS), emulated=False).cost()
    assert flushed.best_ns == pytest.approx(TURNS * CALL_NS)
    with_pcid = calibration(everyday=True, entry=300, entry_refill=5)  # the 5 is noise
    assert after_entries(with_pcid, calling(CALL_NS), emulated=False).cost().range_ns[1] < 1


def test_a_demand_has_the_bare_times_and_its_processes_add_up_to_it(tmp_path):
    world = World(cold_probes=50)
    (mode,) = load_modes([(None, write_recording(tmp_path, {"default": world}, rounds=3))])
    whole, (process,) = demand_of(mode), demand_of(mode).processes.values()
    assert (whole.events["syscalls"], whole.events["faults"]) == (world.reads, world.faults)
    assert whole.in_kernel == {"faults": 0, "interrupts": 0}
    kernel_ns = world.reads * world.read + world.faults * world.fault
    truth = world.cpu_ns, kernel_ns, world.user
    assert (whole.cpu_ns, whole.kernel_ns, whole.user_ns) == pytest.approx(truth, rel=0.001)
    assert process == replace(whole, processes={})
