"""Prices from calibrations of an imaginary machine."""

import json

import pytest

from kerntax.accounting.breakdown import break_down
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
