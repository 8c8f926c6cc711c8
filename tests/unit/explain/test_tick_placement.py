"""Dividing rows between ticks, and fitting a log to a trace."""

import numpy as np
import pandas as pd
import pytest

from kerntax.explain.ticks.log_fit import fit_offset, kernel_time
from kerntax.explain.ticks.overlap import divide

COLUMNS = ["run", "thread", "start_ns", "end_ns"]
TICK_NS = 1e6


def pieces(rows, ticks):
    found = divide(pd.DataFrame(rows, columns=COLUMNS), pd.DataFrame(ticks, columns=COLUMNS))
    return list(zip(found.row, found.tick, found.own, found.share, found.first, strict=True))


def test_time_is_divided_by_overlap_and_counts_go_to_the_start():
    ticks = [(0, 1, 100, 200), (0, 1, 200, 300), (0, 1, 400, 500)]
    rows = [(0, 1, 150, 550), (0, 1, 200, 200), (0, 1, 300, 400), (0, 1, 0, 200), (1, 1, 100, 200)]
    assert pieces(rows, ticks) == [
        (0, 0, True, 0.125, True),
        (0, 1, True, 0.25, False),
        (0, 2, True, 0.25, False),
        (1, 1, True, 1.0, True),
        (3, 0, True, 0.5, False),
    ]


def test_other_threads_work_counts_once_and_a_ticking_threads_only_for_itself():
    ticks = [(0, 1, 100, 300), (0, 2, 200, 500), (0, 3, 210, 220)]
    rows = [(0, 9, 100, 500), (0, 2, 100, 200), (0, 9, 500, 600), (0, 9, 10, 20)]
    assert [piece for piece in pieces(rows, ticks) if piece[3]] == [
        (0, 0, False, 0.5, True),
        (0, 1, False, 0.5, False),
    ]


def simulated(seed, noise):
    """400 uneven ticks that begin 1 s into a trace of 3 s, with interruptions all through it."""
    random = np.random.default_rng(seed)
    usual = TICK_NS * random.uniform(0.7, 1.3, 400)
    gaps, lengths = random.exponential(4e6, 750), random.exponential(1e5, 750) + 1
    starts = np.cumsum(gaps + lengths) - lengths
    work = np.r_[1e9, usual * (1 + random.normal(0, noise, 400))].cumsum()
    edges = work + np.r_[0, lengths.cumsum()][np.searchsorted(gaps.cumsum(), work)]
    log = (edges[:-1] - edges[0], np.diff(edges), usual)
    return edges[0], log, kernel_time(starts, starts + lengths, lengths)


@pytest.mark.parametrize("seed", range(5))
def test_a_fit_finds_the_offset_among_thousands_of_ticks(seed):
    truth, log, stolen = simulated(seed, 0.01)
    fit = fit_offset(*log, stolen, (0, 2.5e9))
    assert fit.good
    assert abs(fit.offset_ns - truth) <= fit.uncertainty_ns <= TICK_NS / 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_another_runs_trace_and_drowning_noise_are_poor_fits(seed):
    (_, log, _), (_, noisy, stolen) = simulated(seed, 0.01), simulated(seed + 100, 0.3)
    assert not fit_offset(*log, stolen, (0, 2.5e9)).good
    assert not fit_offset(*noisy, stolen, (0, 2.5e9)).good


def test_tight_bounds_place_a_log_without_any_events():
    _, log, _ = simulated(0, 0.01)
    fit = fit_offset(*log, kernel_time(*np.empty((3, 0))), (5e6, 5.4e6))
    assert fit.good
    assert fit.uncertainty_ns == pytest.approx(2e5, rel=0.2)
