"""The report, section by section. HTML shows all of it, and Markdown a brief form."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from kerntax.explain.bill.results import Bill
from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.ticks.results import TickAnalysis
from kerntax.model.units import percent
from kerntax.reports import ranking
from kerntax.reports.answer import answer, tiles
from kerntax.reports.bill import bill_blocks, bill_headline, bill_support, bill_tiles
from kerntax.reports.blocks import Block, Details, Heading, Note, Paragraph, Span, Table, Warnings
from kerntax.reports.causes import cause_blocks
from kerntax.reports.figures import Charts, Page, Tiles
from kerntax.reports.flames import flame_blocks, link_legend
from kerntax.reports.functions import busiest_blocks, function_blocks
from kerntax.reports.ladder import ladder_section
from kerntax.reports.ledger import activity_blocks, ledger_tabs
from kerntax.reports.machine import difference_blocks, machine_blocks
from kerntax.reports.meters import meter_blocks, meter_change_blocks
from kerntax.reports.pairing import pairing_notes
from kerntax.reports.repeat import repeat_blocks
from kerntax.reports.report import Report, Workload
from kerntax.reports.summaries import bill_summary
from kerntax.reports.sweeps import sweep_blocks
from kerntax.reports.system import system_blocks
from kerntax.reports.ticks import fit_blocks, gap_blocks, rate_blocks, tick_details, worst_blocks
from kerntax.reports.times import time_change, time_charts, times_table
from kerntax.reports.wording import by_mode, mode_name, section, tone_of

DETAILED_WORKLOADS = 6
"""Only the first so many get charts, worst ticks and flame graphs, which take time and room."""
FLAME_BYTES = 7_500_000
"""The room for all flame graphs, which keeps a report under the 10 MB that mail servers take."""
SUITE_FLAME_BYTES = 2_000_000
"""The same where there are several workloads, whose tables need the room."""

_PAGE_COLUMNS, _MARKDOWN_COLUMNS = 110, 74
_RUNS_SHOWN = 5


def report_page(compared: ComparedStudy, invocation: Sequence[str]) -> Page:
    """`invocation` is kerntax's command line, for what the recordings cannot repeat themselves."""
    report = Report(compared, DETAILED_WORKLOADS)
    title, support = answer(report)
    figures = tiles(report)
    for bill in compared.asked_bills[:1]:
        title, support, figures = bill_headline(bill), f"{bill_support(bill)}.", bill_tiles(bill)
    recordings = [mode.first for mode in compared.study.recorded]
    origin = [
        *(report.suite.titles if report.several else [report.first.name]),
        *(f"Linux {one.machine.release}" for one in recordings if one.machine.release),
        *(one.machine.cpu_model for one in recordings if one.machine.cpu_model),
        *sorted(one.manifest.created[:10] for one in recordings)[:1],
    ]
    lead_mode = report.lead.effect.mode if report.lead else ""
    return Page(
        title=title,
        origin=list(dict.fromkeys(origin)),
        header=[Heading(title, level=1), Paragraph(support), Tiles(figures)],
        body=list(_body(report, invocation)),
        modes=report.modes,
        first_mode=next((mode for _, mode in compared.billed), lead_mode),
        flame_bytes=SUITE_FLAME_BYTES if report.several else FLAME_BYTES,
    )


def brief_report(compared: ComparedStudy, invocation: Sequence[str]) -> Iterator[Block]:
    """For a bug report."""
    report = Report(compared)
    title, support = answer(report)
    yield Paragraph(f"{title}. {support}")
    yield from _body(report, invocation)


def brief_bills(compared: ComparedStudy, invocation: Sequence[str]) -> Iterator[Block]:
    """The bills that were asked for, for a bug report."""
    yield from bill_summary(compared)
    yield from section("Machine", machine_blocks(Report(compared)))
    yield from section("To repeat", repeat_blocks(compared, invocation, _MARKDOWN_COLUMNS))


