"""Compare the modes of a study: how much slower each is, what differed, and why."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

from kerntax.explain.causes.attribution import attribute
from kerntax.explain.causes.drift import MachineDrift, machine_drift, unpaired
from kerntax.explain.causes.fixed_time import unequal_work
from kerntax.explain.causes.results import Attribution
from kerntax.explain.counters import CounterChange, compare_counters
from kerntax.explain.energy.change import EnergyChange, compare_energy
from kerntax.explain.guards import check_pair
from kerntax.explain.ladder import acting_in, find_rungs
from kerntax.explain.ledger.counts import CountChange, compare_counts
from kerntax.explain.ledger.preemptions import PreemptionChange, compare_preemptions
from kerntax.explain.ledger.totals import no_ledger, totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.explain.meters import MeterMeans, meter_means
from kerntax.explain.study import Study
from kerntax.machine.mitigations.changes import MitigationChanges, find_changes
from kerntax.machine.mitigations.ladder import label_step
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.statistics import Effect, Index, compare_series
from kerntax.statistics.comparison import geometric_pct
from kerntax.statistics.effect import judged_together, measure_effect
from kerntax.statistics.intervals import Interval
from kerntax.statistics.verdicts import among_many


@dataclass(frozen=True)
class Comparison:
    """One workload in one mode against its baseline. Timing files show no `changes`."""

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


@dataclass(frozen=True)
class Step:
    """One step down a ladder. `label` says what was seen to go, such as `pti`.

    `comparison` is of the step's mode with the one before it, so a saving is negative there. Here
    it is a positive cost: `cost_ns` is what the step saved per `Ladder.unit`, and `total_ns` what
    it and all steps before it saved. Percentages are of the last mode's time, so they add up.
    """

    label: str
    comparison: Comparison
    cost_ns: float
    cost_ns_ci: Interval | None
    cost_pct: float
    total_ns: float
    total_pct: float


@dataclass(frozen=True)
class Ladder:
    """A waterfall from the mode `top`, which took `top_ns` per `unit`, down to `bottom`."""

    workload: str
    unit: str
    top: str
    top_ns: float
    bottom: str
    bottom_ns: float
    steps: tuple[Step, ...]
    emulated: bool = False
    single_boot: bool = False  # so that a small price may be one boot's luck


@dataclass(frozen=True, eq=False)
class ComparedStudy:
    """`comparisons` are ranked worst first, and empty for a study of one mode.

    `notices` has every warning once. There is a `ladder` if the modes form one.
    """

    study: Study
    baseline: str
    comparisons: tuple[Comparison, ...]
    index: tuple[Index, ...]
    notices: tuple[Notice, ...]
    ladder: Ladder | None = None

    @cached_property
    def meters(self) -> tuple[MeterMeans, ...]:
        """One for each of the study's recorded modes, in their order."""
        return tuple(meter_means(mode, energy) for mode, energy in self.study.energy.items())


def compare_modes(
    study: Study, baseline: str | None = None, *, ladder: bool = False
) -> ComparedStudy:
    """Compare every mode with `baseline`, or with the first. `ladder` insists on a waterfall."""
    table = compare_series(study.series, baseline, partial(_review, study))
    found = _energies_judged([explain(study, effect) for effect in table.effects])
    waterfall = _waterfall(study, find_rungs(study, required=ladder), found)
    steps = [step.comparison for step in waterfall.steps] if waterfall else []
    notices = (
        *(notice for one in found for notice in one.notices),
        # The other warnings of a step only repeat those against the baseline.
        *(notice for one in steps for notice in one.notices if notice.code == "modes-identical"),
        *study.notices(),
        *table.notices,
    )
    index = tuple(_with_energy(entry, found) for entry in table.index)
    return ComparedStudy(study, table.baseline, found, index, _once_each(notices), waterfall)


def _energies_judged(found: Sequence[Comparison]) -> tuple[Comparison, ...]:
    """The energies are the rows of one table, as the effects are."""
    verdicts = iter(among_many([(e.verdict, e.p_value) for one in found if (e := one.energy)]))
    return tuple(
        replace(one, energy=replace(one.energy, verdict=next(verdicts))) if one.energy else one
        for one in found
    )


def _with_energy(entry: Index, found: Sequence[Comparison]) -> Index:
    energies = [one.energy for one in found if one.effect.mode == entry.mode]
    return replace(entry, energy_pct=geometric_pct([e.mean_pct if e else None for e in energies]))


def describe(study: Study) -> ComparedStudy:
    """The study as it is, with nothing compared."""
    return ComparedStudy(study, study.mode_names[0], (), (), study.notices())


def _review(study: Study, effect: Effect) -> Effect:
    """Revise an effect for what its times cannot show: unequal work, and the machine's drift."""
    baseline, other = (study.find(effect.workload, name) for name in (effect.baseline, effect.mode))
    if baseline is None or other is None:
        return effect
    if reason := unequal_work(baseline, other, effect):
        return effect.withheld(reason)
    drift = _drift(baseline, other, effect)
    if effect.margin is None or not drift.signs:
        return effect
    widened = effect.within(effect.margin.allowing_for(drift.signs))
    return replace(widened, notices=(*effect.notices, unpaired(baseline, other, drift)))


