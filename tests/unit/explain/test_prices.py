"""Prices from calibrations of an imaginary machine."""

import json

import pandas as pd
import pytest

from kerntax.explain.comparison import compare_modes
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.ledger.corrections import total_up
from kerntax.explain.prices.calibration import PRICES
from kerntax.explain.prices.model import Prices, prices_of
from kerntax.explain.study import load_study
from kerntax.explain.tax import whole_costs
from kerntax.explain.top.prices import price_counters, read_calibrations
from kerntax.model.states import SYSCALL_ENTRY
from kerntax.recording import load_modes
from tests.unit.recordings import World, write_recording

GETPPID_NS = 75


class WorldWithNullSyscall(World):
    def calibration(self):
        (_, bare_ns, added_ns, totals), *others = super().calibration()
        getppid = {"syscall": (1, self.probe + GETPPID_NS, 1)}
        return [
            ("syscall", bare_ns + GETPPID_NS, added_ns, getppid),
            ("null_syscall", bare_ns, added_ns, totals),
            *others,
        ]


def corrected_each_ns(folder, kind, name):
    (mode,) = load_modes([(None, folder)])
    state = break_down(mode).states.set_index(["kind", "name"]).loc[kind, name]
    return state["corrected_ns"] / state["count"]


def test_a_syscall_that_does_less_than_getppid_keeps_its_time(tmp_path):
    world = WorldWithNullSyscall(read=30)
    write_recording(tmp_path, {"default": world})
    assert corrected_each_ns(tmp_path, "syscall", "read") == pytest.approx(30, abs=0.1)
    assert corrected_each_ns(tmp_path, "entry", "syscall") == pytest.approx(world.syscall_entry)


def test_a_recording_without_the_null_loop_compares_with_one_that_has_it(tmp_path):
    for name in "without", "with":
        write_recording(tmp_path / name, {"default": WorldWithNullSyscall()})
    path = tmp_path / "without/calibration.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if "null_syscall" not in line))
    study = load_study([(name, tmp_path / name) for name in ("without", "with")])
    (comparison,) = compare_modes(study).comparisons
    deltas = {cause.name: cause.delta_ns for cause in comparison.attribution.causes}
    assert "read" in deltas and deltas == pytest.approx(dict.fromkeys(deltas, 0), abs=1)


def test_noise_outside_the_null_syscalls_span_does_not_move_a_syscalls_time(tmp_path):
    write_recording(tmp_path, {"default": World(read=30, switches=0)}, rounds=3)
    path = tmp_path / "calibration.jsonl"
    timings = [json.loads(line) for line in path.read_text().splitlines()]
    for timing in timings:
        # Each has one bad round, which the medians of their difference would not ignore.
        if timing["loop"] == "syscall" and timing["traced"]:
            timing["ledger"]["syscall"]["time_ns"] *= 3 if timing["round"] == 0 else 1
        elif timing["loop"] == "syscall":
            timing["each_ns"] *= 2 if timing["round"] == 1 else 1
    path.write_text("".join(f"{json.dumps(timing)}\n" for timing in timings))
    assert corrected_each_ns(tmp_path, "syscall", "read") == pytest.approx(30, abs=0.1)


@pytest.mark.slow
def test_the_ledger_the_tax_graph_and_top_agree_on_a_price(tmp_path):
    write_recording(tmp_path / "a", {"default": World()}, noise=0.02)
    write_recording(
        tmp_path / "b", {"default": World(syscall_entry=400)}, noise=0.02, pti=True, boot="2"
    )
    (after,) = load_modes([(None, tmp_path / "b")])
    top = price_counters(*(read_calibrations(tmp_path / name)[0] for name in "ba"))
    whole_ns = corrected_each_ns(tmp_path / "b", *SYSCALL_ENTRY)
    assert whole_ns == pytest.approx(400, rel=0.05)
    assert whole_costs(after)[SYSCALL_ENTRY] == top.entry_ns["syscalls"] == pytest.approx(whole_ns)
    assert top.tax_ns == pytest.approx({"syscalls": 300}, rel=0.05)


@pytest.mark.slow
def test_kinds_reach_users_as_plain_strings(tmp_path):
    write_recording(tmp_path, {"default": World(), "ibpb": World(switch=900)}, rounds=2)
    (comparison,) = compare_modes(load_study([(None, tmp_path)])).comparisons
    found = comparison.attribution
    kinds = [cause.kind for cause in found.causes] + [one.leading_kind for one in found.groups]
    kinds += list(break_down(load_modes([(None, tmp_path)])[0]).states["kind"])
    assert "entry" in kinds and set(map(type, kinds)) == {str}


def test_a_calibration_round_that_was_cut_short_is_left_out(tmp_path):
    write_recording(tmp_path, {"default": World()}, rounds=3)
    path = tmp_path / "calibration.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-3]))
    prices = prices_of(load_modes([(None, tmp_path)])[0])
    assert len(prices.rounds) == 2
    assert prices.of(SYSCALL_ENTRY) == pytest.approx(World().syscall_entry)


@pytest.mark.parametrize(("scheduler_ns", "left"), [(0, (50, 0)), (40, (100, 10))])
def test_a_switch_of_address_space_is_priced_where_no_tracepoint_ends_it(scheduler_ns, left):
    """Ten switches, which cost 2 ns, and 3 ns more for the address space."""
    rows = [("syscall", "read", "", 0, 100), ("switch", "mm", "syscall: read", 10, 0)]
    rows += [("switch", "schedule", "", 0, scheduler_ns)] * bool(scheduler_ns)
    ledger = pd.DataFrame(rows, columns=["kind", "name", "other", "count", "time_ns"])
    ledger = ledger.assign(run=0, role="", thread=1, probes=0, from_user=False)
    prices = Prices(pd.DataFrame(), times_mm_switches=False)
    vars(prices)["each_ns"] = pd.Series({"thread_switch": 2.0, "mm_switch": 3.0}, PRICES).fillna(0)
    times = total_up(ledger, range(1), prices).means().set_index("name")["corrected_ns"]
    assert (times["read"], times.get("schedule", 0)) == left
    assert times.sum() == 100 + scheduler_ns
