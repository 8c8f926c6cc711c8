"""Modes or workloads, worst first, and what else a study of several workloads shows at a glance."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from kerntax.explain.causes.leading import leading_cause
from kerntax.explain.energy.change import mean_energy
from kerntax.explain.pair import Comparison
from kerntax.explain.study import Study
from kerntax.model.series import Series
from kerntax.model.units import (
    fine_duration,
    joules,
    percent,
    percent_interval,
    plus_minus,
    rate,
    share,
)
from kerntax.reports.blocks import Bar, Block, Column, Note, Paragraph, Span, Table
from kerntax.reports.entry_rate import entries_per_second
from kerntax.reports.figures import Point, Scatter
from kerntax.reports.ledger import kernel_part
from kerntax.reports.links import cause_link
from kerntax.reports.machine import difference_blocks
from kerntax.reports.meters import NOT_MEASURED
from kerntax.reports.report import Report
from kerntax.reports.wording import (
    EMULATED,
    VERDICTS,
    by_mode,
    mode_name,
    section,
    tone_of,
)
from kerntax.statistics.intervals import Interval, mean_interval
from kerntax.statistics.matching import Side, Unit

_ROWS_IN_FULL = 40  # a longer ranking lists only its clear changes
_INTERVAL = Column("95% interval", faint=True)


def _in_mode(report: Report, mode: str) -> list[Comparison]:
    return [one for one in report.compared.comparisons if one.effect.mode == mode]


def tally(report: Report, mode: str) -> str:
    """Such as `3 slower, 5 inconclusive`."""
    counts: Counter[str] = Counter(one.effect.verdict for one in _in_mode(report, mode))
    return ", ".join(f"{counts[key]} {text}" for key, text in VERDICTS.items() if counts[key])


def _ends(interval_pct: Interval | None) -> str:
    """One precision for both, and no more than the interval's width deserves."""
    if interval_pct is None:
        return "-"
    digits = 0 if interval_pct[1] - interval_pct[0] >= 20 else 1
    # An end that rounds to zero keeps its sign, which is what the verdict rests on.
    return " to ".join(f"{end:+.{digits}f}" for end in interval_pct)


def _workload_name(report: Report, name: str) -> Span:
    return Span(name, link=report.workloads[name].anchor)


def ranking_table(report: Report, ranked: Sequence[Comparison], *, by: str) -> Table:
    """A row for each comparison, named `by` its mode or its workload."""
    explained = any(one.attribution.causes for one in ranked)
    headings = (
        by,
        Column("against", is_text=True),
        "time",
        _INTERVAL,
        Column("best case", spare=True, page_only=explained and by == "workload"),
        Column("its interval", faint=True, spare=True, page_only=explained and by == "workload"),
        Column("mean", page_only=True),
        "energy",
        Column("its interval", faint=True, page_only=True),
        Column("entries/s", spare=True),
        Column("leading cause" if explained else "verdict", is_text=True),
        Column("its CPU share", page_only=True),
    )
    table = Table(headings, style="ranking", most_unfolded=len(ranked))
    clear_only = len(ranked) > _ROWS_IN_FULL and any(one.effect.changed for one in ranked)
    for rank, comparison in enumerate(ranked):
        effect, energy, cause = comparison.effect, comparison.energy, leading_cause(comparison)
        outcome = VERDICTS[effect.verdict] + "; no clear cause" * (explained and effect.changed)
        unsure_energy = energy is not None and energy.verdict == "inconclusive"
        tone = tone_of(effect.verdict)
        table.add(
            mode_name(effect.mode) if by == "mode" else _workload_name(report, effect.workload),
            effect.baseline if report.compared.against != report.compared.baseline else "",
            Span(percent(effect.mean_pct), tone),
            _ends(effect.mean_pct_ci),
            percent(effect.min_pct),
            _ends(effect.min_pct_ci),
            f"{fine_duration(effect.mean_ns)}/{effect.unit}",
            "?" * unsure_energy + percent(energy.mean_pct if energy else None),
            _ends(energy.mean_pct_ci if energy else None),
            "" if by == "mode" else rate(report.workloads[effect.workload].entries_per_s),
            cause_link(comparison, cause) if cause else outcome,
            share(cause.share if cause else None),
            tone="faint" if effect.verdict == "inconclusive" else "",
            bar=Bar(effect.mean_pct or 0, tone or "rest", interval=effect.mean_pct_ci),
            noise=by == "workload"
            and effect.verdict == "inconclusive"
            and bool(effect.mean_pct_ci),
            folded=not effect.changed if clear_only else rank >= _ROWS_IN_FULL,
        )
    table.sum_up(*[""] * 9, "no clear change")
    return table


def overview(report: Report) -> Iterator[Block]:
    """For several workloads: each mode's ranking and the index, or else their times."""
    compared = report.compared
    backgrounds = dict.fromkeys(mode.first.manifest.background for mode in compared.study.recorded)
    yield from (Paragraph(f"In the background: {command}") for command in backgrounds if command)
    panels = {}
    for index in compared.index:
        ranked = _in_mode(report, index.mode)
        table = ranking_table(report, ranked, by="workload")
        panels[index.mode] = *difference_blocks(ranked, named=False), table
    yield from by_mode(panels, f" against {compared.against}{EMULATED * report.emulated}")
    yield _index_table(report) if panels else _workload_times(report)
    yield from _notes(report)