def _drift(baseline: RecordedMode, other: RecordedMode, effect: Effect) -> MachineDrift:
    """Rounds cancel it, and the spread between boots holds it."""
    if effect.paired or effect.independent == "boot":
        return MachineDrift()
    return machine_drift(baseline, other, find_changes(baseline.conditions(), other.conditions()))


def explain(study: Study, effect: Effect) -> Comparison:
    """Add to an effect whatever the recordings behind it show."""
    baseline, other = (study.find(effect.workload, name) for name in (effect.baseline, effect.mode))
    if baseline is None or other is None:
        return Comparison(effect, None, Attribution(), ())
    changes, notices = check_pair(baseline.conditions(), other.conditions())
    before, after = _background(baseline), _background(other)
    if before != after:
        summary = f"{changes.summary}; {after} in the background instead of {before}"
        changes = replace(changes, summary=summary)
        message = (
            f"{baseline.name} had {before} in the background, and {other.name} had {after}. The "
            "result includes that; to price a mitigation, record both with the same --background."
        )
        notices = (*notices, Notice("background-differs", message))
    both = MatchedModes(baseline, other, effect.unit, study.options, effect.independent == "boot")
    drift, metered = _drift(baseline, other, effect), (study.energy[baseline], study.energy[other])
    energy, of_energy = compare_energy(both, effect, *metered, drift.signs)
    comparison = Comparison(
        effect,
        changes,
        Attribution(),
        (*notices, *_gaps(baseline, other), *of_energy),
        counts=compare_counts(both),
        energy=energy,
        metered=any(len(side.joules) for side in metered),
        baseline_background=baseline.first.manifest.background,
        background=other.first.manifest.background,
        baseline_ops=both.amount if effect.unit == "op" else None,
    )
    if effect.mean_pct is None:
        return comparison
    return replace(
        comparison,
        attribution=attribute(both, changes, drift.speed, faster=effect.verdict == "faster"),
        counters=compare_counters(both),
        preemptions=compare_preemptions(both),
    )


def _once_each(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Without repeats, and with one warning for all the comparisons that rest on a single boot."""
    unique = dict.fromkeys(notices)
    if sum(notice.code == "single-boot" for notice in unique) < 2:
        return tuple(unique)
    merged = Notice(
        "single-boot",
        "some or all of the modes had one boot, so their intervals leave out how much one boot "
        "differs from the next. Record several boots of each mode (--boots N).",
    )
    return tuple(dict.fromkeys(merged if n.code == merged.code else n for n in unique))


def _background(mode: RecordedMode) -> str:
    command, cpus = mode.first.manifest.background, mode.first.manifest.background_cpus
    if not command:
        return "nothing"
    return f"`{command}` on CPUs {cpus}" if cpus else f"`{command}`"


def _waterfall(
    study: Study, rungs: Sequence[RecordedMode], known: Sequence[Comparison]
) -> Ladder | None:
    """None without rungs, or if their times are not all of the same work."""
    series = {one.mode: one for one in study.series}
    pairs = [(series[upper.name], series[lower.name]) for upper, lower in pairwise(rungs)]
    effects = judged_together([_review(study, measure_effect(*pair)) for pair in pairs])
    compared = [
        next((one for one in known if one.effect == effect), None) or explain(study, effect)
        for effect in effects
    ]
    if len({effect.unit for effect in effects}) != 1 or any(e.mean_pct is None for e in effects):
        return None
    top, bottom = effects[0], effects[-1]
    steps, total_ns = [], 0.0
    for (upper, lower), comparison in zip(pairwise(rungs), compared, strict=True):
        effect, interval = comparison.effect, comparison.effect.mean_pct_ci
        cost_ns, per_pct = effect.baseline_mean_ns - effect.mean_ns, -effect.baseline_mean_ns / 100
        total_ns += cost_ns
        steps.append(
            Step(
                label=_label(upper, lower, comparison),
                comparison=comparison,
                cost_ns=cost_ns,
                cost_ns_ci=(interval[1] * per_pct, interval[0] * per_pct) if interval else None,
                cost_pct=100 * cost_ns / bottom.mean_ns,
                total_ns=total_ns,
                total_pct=100 * total_ns / bottom.mean_ns,
            )
        )
    ends = top.baseline, top.baseline_mean_ns, bottom.mode, bottom.mean_ns
    emulated = any(machine.emulated for mode in rungs for machine in mode.conditions().machines)
    single_boot = any(n.code == "single-boot" for one in compared for n in one.notices)
    return Ladder(top.workload, top.unit, *ends, tuple(steps), emulated, single_boot)


def _label(upper: RecordedMode, lower: RecordedMode, comparison: Comparison) -> str:
    before, after = acting_in(upper), acting_in(lower)
    seen = comparison.changes
    if before == after and seen and seen.changes:
        return seen.summary  # another variant, PCID or SMT
    return label_step(before, after)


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
