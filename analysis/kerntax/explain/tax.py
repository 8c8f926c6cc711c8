"""Weigh each stack of the tax pass by what its crossing into the kernel costs."""

from collections.abc import Mapping, Sequence

from kerntax.explain.ledger.totals import ledger_prices, totals_of
from kerntax.explain.pair import Comparer, Comparison
from kerntax.explain.study import Study
from kerntax.model import states
from kerntax.model.states import SCHEDULER, SWITCHES, THREAD_SWITCH, State
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import series_of
from kerntax.statistics import measure_effect
from kerntax.timing import TimingOptions

CROSSINGS = {
    states.SYSCALL_ENTRY: "syscall",
    states.FAULT_ENTRY: "fault",
    states.MM_SWITCH: "mm switch",
    states.THREAD_SWITCH: "thread switch",
}
_CALIBRATED = (states.SYSCALL_ENTRY, states.FAULT_ENTRY, THREAD_SWITCH)


def whole_costs(mode: RecordedMode) -> dict[State, float] | None:
    """All that entering and leaving costs, without the work inside. None without calibration."""
    prices = ledger_prices(mode)
    if not prices.known:
        return None
    each_ns = {state: prices.of(state) for state in _CALIBRATED if prices.of(state) > 0}
    if totals := totals_of(mode):
        sums = totals.means().groupby(["kind", "name"])[["corrected_ns", "count"]].sum()
        counts = {state: sums["count"].get(state, 0) for state in SWITCHES}
        counts[SCHEDULER] = sum(counts.values())
        times = sums["corrected_ns"]
        each_ns |= _with_scheduler({s: times.get(s, 0) / n for s, n in counts.items() if n})
    return each_ns


def extra_costs(
    baseline: RecordedMode, mode: RecordedMode, known: Sequence[Comparison] = ()
) -> dict[State, float] | None:
    """What each crossing costs more than in `baseline`, where that is more than noise.

    The two are compared here, unless their comparison is among the `known`.
    """
    before, after = ledger_prices(baseline), ledger_prices(mode)
    if not before.known or not after.known:
        return None
    each_ns = {
        state: rise.change
        for state, rise in after.rises_from(before).items()
        if state in _CALIBRATED and rise.change > (rise.margin or 0)
    }
    if all(len(side.runs_of("ledger")) for side in (baseline, mode)):
        rises = {
            State(cause.kind, cause.name): max(cause.each_ns or 0, 0)
            for cause in _comparison(baseline, mode, known).attribution.causes
            if cause.clear or cause.delta_ns_ci is None
        }
        each_ns.pop(THREAD_SWITCH, None)
        each_ns |= _with_scheduler(rises)
    return each_ns


def _comparison(
    baseline: RecordedMode, mode: RecordedMode, known: Sequence[Comparison]
) -> Comparison:
    wanted = mode.workload, baseline.name, mode.name
    for one in known:
        if (one.effect.workload, one.effect.baseline, one.effect.mode) == wanted:
            return one
    options = TimingOptions()
    series = series_of(baseline, options), series_of(mode, options)
    return Comparer(Study(series, (baseline, mode), options)).explain(measure_effect(*series))


def _with_scheduler(each_ns: Mapping[State, float]) -> dict[State, float]:
    """The cost of each kind of switch, with the scheduler's time that surrounds it."""
    costs = {state: each_ns.get(state, 0) + each_ns.get(SCHEDULER, 0) for state in SWITCHES}
    return {state: cost for state, cost in costs.items() if cost > 0}
