"""The probes' shortcuts, run in user space beside the state machine that they stand in for."""

import subprocess

from tests.live.conftest import PROGRAMS


def test_each_shortcut_does_just_what_the_state_machine_does():
    printed = subprocess.check_output([PROGRAMS / "shortcuts"], text=True)
    counts = [[int(word) for word in line.split()] for line in printed.splitlines()]
    assert sum(taken > 1000 for taken, _ in counts) == 9
    assert all(declined > 1000 for _, declined in counts)


def test_two_busy_keys_do_not_share_a_hint_for_long():
    bookings, slow = map(int, subprocess.check_output([PROGRAMS / "hints"]).split())
    assert 2 < slow < bookings / 100
