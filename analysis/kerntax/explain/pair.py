"""Compare two modes of one workload: what differed between them, and what that did."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from kerntax.explain.causes.attribution import attribute
from kerntax.explain.causes.confounders import changes_any_state, other_differences
from kerntax.explain.causes.drift import MachineDrift, machine_drift, unpaired
from kerntax.explain.causes.fixed_time import unequal_work
from kerntax.explain.causes.results import Attribution, MitigationPrice
from kerntax.explain.causes.whole_price import WholePrice, whole_price
from kerntax.explain.counters import CounterChange, compare_counters
from kerntax.explain.energy.change import EnergyChange, compare_energy
from kerntax.explain.energy.reported import compare_reported_energy
from kerntax.explain.functions.by_cause import with_leading_functions
from kerntax.explain.functions.changes import compare_functions
from kerntax.explain.functions.results import FunctionChange, FunctionSearch, Inlining
from kerntax.explain.guards import check_pair
from kerntax.explain.ledger.counts import CountChange, compare_counts
from kerntax.explain.ledger.preemptions import PreemptionChange, compare_preemptions
from kerntax.explain.ledger.totals import no_ledger, totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.explain.missing_names import naming_notices
from kerntax.explain.pairing import mixed_pairing, pairing_of
from kerntax.explain.study import Study
from kerntax.explain.system.changes import compare_system
from kerntax.explain.system.results import SystemChange
from kerntax.machine.mitigations.changes import MitigationChanges, find_changes
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.statistics import Effect
from kerntax.statistics.effect import measure_effect


@dataclass(frozen=True)
class Comparison:
    """One workload in one mode against its baseline. Timing files show no `changes`.

    `price` is that of all the differing mitigations together, or why they have none.
    """

    effect: Effect
    changes: MitigationChanges | None
    attribution: Attribution
    notices: tuple[Notice, ...]
    counts: tuple[CountChange, ...] = ()  # in place of causes, where a ledger has no times
    energy: EnergyChange | None = None
    metered: bool = False  # either mode has joules, whether or not they could be compared
    counters: tuple[CounterChange, ...] = ()
    baseline_background: str | None = None
    background: str | None = None
    preemptions: tuple[PreemptionChange, ...] = ()
    baseline_ops: float | None = None  # how many the figures per run are for, if compared per op
    by_mitigation: tuple[MitigationPrice, ...] = ()
    by_mitigation_withheld: str | None = None  # why it is empty, although a mitigation differs
    pairing: Literal["slices", "rounds"] | None = None  # None if they were not recorded together
    pairing_reason: str | None = None
    functions: tuple[FunctionChange, ...] = ()  # those whose own time surely changed
    callers: tuple[
        FunctionChange, ...
    ] = ()  # whose totals did, through callees that are not listed
    inlining: tuple[Inlining, ...] = ()
    function_search: FunctionSearch | None = None
    system: tuple[SystemChange, ...] = ()  # what else moved beyond its noise
    kworkers: SystemChange | None = None  # their time in all, changed or not
    price: WholePrice | str | None = field(default=None, compare=False, repr=False)


class Comparer:
    """Compares pairs of a study's modes, and works out each thing once."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._drifts: dict[tuple[RecordedMode, RecordedMode], MachineDrift] = {}
        self._explained: dict[Effect, Comparison] = {}

    def measure(self, baseline: RecordedMode, other: RecordedMode) -> Effect:
        """The reviewed effect between any two recorded modes."""
        series = {one.mode: one for one in self.study.series if one.workload == other.workload}
        return self.review(measure_effect(series[baseline.name], series[other.name]))

    def review(self, effect: Effect) -> Effect:
        """Revise an effect for what its times cannot show: unequal work, and drift."""
        baseline, other = self._modes(effect)
        if baseline is None or other is None:
            return effect
        if reason := unequal_work(baseline, other, effect):
            return effect.withheld(reason)
        drift = self._drift(baseline, other, effect)
        if effect.margin is None or not drift.signs:
            return effect
        widened = effect.within(effect.margin.allowing_for(drift.signs))
        return replace(widened, notices=(*effect.notices, unpaired(baseline, other, drift)))

    def explain(self, effect: Effect) -> Comparison:
        """Add to an effect whatever the recordings behind it show."""
        if effect not in self._explained:
            self._explained[effect] = self._explain(effect)
        return self._explained[effect]

    def _explain(self, effect: Effect) -> Comparison:
        baseline, other = self._modes(effect)
        if baseline is None or other is None:
            series = {s.mode: s for s in self.study.series if s.workload == effect.workload}
            sides = series[effect.baseline], series[effect.mode]
            energy, notices = compare_reported_energy(effect, *sides)
            return Comparison(effect, None, Attribution(), notices, energy=energy)
        changes, notices = _differences(baseline, other)
        by_boot = effect.independent == "boot"
        both = MatchedModes(baseline, other, effect.unit, self.study.options, by_boot)
        drift = self._drift(baseline, other, effect)
        metered = self.study.energy[baseline], self.study.energy[other]
        energy, of_energy = compare_energy(both, effect, *metered, drift.signs)
        pairing = pairing_of(baseline, other)
        comparison = Comparison(
            effect,
            changes,
            Attribution(),
            (*notices, *_gaps(baseline, other), *mixed_pairing(baseline, other), *of_energy),
            counts=compare_counts(both),
            energy=energy,
            metered=any(len(side.joules) for side in metered),
            baseline_background=baseline.first.manifest.background,
            background=other.first.manifest.background,
            pairing=pairing.method if pairing else None,
            pairing_reason=pairing.reason if pairing else None,
            baseline_ops=both.amount if effect.unit == "op" else None,
        )
        if effect.mean_pct is None:
            return replace(comparison, price="the times of the two modes cannot be compared.")
        others = other_differences(both.modes, changes, comparison.notices)
        faster, confounded = effect.verdict == "faster", changes_any_state(both, others)
        found = attribute(both, changes, drift.speed, faster=faster, confounded=confounded)
        functions = compare_functions(both, effect, drift.speed)
        system = compare_system(both, drift.speed)
        return replace(
            comparison,
            notices=(*comparison.notices, *naming_notices(both.modes)),
            attribution=with_leading_functions(found, functions.table),
            functions=functions.functions,
            callers=functions.callers,
            inlining=functions.inlining,
            function_search=functions.search,
            price=whole_price(both, found.cpu, others, drift.speed),
            counters=compare_counters(both),
            system=system.moved,
            kworkers=system.kworkers,
            preemptions=compare_preemptions(both),
        )

    def _modes(self, effect: Effect) -> tuple[RecordedMode | None, RecordedMode | None]:
        find = partial(self.study.find, effect.workload)
        return find(effect.baseline), find(effect.mode)

    def _drift(self, baseline: RecordedMode, other: RecordedMode, effect: Effect) -> MachineDrift:
        """Rounds cancel it, and the spread between boots holds it."""
        if effect.paired or effect.independent == "boot":
            return MachineDrift()
        if (baseline, other) not in self._drifts:
            changes = find_changes(baseline.conditions(), other.conditions())
            self._drifts[baseline, other] = machine_drift(baseline, other, changes)
        return self._drifts[baseline, other]


