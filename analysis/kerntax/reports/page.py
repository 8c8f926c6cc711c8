"""What the HTML report shows, and in which order."""

from collections.abc import Iterator, Sequence
from functools import partial

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.ticks import TickAnalysis
from kerntax.model.units import percent
from kerntax.reports import ranking
from kerntax.reports.answer import answer, tiles
from kerntax.reports.blocks import Block, Details, Heading, Note, Paragraph, Span, Warnings
from kerntax.reports.causes import cause_blocks
from kerntax.reports.figures import Charts, Page, Tiles
from kerntax.reports.flames import flame_blocks
from kerntax.reports.ladder import ladder_section
from kerntax.reports.ledger import activity_blocks, ledger_blocks
from kerntax.reports.machine import difference_blocks, machine_blocks
from kerntax.reports.meters import meter_blocks, meter_change_blocks
from kerntax.reports.repeat import repeat_blocks
from kerntax.reports.report import Report, Workload
from kerntax.reports.sweeps import sweep_blocks
from kerntax.reports.ticks import fit_blocks, gap_blocks, rate_blocks, tick_details, worst_blocks
from kerntax.reports.times import time_charts, times_table
from kerntax.reports.wording import by_mode, section, tone_of

DETAILED_WORKLOADS = 6
"""Only the first so many get charts, worst ticks and flame graphs, which take time and room."""
FLAME_BYTES = 7_500_000
"""The room for all flame graphs, which keeps a report under the 10 MB that mail servers take."""
SUITE_FLAME_BYTES = 2_000_000
"""The same where there are several workloads, whose tables need the room."""

_COMMAND_WIDTH = 110
_RUNS_SHOWN = 5


def report_page(compared: ComparedStudy, invocation: Sequence[str]) -> Page:
    """`invocation` is kerntax's command line, for what the recordings cannot repeat themselves."""
    report = Report(compared, DETAILED_WORKLOADS)
    title, support = answer(report)
    recordings = [mode.first for mode in compared.study.recorded]
    origin = [
        *(report.suite.titles if report.several else [report.first.name]),
        *(f"Linux {one.machine.release}" for one in recordings if one.machine.release),
        *(one.machine.cpu_model for one in recordings if one.machine.cpu_model),
        *sorted(one.manifest.created[:10] for one in recordings)[:1],
    ]
    return Page(
        title=title,
        origin=list(dict.fromkeys(origin)),
        header=[Heading(title, level=1), Paragraph(support), Tiles(tiles(report))],
        body=list(_body(report, invocation)),
        modes=report.modes,
        first_mode=report.lead.effect.mode if report.lead else "",
        flame_bytes=SUITE_FLAME_BYTES if report.several else FLAME_BYTES,
    )


def _body(report: Report, invocation: Sequence[str]) -> Iterator[Block]:
    compared = report.compared
    yield Warnings(report.notices(skips_listed=report.several), folded=True)
    yield from _overview(report) if report.several else ranking.mode_ranking(report)
    differences = difference_blocks(compared.comparisons, named=True)
    yield from section("What differed", differences)
    yield from ladder_section(compared.ladder)
    if report.several:
        folded = (_folded(report, workload) for workload in report.workloads.values())
        yield from section("Workloads", folded)
    else:
        yield from _sections(report, report.first)
    yield from section("Machine", machine_blocks(report))
    yield from section("To repeat", repeat_blocks(compared, invocation, _COMMAND_WIDTH))


def _overview(report: Report) -> Iterator[Block]:
    title, blocks = (
        f"Against {report.compared.baseline}",
        by_mode(
            {
                mode: [ranking.ranking_table(report, ranking.in_mode(report, mode), by="workload")]
                for mode in (index.mode for index in report.compared.index)
            }
        ),
    )
    if not blocks:
        title, blocks = "Times", [ranking.workload_times(report)]
    if any(one.attribution.causes for one in report.compared.comparisons):
        blocks.append(
            Note(
                "A cause is named only if both it and the change stand out of the noise. Its share "
                "is of the extra CPU time."
            )
        )
    blocks += ranking.ranking_notes(report)
    emulated, scatter = report.emulated, ranking.scatter_blocks(report)
    yield from section(title, blocks, emulated, anchor="Ranking")
    yield from section("Slowdown against kernel entries", scatter, emulated, anchor="Entries")
    yield from section("Sweeps", sweep_blocks(report), emulated)
    yield from section("Skipped", ranking.skipped_blocks(report))


def _folded(report: Report, workload: Workload) -> Details:
    summary = [Span(workload.name, "strong")]
    for effect in (one.effect for one in workload.comparisons):
        change = Span(percent(effect.mean_pct), tone_of(effect.verdict))
        summary += Span(f" {effect.mode} ", "faint"), change
    blocks = list(_sections(report, workload))
    if not workload.detailed:
        command = Span("kerntax compare DIR --workload NAME", "code")
        blocks.append(Note(("For its charts, worst ticks and flame graphs, use ", command, ".")))
    return Details(tuple(summary), blocks, style="workload", anchor=workload.anchor)


def _sections(report: Report, workload: Workload) -> Iterator[Block]:
    part = partial(section, emulated=workload.emulated)
    causes = {
        one.effect.mode: [*cause_blocks(one, attached=workload.attached), *meter_change_blocks(one)]
        for one in workload.comparisons
        if one.changes
    }
    traced = [one for one in workload.breakdowns if len(one.states)]
    states = by_mode({one.mode: ledger_blocks(one, traced) for one in traced})
    states = part("Where the CPU time goes", states, anchor="CPU time")
    explained = any(one.attribution.causes for one in workload.comparisons)
    units, times = f"{workload.unit}s", [times_table(workload)]
    charts = [Charts(list(time_charts(workload)))] if workload.detailed else []
    worst = {one.summary.mode: _worst(one, workload.unit) for one in workload.ticks}
    meters = {means.mode: meter_blocks(means) for means in workload.meters}

    yield from part("Causes of the change in CPU time", by_mode(causes), anchor="Causes")
    yield from () if explained else states
    yield from by_mode(meters)
    yield from part(units.capitalize(), [*times, *charts])
    yield from part(f"Worst {units}", by_mode(worst))
    yield from states if explained else ()
    yield from part("Kernel activity", activity_blocks(traced))
    if workload.detailed:
        yield from part("Flame graphs", flame_blocks(workload, report.compared))


def _worst(found: TickAnalysis, unit: str) -> list[Block]:
    """Whole runs are few, so fewer of them count as the worst."""
    if not found.worst:
        return []
    if unit == "run":
        return [tick_details(run, whole=True) for run in found.worst[:_RUNS_SHOWN]]
    worst = worst_blocks([found], len(found.worst), _RUNS_SHOWN)
    return [*worst, *gap_blocks(found), *rate_blocks(found), *fit_blocks(found)]
