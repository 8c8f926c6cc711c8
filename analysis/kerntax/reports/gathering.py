"""Put a report together from a study's comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kerntax.explain.comparison import ComparedStudy, Comparison, Step
from kerntax.explain.ledger.breakdown import Breakdown, break_down
from kerntax.explain.study import Study
from kerntax.explain.ticks import explain_study
from kerntax.model.notices import Notice
from kerntax.reports.activity import Activity, Profiled, activity_of, largest_states
from kerntax.reports.curves import Curves, curves_of
from kerntax.reports.flames import FlameSet, flame_sets
from kerntax.reports.setting import Command, ModeSetting, commands_of, settings_of
from kerntax.reports.slow_ticks import SlowTicks, slow_ticks_of
from kerntax.reports.suite import Suite, suite_of
from kerntax.reports.waterfall import Waterfall, waterfall_of
from kerntax.statistics import Summary, summarise

DETAILED_WORKLOADS = 6
"""Only the first so many get charts, worst ticks and flame graphs, which take time and room."""


@dataclass(frozen=True, eq=False)
class Workload:
    """One workload, with its baseline first wherever modes are listed.

    `ticks`, `curves` and `flames` are empty unless it is `detailed`.
    """

    name: str
    emulated: bool
    whole_runs: bool  # every run is a single tick
    comparisons: tuple[Comparison, ...]
    waterfalls: tuple[Waterfall, ...]
    summaries: tuple[Summary, ...]
    breakdowns: tuple[Breakdown, ...]
    profiled: tuple[Profiled, ...]
    activity: tuple[Activity, ...]
    detailed: bool = False
    ticks: tuple[SlowTicks, ...] = ()
    curves: tuple[Curves, ...] = ()
    flames: tuple[FlameSet, ...] = ()


@dataclass(frozen=True, eq=False)
class Report:
    """`workloads` have the clear slowdowns first, and `modes` the baseline. Several make a `suite`.

    `lead` is the comparison to tell of first, and `dearest` the step of a ladder that saved most.
    """

    compared: ComparedStudy
    lead: Comparison | None
    dearest: Step | None
    modes: tuple[str, ...]
    workloads: tuple[Workload, ...]
    suite: Suite | None
    notices: tuple[Notice, ...]
    settings: tuple[ModeSetting, ...]
    commands: tuple[Command, ...]
    created: str | None

    @property
    def emulated(self) -> bool:
        return any(workload.emulated for workload in self.workloads)


def gather(
    compared: ComparedStudy, *, detailed: bool = True, invocation: Sequence[str] = ()
) -> Report:
    """`invocation` is kerntax's command line, for what the recordings cannot repeat themselves."""
    study = compared.study
    modes = tuple(dict.fromkeys((compared.baseline, *study.mode_names)))
    effects = sorted((f.effect for f in compared.comparisons), key=lambda e: e.verdict != "slower")
    names = dict.fromkeys([one.workload for one in effects] + [s.workload for s in study.series])
    workloads = tuple(
        _workload(compared, _part_of(study, name, modes), detailed and rank < DETAILED_WORKLOADS)
        for rank, name in enumerate(names)
    )
    suite = suite_of(compared) if len(workloads) > 1 else None
    of_ticks = (n for workload in workloads for one in workload.ticks for n in one.found.notices)
    # The analysis of ticks has its own words for what the comparison has already warned of.
    known = {notice.code for notice in compared.notices}
    notices = (*compared.notices, *(notice for notice in of_ticks if notice.code not in known))
    notices += suite.results.notices if suite else ()
    recorded = sorted(study.recorded, key=lambda mode: modes.index(mode.name))
    steps = compared.ladder.steps if compared.ladder else ()
    savings = [step for step in steps if step.comparison.effect.verdict == "faster"]
    return Report(
        compared=compared,
        lead=_lead(compared),
        dearest=max(savings, key=lambda step: step.cost_ns, default=None),
        modes=modes,
        workloads=workloads,
        suite=suite,
        notices=tuple(dict.fromkeys(notices)),
        settings=settings_of(recorded),
        commands=commands_of(compared, invocation),
        created=min((mode.first.manifest.created for mode in recorded), default=None),
    )


def _lead(compared: ComparedStudy) -> Comparison | None:
    """The worst slowdown. If nothing is slower, the largest saving, or a ladder's far end."""
    ranked = compared.comparisons
    if slower := [one for one in ranked if one.effect.verdict == "slower"]:
        return slower[0]
    faster = [one for one in reversed(ranked) if one.effect.verdict == "faster"]
    bottom = [
        one for one in faster if compared.ladder and one.effect.mode == compared.ladder.bottom
    ]
    return next(iter((*bottom, *faster, *ranked)), None)


def _part_of(study: Study, workload: str, modes: Sequence[str]) -> Study:
    series = [one for one in study.series if one.workload == workload]
    series.sort(key=lambda one: modes.index(one.mode))
    recorded = (study.find(workload, one.mode) for one in series)
    return Study(tuple(series), tuple(filter(None, recorded)), study.options)


def _workload(compared: ComparedStudy, study: Study, detailed: bool) -> Workload:
    name = study.series[0].workload
    comparisons = tuple(one for one in compared.comparisons if one.effect.workload == name)
    explained = [one for one in comparisons if one.attribution.causes]
    explained.sort(key=lambda one: study.mode_names.index(one.effect.mode))
    ticks = explain_study(study) if detailed else ()
    summaries = tuple(one.summary for one in ticks) or tuple(map(summarise, study.series))
    breakdowns = tuple(break_down(m, grouped=m.first.manifest.attached) for m in study.recorded)
    traced = [one for one in breakdowns if one.traced_cpu_ns]
    workload = Workload(
        name=name,
        emulated=any(m.emulated for mode in study.recorded for m in mode.conditions().machines),
        whole_runs=all(one.ticks == one.runs for one in summaries),
        comparisons=comparisons,
        waterfalls=tuple(map(waterfall_of, explained)),
        summaries=summaries,
        breakdowns=breakdowns,
        profiled=tuple(map(largest_states, traced)),
        activity=activity_of([one for one in breakdowns if len(one.states)]),
    )
    if not detailed:
        return workload
    return replace(
        workload,
        detailed=True,
        ticks=tuple(map(slow_ticks_of, ticks)),
        curves=curves_of(study.series, summaries, compared.baseline if comparisons else None),
        flames=flame_sets(study.recorded, compared),
    )
