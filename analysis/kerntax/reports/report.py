"""A compared study, arranged by workload. What is dear is worked out once a block needs it."""

from dataclasses import dataclass
from functools import cached_property

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.functions.busiest import busiest_functions
from kerntax.explain.functions.results import FunctionTime
from kerntax.explain.ledger.breakdown import Breakdown, break_down
from kerntax.explain.meters import MeterMeans
from kerntax.explain.missing_names import naming_notices
from kerntax.explain.pair import Comparison
from kerntax.explain.study import Study
from kerntax.explain.ticks.explanation import explain_study
from kerntax.explain.ticks.results import TickAnalysis
from kerntax.model.notices import Notice
from kerntax.reports.entry_rate import entries_per_second
from kerntax.reports.suite_results import SuiteResults, suite_results
from kerntax.statistics import Summary, summarise


@dataclass(frozen=True, eq=False)
class Workload:
    """`study` is its part of the whole. Modes are in the report's order throughout."""

    name: str
    anchor: str
    study: Study
    comparisons: list[Comparison]
    meters: list[MeterMeans]
    detailed: bool

    @property
    def emulated(self) -> bool:
        return any(part.recording.machine.emulated for m in self.study.recorded for part in m.parts)

    @property
    def attached(self) -> bool:
        return any(mode.first.manifest.attached for mode in self.study.recorded)

    @cached_property
    def ticks(self) -> tuple[TickAnalysis, ...]:
        return tuple(explain_study(self.study)) if self.detailed else ()

    @cached_property
    def summaries(self) -> list[Summary]:
        return [one.summary for one in self.ticks] or list(map(summarise, self.study.series))

    @property
    def unit(self) -> str:
        """`run` if every run is a single tick."""
        return "run" if all(one.ticks == one.runs for one in self.summaries) else "tick"

    @property
    def timed(self) -> str:
        """What one time is of. A tool's own figure may be for one request of a run."""
        measures = {series.measure for series in self.study.series}
        return (len(measures) == 1 and not self.study.recorded and measures.pop()) or self.unit

    @cached_property
    def breakdowns(self) -> list[Breakdown]:
        return [break_down(m, grouped=m.first.manifest.attached) for m in self.study.recorded]

    @property
    def busiest(self) -> dict[str, tuple[FunctionTime, ...]]:
        """Each mode's functions, unless a comparison says more about them in the room there is."""
        wanted = self.detailed or not self.comparisons
        return {mode.name: busiest_functions(mode) for mode in self.study.recorded if wanted}

    @cached_property
    def entries_per_s(self) -> float | None:
        """The baseline's rate of kernel entries."""
        effect = self.comparisons[-1].effect
        baseline = self.study.find(self.name, effect.baseline)
        return entries_per_second(baseline, effect.unit, self.study.options) if baseline else None


@dataclass(frozen=True, eq=False)
class Report:
    """The first `detailed` workloads get charts, worst ticks and flame graphs. Text has none."""

    compared: ComparedStudy
    detailed: int = 0

    @cached_property
    def modes(self) -> list[str]:
        """The baseline is first."""
        return list(dict.fromkeys((self.compared.baseline, *self.compared.study.mode_names)))

    @cached_property
    def workloads(self) -> dict[str, Workload]:
        """By name, with the clear slowdowns first."""
        effects = [one.effect for one in self.compared.comparisons]
        effects.sort(key=lambda effect: effect.verdict != "slower")
        names = [one.workload for one in effects] + [s.workload for s in self.compared.study.series]
        return {name: self._workload(name, rank) for rank, name in enumerate(dict.fromkeys(names))}

    def _workload(self, name: str, rank: int) -> Workload:
        whole = self.compared.study
        series = [one for one in whole.series if one.workload == name]
        series.sort(key=lambda one: self.modes.index(one.mode))
        recorded = filter(None, (whole.find(name, one.mode) for one in series))
        comparisons = [one for one in self.compared.comparisons if one.effect.workload == name]
        comparisons.sort(key=lambda one: self.modes.index(one.effect.mode))
        meters = [] if comparisons else [m for m in self.compared.meters if m.workload == name]
        part = Study(tuple(series), tuple(recorded), whole.options)
        return Workload(
            name, f"workload-{rank + 1}", part, comparisons, meters, rank < self.detailed
        )

    @property
    def first(self) -> Workload:
        return next(iter(self.workloads.values()))

    @property
    def several(self) -> bool:
        return len(self.workloads) > 1

    @cached_property
    def emulated(self) -> bool:
        return any(workload.emulated for workload in self.workloads.values())

    @cached_property
    def suite(self) -> SuiteResults:
        return suite_results(self.compared.study.recorded)

    @cached_property
    def lead(self) -> Comparison | None:
        """The worst slowdown. If nothing is slower, a ladder's far end or the largest saving."""
        ranked, ladder = self.compared.comparisons, self.compared.ladder
        slower = [one for one in ranked if one.effect.verdict == "slower"]
        faster = [one for one in reversed(ranked) if one.effect.verdict == "faster"]
        bottom = [one for one in faster if ladder and one.effect.mode == ladder.bottom]
        return next(iter((*slower, *bottom, *faster, *ranked)), None)

    def notices(self, *, skips_listed: bool) -> list[Notice]:
        """Every warning once. Skipped workloads need none where they are listed."""
        notices = [*self.compared.notices_with_bills, *self.suite.notices]
        # The analysis of ticks has its own words for what the comparison has already warned of.
        known = {notice.code for notice in notices}
        for workload in self.workloads.values():
            notices += (n for one in workload.ticks for n in one.notices if n.code not in known)
            if not workload.comparisons:
                notices += naming_notices(workload.study.recorded)
        left_out = "workload-skipped" if skips_listed else None
        return [notice for notice in dict.fromkeys(notices) if notice.code != left_out]
