"""The recorder's own stopping rule, compiled as a library and fed with seeded times."""

import ctypes
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache

import numpy as np

from kerntax.statistics import measure_effect
from tests.conftest import ROOT
from tests.unit.simulated_runs import series_of

PASSES = "bare", "ticks", "ledger", "counters", "sample", "tax", "offcpu"
ROWS = 400  # more than any simulation's budget allows


class _Wishes(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("sides", "settings", "passes", "runs")),
        ("precision_pct", ctypes.c_double),
        ("budget_ns", ctypes.c_int64),
    )


class _Outcome(ctypes.Structure):
    _fields_ = (
        ("pass_rounds", ctypes.c_int * len(PASSES)),
        *((name, ctypes.c_double) for name in ("ratio", "log_width")),
        *((name, ctypes.c_int64) for name in ("spent_ns", "lacking_ns")),
    )


@dataclass
class Outcome:
    rounds: dict
    ratio: float
    log_width: float
    spent_s: float
    lacking_s: float


@cache
def _library():
    recorder = ROOT / "tools/recorder"
    sources = [recorder / "session/plan.c", recorder / "session/precision.c"]
    sources.append(ROOT / "tests/unit/statistics/plan_driver.c")
    with tempfile.NamedTemporaryFile(suffix=".so", dir=ROOT / "build") as library:
        flags = "-O2", "-shared", "-fPIC", "-iquote", recorder, "-o", library.name
        subprocess.run(["cc", *flags, *sources, "-lm"], check=True)
        loaded = ctypes.CDLL(library.name)
    loaded.follow.restype = ctypes.c_bool
    return loaded


def follow(times, passes="bare", *, pass_s=0.4, settings=0, runs=0, precision=0, budget_s=0):
    """`times` has a row for each round that may be made, and a column for each side."""
    times = np.ascontiguousarray(times, float)
    rows, sides = times.shape
    mask = sum(1 << PASSES.index(name) for name in passes.split(","))
    wishes = _Wishes(sides, settings or sides, mask, runs, precision, int(budget_s * 1e9))
    found, pace = _Outcome(), ctypes.c_double(pass_s * 1e9)
    assert _library().follow(ctypes.byref(wishes), times.ctypes, rows, pace, ctypes.byref(found))
    rounds = {name: n for name, n in zip(PASSES, found.pass_rounds, strict=True) if n}
    return Outcome(
        rounds, found.ratio, found.log_width, found.spent_ns / 1e9, found.lacking_ns / 1e9
    )


def side_of(times, mode, stopped=True):
    rounds = [str(number) for number in range(len(times))]
    return series_of(times, mode, aligned=False, pair=rounds, stopped_when_sure=stopped)


def printed(times):
    """What the analysis makes of the rounds of two sides."""
    return measure_effect(side_of(times[:, 0], "a"), side_of(times[:, 1], "b"))


def _standard(values, mean, variance):
    return (values - mean) / np.sqrt(variance)


# Each gives the errors of single runs, with a mean of 0 and a variance of 1.
SHAPES = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "skewed": lambda rng, size: rng.exponential(1, size) - 1,
    "outliers": lambda rng, size: _standard(
        rng.standard_normal(size) + 10 * (rng.random(size) < 0.05), 0.5, 1 + 100 * 0.05 * 0.95
    ),
}


def draw(rng, shape, spread, ratio):
    """`spread` is that of a round's ratio. The machine's speed wanders by far more."""
    speed = rng.lognormal(0, 0.1, (ROWS, 1))
    return 2e8 * speed * [1, ratio] * (1 + spread / np.sqrt(2) * SHAPES[shape](rng, (ROWS, 2)))


def missed_pct(shape, spread, ratio, trials, *, allowance=True):
    """How often the interval misses after the default rule, and the mean number of rounds."""
    rng, misses, rounds = np.random.default_rng([len(shape), round(spread * 1e4)]), 0, 0
    for _ in range(trials):
        found = follow(draw(rng, shape, spread, ratio))
        made = found.rounds["bare"]
        width = found.log_width / (1 if allowance else np.sqrt(1 + 4 / made))
        misses += abs(np.log(found.ratio / ratio)) > width
        rounds += made
    return 100 * misses / trials, rounds / trials