def _body(report: Report, invocation: Sequence[str]) -> Iterator[Block]:
    compared, part = report.compared, partial(section, emulated=report.emulated)
    yield from [Paragraph(compared.gate.reason)] if compared.gate else ()
    yield Warnings(report.notices(skips_listed=report.several), folded=True)
    if report.several:
        title = "Ranking" if compared.comparisons else "Times"
        yield from part(title, ranking.overview(report))
        if report.detailed:
            scatter = ranking.scatter_blocks(report)
            yield from part("Slowdown against kernel entries", scatter, anchor="Entries")
            yield from part("Sweeps", sweep_blocks(report))
        yield from section("Skipped", ranking.skipped_blocks(report))
        folded = [_folded(report, workload) for workload in report.workloads.values()]
        listed = report.detailed or any(one.open for one in folded)
        yield from section("Workloads", folded) if listed else folded
    else:
        yield from ranking.mode_ranking(report)
        yield from section("What differed", difference_blocks(compared.comparisons, named=True))
        yield from ladder_section(compared.ladder)
        yield from _sections(report, report.first)
    yield from section("Machine", [*machine_blocks(report), *pairing_notes(compared)])
    width = _PAGE_COLUMNS if report.detailed else _MARKDOWN_COLUMNS
    yield from section("To repeat", repeat_blocks(compared, invocation, width))


def _folded(report: Report, workload: Workload) -> Details:
    """In text it is open, unless it is one of a suite's many, or the ranking has said all."""
    summary = [Span(workload.name, "strong")]
    for effect in (one.effect for one in workload.comparisons):
        change = Span(percent(effect.mean_pct), tone_of(effect.verdict))
        summary += Span(f" {effect.mode} ", "faint"), change
    blocks = list(_sections(report, workload))
    if report.detailed and not workload.detailed:
        command = Span("kerntax compare DIR --workload NAME", "code")
        blocks.append(Note(("For its charts, worst ticks and flame graphs, use ", command, ".")))
    is_open = bool(workload.study.recorded) and not report.compared.study.is_suite
    return Details(tuple(summary), blocks, is_open, style="workload", anchor=workload.anchor)


def _sections(report: Report, workload: Workload) -> Iterator[Block]:
    part = partial(section, emulated=workload.emulated)
    panels = {
        one.effect.mode: [
            time_change(one.effect),
            *cause_blocks(one, attached=workload.attached),
            *function_blocks(one),
            *system_blocks(one),
            *meter_change_blocks(one),
        ]
        for one in workload.comparisons
        if one.changes
    }
    causes = by_mode(panels, f" against {report.compared.against}")
    causes += link_legend(workload) if causes else ()
    yield from part("Causes of the change", causes, anchor="Causes")
    of_files = (one for one in workload.comparisons if one.energy and not one.changes)
    yield from part("Energy", by_mode({c.effect.mode: [*meter_change_blocks(c)] for c in of_files}))
    if workload.detailed or not (report.detailed or report.several or workload.comparisons):
        bills = {mode.name: report.compared.bill(mode) for mode in workload.study.recorded}
        yield from part("The bill", by_mode(_bills(bills)), anchor="Bill")

    def states() -> list[Block]:
        busiest = {
            mode: busiest_blocks(workload.name, mode, own) for mode, own in workload.busiest.items()
        }
        return [
            *part("Where the CPU time goes", ledger_tabs(workload.breakdowns), anchor="CPU time"),
            *part("The busiest functions", by_mode(busiest, ", per run"), anchor="Functions"),
        ]

    explained = any(one.attribution.causes for one in workload.comparisons)
    yield from () if explained else states()
    yield from by_mode({one.mode: meter_blocks(one) for one in workload.meters}, ", as metered")
    named = [(mode_name(summary.mode), summary) for summary in workload.summaries]
    times = times_table(named, f"per {workload.timed}")
    charts = [Charts(list(time_charts(workload)))] if workload.detailed else []
    yield from part(f"{workload.unit.capitalize()}s", [times, *charts])
    worst = {one.summary.mode: _worst(one, workload.unit) for one in workload.ticks}
    yield from part(f"Worst {workload.unit}s", by_mode(worst))
    if report.detailed:
        yield from states() if explained else ()
        yield from part("Kernel activity", activity_blocks(workload.breakdowns))
    if workload.detailed:
        yield from part("Flame graphs", flame_blocks(workload, report.compared))


def _bills(bills: Mapping[str, Bill | None]) -> dict[str, list[Block]]:
    return {
        mode: [Paragraph(f"{bill_headline(bill)}."), *bill_blocks(bill)]
        for mode, bill in bills.items()
        if bill
    }


def _worst(found: TickAnalysis, unit: str) -> list[Block]:
    """Whole runs are few, so fewer of them count as the worst."""
    if unit == "tick":
        worst = worst_blocks([found], len(found.worst), _RUNS_SHOWN)
        return [*worst, *gap_blocks(found), *rate_blocks(found), *fit_blocks(found)]
    if any(run.ledger is not None for run in found.worst):
        return [tick_details(run, whole=True) for run in found.worst[:_RUNS_SHOWN]]
    return [block for block in worst_blocks([found], _RUNS_SHOWN, 0) if isinstance(block, Table)]
