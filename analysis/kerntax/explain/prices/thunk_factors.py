"""What a sample at a thunk stands for on this CPU, from small programs run with and without it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Interval

# These make the CPU wait every time, so most of their samples come just after them. The others
# mostly run as predicted, and what comes after them says nothing.
_STALLING = ("retpoline", "lfence", "safe_ret")
_FEWEST_SAMPLES = 20


@dataclass(frozen=True)
class Factor:
    """The cost of a form of thunk over the time sampled at it, with its range among the programs.

    That time includes the wait after the thunk if `with_waits`. `each_ns` is what one pass costs.
    """

    best: float
    range: Interval
    each_ns: float
    with_waits: bool


def form_of(mitigation: str, variant: str = "") -> str:
    """The recorder's name for the thunk. A compiler's are the forms without a variant."""
    forms = {"LFENCE form": "lfence", "untrained return": "untrained"}
    usual = {"rethunk": "safe_ret", "call-depth": "call_depth"}
    return forms.get(variant) or usual.get(mitigation, mitigation)


def shows_waits(form: str, mode: RecordedMode) -> bool:
    """Whether the samples just after such a thunk count. An emulator predicts nothing."""
    return form in _STALLING and not mode.first.machine.emulated


def find_factor(form: str, sources: Sequence[RecordedMode], *, in_cycles: bool) -> Factor | None:
    """From the first of `sources` that calibrated this form with the same kind of sampler."""
    for source in sources:
        lines = source.calibration().dropna(subset="thunk")
        if lines.empty:
            continue
        trials = pd.DataFrame(lines["thunk"].tolist()).assign(each_ns=lines["each_ns"].to_numpy())
        trials = trials.query("form == @form and in_cycles == @in_cycles and samples > 0")
        if factor := _factor(trials, with_waits=shows_waits(form, source)):
            return factor
    return None


def _factor(trials: pd.DataFrame, *, with_waits: bool) -> Factor | None:
    at_thunk = trials["inside"] + with_waits * (trials["first"] - trials["second"]).clip(lower=0)
    if at_thunk.sum() < _FEWEST_SAMPLES:
        return None
    # A build that is faster with thunks only shows that its code lies elsewhere.
    cost = trials["share"].clip(lower=0) * trials["samples"]
    bodies = pd.DataFrame({"cost": cost, "seen": at_thunk}).groupby(trials["body"]).sum()
    ratios = bodies["cost"] / bodies["seen"].clip(lower=1)
    best = float(cost.sum() / at_thunk.sum())
    low = min(float(ratios.min()), best)
    # So few programs may all lie to one side, so another may be as many times above as one was
    # below. Whatever they show, all of the sampled time may be cost.
    ends = low, max(float(ratios.max()), best * min(best / low, 2) if low else 2 * best, 1)
    return Factor(best, ends, float(trials["each_ns"].clip(lower=0).median()), with_waits)
