"""The figures of a study of several workloads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kerntax.explain.causes.leading import leading_cause
from kerntax.explain.causes.results import Cause, Interval
from kerntax.explain.comparison import ComparedStudy, Comparison
from kerntax.explain.energy.change import Energy, mean_energy
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.study import Study
from kerntax.model.series import Series
from kerntax.recording import RecordedMode
from kerntax.reports.activity import State, largest_states
from kerntax.reports.entry_rate import entries_per_second
from kerntax.reports.suite_results import SuiteResults, suite_results
from kerntax.reports.sweeps import Measured, Sweep, sweeps_of
from kerntax.statistics import Index
from kerntax.statistics.intervals import mean_interval
from kerntax.statistics.matching import Side, Unit


@dataclass(frozen=True)
class Ranked:
    """One workload in one mode. `entries_per_s` is the baseline's."""

    comparison: Comparison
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
    def compared(self) -> list[Comparison]:
        return [row.comparison for row in self.rows]

    @property
    def plotted(self) -> list[Ranked]:
        """The rows that have both a change and a rate of kernel entries."""
        return [
            r for r in self.rows if r.entries_per_s and r.comparison.effect.mean_pct is not None
        ]

    @property
    def explained(self) -> bool:
        """Whether causes were looked for, as they cannot be in timing files."""
        return any(row.comparison.attribution.causes for row in self.rows)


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


def suite_of(compared: ComparedStudy) -> Suite:
    """For any study, whether or not a suite recorded it."""
    study, results = compared.study, suite_results(compared.study.recorded)
    rankings = tuple(_rankings(compared))
    timed = () if rankings else tuple(_timed(study, series) for series in study.series)
    readings: dict[str, dict[str, Measured]] = {}
    for effect in (one.effect for one in compared.comparisons):
        if effect.mean_pct is not None:
            reading = Measured(effect.mean_pct, effect.mean_pct_ci)
            readings.setdefault(effect.workload, {})[effect.mode] = reading
    for one in timed:
        readings.setdefault(one.workload, {})[one.mode] = Measured(one.mean_ns, one.mean_ns_ci)
    return Suite(
        baseline=compared.baseline,
        emulated=any(part.recording.machine.emulated for m in study.recorded for part in m.parts),
        metered=any(len(energy.joules) for energy in study.energy.values()),
        results=results,
        rankings=rankings,
        timed=timed,
        sweeps=tuple(sweeps_of(results.swept, readings)),
    )


def _rankings(compared: ComparedStudy) -> Iterator[Ranking]:
    study = compared.study
    units = {one.effect.workload: one.effect.unit for one in compared.comparisons}
    rates = {
        workload: _rate(study, study.find(workload, compared.baseline), unit)
        for workload, unit in units.items()
    }
    for index in compared.index:
        own = [one for one in compared.comparisons if one.effect.mode == index.mode]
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
    mean_ns = float(times.mean())
    breakdown = break_down(mode, grouped=False) if mode else None
    profiled = largest_states(breakdown) if breakdown and breakdown.traced_cpu_ns else None
    return Timed(
        workload=series.workload,
        mode=series.mode,
        unit=unit,
        mean_ns=mean_ns,
        mean_ns_ci=mean_interval(times),
        energy=mean_energy(mode, study.energy[mode]) if mode else None,
        entries_per_s=_rate(study, mode, unit),
        kernel_share=profiled.kernel_share if profiled else None,
        largest=profiled.largest_in_kernel if profiled else None,
    )