def _differences(
    baseline: RecordedMode, other: RecordedMode
) -> tuple[MitigationChanges, tuple[Notice, ...]]:
    changes, notices = check_pair(baseline.conditions(), other.conditions())
    before, after = _background(baseline), _background(other)
    if before == after:
        return changes, notices
    summary = f"{changes.summary}; {after} in the background instead of {before}"
    message = (
        f"{baseline.name} had {before} in the background, and {other.name} had {after}. The "
        "result includes that; to price a mitigation, record both with the same --background."
    )
    return replace(changes, summary=summary), (*notices, Notice("background-differs", message))


def _background(mode: RecordedMode) -> str:
    command, cpus = mode.first.manifest.background, mode.first.manifest.background_cpus
    if not command:
        return "nothing"
    return f"`{command}` on CPUs {cpus}" if cpus else f"`{command}`"


def _gaps(baseline: RecordedMode, other: RecordedMode) -> Iterator[Notice]:
    ticks = [mode.first.manifest.tick or "whole runs" for mode in (baseline, other)]
    if ticks[0] != ticks[1]:
        yield Notice(
            "tick-differs",
            f"{baseline.name} is timed by {ticks[0]} and {other.name} by {ticks[1]}, so their "
            "times may not be of the same work. Record both with the same --tick.",
        )
    for mode in baseline, other:
        totals = totals_of(mode)
        if totals is None:
            yield no_ledger(mode)
        elif not totals.prices.known and not mode.counts_only:
            yield Notice(
                "no-calibration",
                f"{mode.name} was not calibrated, so the probes' cost cannot be taken out and "
                "there are no causes. Record it again without --no-calibration.",
            )