def mode_ranking(report: Report) -> list[Block]:
    """For one workload. A single comparison needs none."""
    ranked, title = report.compared.comparisons, f"Against {report.compared.against}"
    if len(ranked) < 2:
        return []
    blocks = ranking_table(report, ranked, by="mode"), *_notes(report)
    return section(title, blocks, report.emulated, anchor="Ranking")


def _index_table(report: Report) -> Table:
    title = f"index against {report.compared.against}"
    # With an interval, the best case is one of the answers, and the tally gives way to it.
    sure = any(one.min_pct_ci for one in report.compared.index)
    best = Column("best case", spare=not sure), Column("its interval", faint=True)
    verdicts = Column("workloads", is_text=True, spare=sure)
    table = Table([title, "time", _INTERVAL, *best, "energy", verdicts])
    for one in report.compared.index:
        time = percent(one.mean_pct), _ends(one.mean_pct_ci)
        least = percent(one.min_pct), _ends(one.min_pct_ci)
        table.add(
            mode_name(one.mode), *time, *least, percent(one.energy_pct), tally(report, one.mode)
        )
    return table


def _notes(report: Report) -> Iterator[Note]:
    compared = report.compared
    if report.several and compared.comparisons:
        yield Note("An index is the geometric mean of the workloads' ratios.")
    if any(one.attribution.causes for one in compared.comparisons):
        yield Note("A cause is named only if both it and the change stand out of the noise.")
    if any(one.energy and one.energy.verdict == "inconclusive" for one in compared.comparisons):
        yield Note("An energy with ? is inconclusive.")
    elif report.several and not _metered(compared.study):
        yield Note(f"{NOT_MEASURED}.", advice=True)


def _metered(study: Study) -> bool:
    recorded = any(len(energy.joules) for energy in study.energy.values())
    return recorded or any(series.energy for series in study.series)


def mean_time(series: Series) -> tuple[Unit, float, Interval | None]:
    """Per operation if they were counted, per tick if a run's length is fixed, or else per run."""
    side = Side.of(series)
    counted = side.table is not None and bool((side.table["ops"] > 0).all())
    unit: Unit = "op" if counted else "tick" if side.fixed_duration else "run"
    times = np.asarray(side.values(unit, by_boot=False), np.float64)
    return unit, float(times.mean()), mean_interval(times, stopped_when_sure=side.stopped_when_sure)


def _workload_times(report: Report) -> Table:
    """For a study that compares nothing."""
    study, emulated = report.compared.study, EMULATED * report.emulated
    names = f"workload{emulated}", Column("mode", is_text=True, spare=len(report.modes) == 1)
    figures = "time", Column("+/-", faint=True), "energy/run", Column("entries/s", spare=True)
    kernel = "kernel", Column("its largest part", is_text=True)
    table = Table([*names, *figures, *kernel], style="ranking")
    for series in study.series:
        workload, mode = report.workloads[series.workload], study.find(series.workload, series.mode)
        unit, mean_ns, interval = mean_time(series)
        energy = mean_energy(mode, study.energy[mode]) if mode else None
        table.add(
            _workload_name(report, series.workload),
            series.mode,
            f"{fine_duration(mean_ns)}/{unit}",
            plus_minus(interval),
            joules(energy.mean_j) if energy else "-",
            rate(entries_per_second(mode, unit, study.options) if mode else None),
            *next((kernel_part(b) for b in workload.breakdowns if b.mode == series.mode), ()),
        )
    return table


def scatter_blocks(report: Report) -> Iterator[Block]:
    """Each mode's slowdowns against the rate of kernel entries."""
    panels = by_mode({index.mode: _scatter(report, index.mode) for index in report.compared.index})
    if panels:
        yield from panels
        yield Note(
            "Entries are the baseline's syscalls, page faults and interrupts from user mode, for "
            "each CPU that it keeps busy. A hollow point is no clear change. Where there is no "
            "room for a name, point at the mark."
        )


def _scatter(report: Report, mode: str) -> list[Block]:
    points = []
    for effect in (one.effect for one in _in_mode(report, mode)):
        workload, pct, interval = (
            report.workloads[effect.workload],
            effect.mean_pct,
            effect.mean_pct_ci,
        )
        if (entries := workload.entries_per_s) and pct is not None:
            change = f"{percent(pct)} ({percent_interval(interval)})"
            title = f"{workload.name}: {change} at {rate(entries)} entries/s"
            tone = tone_of(effect.verdict)
            points.append(
                Point(workload.name, workload.anchor, title, entries, pct, interval, tone)
            )
    points.sort(key=lambda point: (not point.tone, -abs(point.change_pct)))
    return [Scatter("kernel entries per second", points)] if points else []


def skipped_blocks(report: Report, opening: str = "") -> Iterator[Block]:
    """The workloads that each reason kept from running."""
    skips = report.suite.skipped
    for reason in dict.fromkeys(skip.reason for skip in skips):
        names = ", ".join(skip.name for skip in skips if skip.reason == reason)
        yield Paragraph((opening, Span(names, "strong"), f": {reason}"))
