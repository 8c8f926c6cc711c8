"""`top`'s rates for processes whose true rate is known, under probes that cost 100 ns."""

import pandas as pd
import pytest

from kerntax.explain.top.pace import Pace
from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import rates_of
from kerntax.explain.top.window import COUNTERS, Window

SECOND = 10**9
WINDOW = SECOND // 10


def rates(seconds=3, processes=1, **figures):
    """After so many alike seconds, in a tenth of each of which each process had these figures."""
    row = {"name": "a", "cgroup": 1, **dict.fromkeys((*COUNTERS, "sleeps"), 0)} | figures
    rows = pd.DataFrame([row | {"pid": 7 + number} for number in range(processes)])
    window = Window(SECOND, WINDOW, 0, rows, attached_ns=WINDOW, probe_ns=100)
    *_, last = map(Pace().judge, [window] * seconds)
    return rates_of(last, CounterPrices({}, {}), "process", {}).total


@pytest.mark.parametrize("cpus", [0.5, 1, 4])
def test_a_busy_process_is_faster_between_the_windows(cpus):
    # A call takes 100 ns bare and 200 ns under the probes.
    found = rates(1, syscalls=cpus * WINDOW / 200, irqs=25, inside=cpus, outside=cpus)
    true = cpus * (WINDOW / 200 + (SECOND - WINDOW) / 100)
    assert found["syscalls_per_s"] == pytest.approx(true, rel=0.001)
    assert found["irqs_per_s"] == 250


def test_a_paced_process_keeps_its_rate():
    found = rates(syscalls=100_000, sleeps=10, switches=10, inside=0.2, outside=0.1)
    assert (found["syscalls_per_s"], found["switches_per_s"]) == pytest.approx((1e6, 100))


def test_a_paced_process_is_not_inflated_when_noise_hides_its_extra_cpu_time():
    found = rates(syscalls=10_000, sleeps=10, switches=10, inside=0.03, outside=0.03)
    assert found["syscalls_per_s"] == pytest.approx(100_000, rel=0.01)


def test_one_that_sleeps_only_for_a_busy_partner_is_held_back_too():
    # A turn has 4 probes, and takes 1,600 ns of CPU time without them.
    turns = 0.5 * WINDOW / 2000
    found = rates(3, 2, syscalls=2 * turns, sleeps=turns, switches=turns, inside=0.5, outside=0.5)
    true = 2 * (turns + 0.5 * (SECOND - WINDOW) / 1600)
    assert (found["syscalls_per_s"], found["switches_per_s"]) == pytest.approx((2 * true, true))


def test_a_process_without_cpu_times_still_has_a_rate():
    found = rates(syscalls=10, sleeps=1, inside=float("nan"), outside=float("nan"))
    assert found["syscalls_per_s"] == pytest.approx(100)
