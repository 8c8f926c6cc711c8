"""The figures of a study of several workloads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kerntax.accounting.breakdown import break_down
from kerntax.accounting.causes import Cause, Interval
from kerntax.energy.change import Energy, mean_energy
from kerntax.figures.activity import State, largest_states
from kerntax.figures.entry_rate import entries_per_second
from kerntax.figures.leading import leading_cause
from kerntax.figures.sweeps import Reading, Sweep, sweeps_of
from kerntax.findings import Finding, Findings
from kerntax.recording import RecordedMode
from kerntax.series import Series
from kerntax.statistics import Index
from kerntax.statistics.intervals import mean_margin
from kerntax.statistics.matching import Side, Unit
from kerntax.study import Study
from kerntax.suites.results import SuiteResults, suite_results


@dataclass(frozen=True)
class Ranked:
    """One workload in one mode. `entries_per_s` is the baseline's."""

    finding: Finding
    cause: Cause | None
    entries_per_s: float | None


@dataclass(frozen=True)
class Ranking:
    """One mode's workloads, worst first. `differs` is what set it apart from the baseline."""

    index: Index
    rows: tuple[Ranked, ...]
    verdicts: Counter[str]
    differs: tuple[str, ...]

    @property
    def findings(self) -> list[Finding]:
        return [row.finding for row in self.rows]

    @property
    def plotted(self) -> list[Ranked]:
        """The rows that have both a change and a rate of kernel entries."""
        return [r for r in self.rows if r.entries_per_s and r.finding.effect.mean_pct is not None]

    @property
    def explained(self) -> bool:
        """Whether causes were looked for, as they cannot be in timing files."""
        return any(row.finding.attribution.causes for row in self.rows)


@dataclass(frozen=True)
class Timed:
    """One workload in a study that compares nothing. `largest` is a state in the kernel."""

    workload: str
    mode: str
    unit: Unit
    mean_ns: float
    mean_ns_ci: Interval | None
    energy: Energy | None
    entries_per_s: float | None
    kernel_share: float | None
    largest: State | None


@dataclass(frozen=True)
class Suite:
    """It has `rankings` if modes were compared, and `timed` if not.

    The `sweeps` are then of changes in percent, or of times in nanoseconds.
    """

    baseline: str
    emulated: bool
    metered: bool  # whether any run has joules
    results: SuiteResults
    rankings: tuple[Ranking, ...]
    timed: tuple[Timed, ...]
    sweeps: tuple[Sweep, ...]


def suite_of(findings: Findings) -> Suite:
    """For any study, whether or not a suite recorded it."""
    study, results = findings.study, suite_results(findings.study.recorded)
    rankings = tuple(_rankings(findings))
    timed = () if rankings else tuple(_timed(study, series) for series in study.series)
    readings: dict[str, dict[str, Reading]] = {}
    for effect in (one.effect for one in findings.comparisons):
        if effect.mean_pct is not None:
            reading = Reading(effect.mean_pct, effect.mean_pct_ci)
            readings.setdefault(effect.workload, {})[effect.mode] = reading
    for one in timed:
        readings.setdefault(one.workload, {})[one.mode] = Reading(one.mean_ns, one.mean_ns_ci)
    return Suite(
        baseline=findings.baseline,
        emulated=any(part.recording.machine.emulated for m in study.recorded for part in m.parts),
        metered=any(len(energy.joules) for energy in study.energy.values()),
        results=results,
        rankings=rankings,
        timed=timed,
        sweeps=tuple(sweeps_of(results.swept, readings)),
    )


def _rankings(findings: Findings) -> Iterator[Ranking]:
    study = findings.study
    units = {one.effect.workload: one.effect.unit for one in findings.comparisons}
    rates = {
        workload: _rate(study, study.find(workload, findings.baseline), unit)
        for workload, unit in units.items()
    }
    for index in findings.index:
        own = [one for one in findings.comparisons if one.effect.mode == index.mode]
        yield Ranking(
            index,
            tuple(Ranked(one, leading_cause(one), rates[one.effect.workload]) for one in own),
            Counter(one.effect.verdict for one in own),
            tuple(dict.fromkeys(one.difference.summary for one in own if one.difference)),
        )


def _rate(study: Study, mode: RecordedMode | None, unit: Unit) -> float | None:
    return entries_per_second(mode, unit, study.options) if mode else None


def _timed(study: Study, series: Series) -> Timed:
    side, mode = Side.of(series), study.find(series.workload, series.mode)
    counted = side.table is not None and bool((side.table["ops"] > 0).all())
    unit: Unit = "op" if counted else "tick" if side.fixed_duration else "run"
    times = np.asarray(side.values(unit, by_boot=False), np.float64)
    mean_ns, margin = float(times.mean()), mean_margin(times)
    breakdown = break_down(mode, grouped=False) if mode else None
    profiled = largest_states(breakdown) if breakdown and breakdown.traced_cpu_ns else None
    return Timed(
        workload=series.workload,
        mode=series.mode,
        unit=unit,
        mean_ns=mean_ns,
        mean_ns_ci=margin.around(mean_ns) if margin else None,
        energy=mean_energy(mode, study.energy[mode]) if mode else None,
        entries_per_s=_rate(study, mode, unit),
        kernel_share=profiled.kernel_share if profiled else None,
        largest=profiled.largest_in_kernel if profiled else None,
    )
