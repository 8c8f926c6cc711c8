"""Find when a logged benchmark ran, from what the kernel took from its ticks.

Interrupts, faults and waits lengthen the ticks that they hit. At the true offset, taking them out
leaves each tick at its usual time; at any other it leaves long ticks and makes impossibly short
ones. Offsets are scored by the likelihood of what is left.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.statistics.intervals import Floats

_POSSIBLE = 10.0  # offsets whose log-likelihood is this close to the best cannot be ruled out
# The model's own errors add up over the ticks, so that limit grows by this share of what the fit
# explains.
_MISFIT = 0.25
_COARSE_STEPS, _FINE_STEPS = 3, 24  # in a tick
_COARSE_TICKS, _FINE_TICKS = 64, 384
_MAX_OFFSETS = 50_000
# Of a tick: kernel work at the same place in every tick pulls the fit that far.
_MODEL_ERROR = 1 / 3
_PEAKS = 8
_NEIGHBOURS = 9


@dataclass(frozen=True, eq=False)
class KernelTime:
    """A thread's time outside its user code, summed from its start up to each of `time_ns`.

    `blur_ns` is how far that time typically is from where it happened, since slices sum it.
    """

    time_ns: Floats
    total_ns: Floats
    blur_ns: float


@dataclass(frozen=True)
class Offset:
    """`good` says that the ticks are placed to within half of one."""

    offset_ns: float
    uncertainty_ns: float
    good: bool


def kernel_time(start_ns: Floats, end_ns: Floats, time_ns: Floats) -> KernelTime:
    """From rows whose time is spread evenly over their length."""
    some = time_ns > 0
    start_ns, end_ns, time_ns = start_ns[some], end_ns[some], time_ns[some]
    if not len(time_ns):
        return KernelTime(np.zeros(1), np.zeros(1), 0.0)
    edges, at = np.unique(np.r_[start_ns, end_ns], return_inverse=True)
    density = time_ns / (end_ns - start_ns)
    slope = np.cumsum(np.bincount(at, np.r_[density, -density]))
    # A row of one state is exact, and the time of one that shares its slice may be anywhere in it.
    blur = np.average(end_ns - start_ns - time_ns, weights=time_ns) / 2
    return KernelTime(edges, np.r_[0, np.cumsum(slope[:-1] * np.diff(edges))], float(blur))


def fit_offset(
    start_ns: Floats,
    time_ns: Floats,
    usual_ns: Floats,
    kernel: KernelTime,
    bounds: tuple[float, float],
) -> Offset:
    """The offset within `bounds` to add to `start_ns`. `usual_ns` is from other runs, or NaN."""
    low, high = bounds
    tick_ns = max(float(np.median(time_ns)), 1.0)
    if high - low <= tick_ns / _FINE_STEPS:
        return Offset((low + high) / 2, (high - low) / 2, True)
    # Each expectation is judged by itself: what the kernel takes in every run is in one of them.
    excesses = _excess(time_ns, usual_ns)
    fits = [_search(start_ns, time_ns, tick_ns, one, kernel, bounds) for one in excesses]
    best = min(fits, key=lambda fit: fit.uncertainty_ns)
    if any(fit.good and abs(fit.offset_ns - best.offset_ns) > tick_ns for fit in fits):
        return Offset(best.offset_ns, max(best.offset_ns - low, high - best.offset_ns), False)
    return best


def _search(
    start_ns: Floats,
    time_ns: Floats,
    tick_ns: float,
    excess: Floats,
    kernel: KernelTime,
    bounds: tuple[float, float],
) -> Offset:
    low, high = bounds

    def losses(offsets: Floats, ticks: int) -> Floats:
        chosen, plain = _telling(excess, ticks)
        starts = start_ns[chosen, None] + offsets
        taken = np.interp(starts + time_ns[chosen, None], kernel.time_ns, kernel.total_ns)
        taken -= np.interp(starts, kernel.time_ns, kernel.total_ns)
        taken -= np.median(taken[plain], axis=0)
        return np.asarray(_loss(excess[chosen, None] - taken, _noise(excess, tick_ns)).sum(axis=0))

    step = max(tick_ns / _COARSE_STEPS, (high - low) / _MAX_OFFSETS)
    coarse = np.r_[np.arange(low, high, step), high]
    peaks = _lowest_apart(coarse, losses(coarse, _COARSE_TICKS), 2.5 * step)
    fine_step = step * _COARSE_STEPS / _FINE_STEPS
    around = np.arange(-2 * step, 2 * step + fine_step / 2, fine_step)
    fine = np.unique((peaks[:, None] + around).clip(low, high))
    loss = losses(fine, _FINE_TICKS)
    # Among wrong offsets one is still the least bad, so the best must also beat taking nothing out,
    # by more than chance gives over so many ticks.
    gain = losses(np.array([-np.inf]), _FINE_TICKS)[0] - loss.min()
    explains = gain > _POSSIBLE + np.sqrt(min(len(time_ns), _FINE_TICKS))
    loss -= loss.min()
    # Not only the best: kernel work at a tick's edge fits two offsets, nearly a tick apart.
    possible = fine[loss <= _POSSIBLE + _MISFIT * max(gain, 0)]
    best = float(possible[0] + possible[-1]) / 2
    spread = np.hypot(possible[-1] - best + fine_step, kernel.blur_ns)
    uncertainty = max(best - low, high - best)
    if explains:
        uncertainty = min(uncertainty, max(float(spread), _MODEL_ERROR * tick_ns))
    return Offset(best, uncertainty, bool(uncertainty <= tick_ns / 2))


def _excess(time_ns: Floats, usual_ns: Floats) -> list[Floats]:
    """Each tick's time above its neighbours', and above its own in other runs.

    The first shows what the kernel takes in every run, and the second sees through uneven work.
    Both follow the machine's slow spells.
    """

    def local(values: Floats) -> Floats:
        rolling = pd.Series(values).rolling(_NEIGHBOURS, center=True, min_periods=1)
        return rolling.median().to_numpy()

    excess = [time_ns - local(time_ns)]
    if (usual_ns > 0).all():
        excess.append(time_ns - usual_ns * local(time_ns / usual_ns))
    return excess


def _noise(excess: Floats, tick_ns: float) -> float:
    return max(1.5 * float(np.median(np.abs(excess))), tick_ns / 1000)


def _loss(left_ns: Floats, noise_ns: float) -> Floats:
    """Student's t, with the longer tail above: a hypervisor lengthens ticks unseen."""
    return np.asarray(np.where(left_ns > 0, 1.0, 2.0) * np.log1p((left_ns / noise_ns) ** 2 / 2))


def _telling(excess: Floats, limit: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The longest ticks and an even spread of all, and which of the result are the latter."""
    size = len(excess)
    spread = np.linspace(0, size - 1, min(size, limit // 2)).astype(np.intp)
    longest = np.argsort(-excess)[: limit // 2]
    chosen = np.arange(size) if size <= limit else np.union1d(spread, longest)
    return chosen, np.isin(chosen, spread)


def _lowest_apart(offsets: Floats, loss: Floats, distance: float) -> Floats:
    found: list[float] = []
    while len(found) < _PEAKS and np.isfinite(loss).any():
        found.append(offsets[loss.argmin()])
        loss = np.where(np.abs(offsets - found[-1]) < distance, np.inf, loss)
    return np.array(found)
