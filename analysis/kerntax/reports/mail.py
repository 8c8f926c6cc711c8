"""Text for a mailing list or a commit message: the numbers, the functions, and how to repeat it."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.hosts import HostResult
from kerntax.explain.pair import Comparison
from kerntax.reports import ranking
from kerntax.reports.answer import answer, evidence, headline
from kerntax.reports.bill import bill_blocks, bill_headline, bill_support, line_blocks
from kerntax.reports.blocks import Block, Details, Heading, Note, Paragraph, Table, Tabs, Warnings
from kerntax.reports.causes import cpu_time_blocks, is_noise, state_blocks
from kerntax.reports.functions import busiest_blocks, function_blocks
from kerntax.reports.hosts import side_by_side
from kerntax.reports.ladder import ladder_section
from kerntax.reports.ledger import ledger_blocks
from kerntax.reports.machine import difference_blocks, machine_blocks
from kerntax.reports.meters import NOT_MEASURED, meter_blocks, meter_change_blocks
from kerntax.reports.pairing import pairing_notes
from kerntax.reports.repeat import repeat_blocks
from kerntax.reports.report import Report, Workload
from kerntax.reports.system import system_blocks
from kerntax.reports.times import times_table
from kerntax.reports.wording import mode_name, section

_COMMAND_COLUMNS = 71  # a line that git would take for a comment gets a space before it
_NO_CAUSE = "No single cause in the kernel or in user code stands out of the noise."
_EXPLAINED = 3  # of the clear changes of several workloads


def mail_report(compared: ComparedStudy, invocation: Sequence[str]) -> Iterator[Block]:
    report = Report(compared)
    title, support = answer(report)
    yield Paragraph(f"{title}. {support}")
    yield from [Paragraph(compared.gate.reason)] if compared.gate else ()
    yield from without_noise(_of_several(report) if report.several else _of_one(report))
    yield Warnings(report.notices(skips_listed=False), folded=True)
    yield from _setting(report, invocation)


def mail_bills(compared: ComparedStudy, invocation: Sequence[str]) -> Iterator[Block]:
    for bill in compared.asked_bills:
        yield Paragraph(f"{bill_headline(bill)}. That is {bill_support(bill)}.")
        yield from bill_blocks(bill, advice=False)
    yield Warnings(compared.notices_with_bills, folded=True)
    yield from _setting(Report(compared), invocation)


def mail_hosts(results: Sequence[HostResult], invocation: Sequence[str]) -> Iterator[Block]:
    yield from side_by_side(results)
    studies = {one.label: one.compared for one in results if one.compared}
    first, *others = (list(_repeating(compared, invocation)) for compared in studies.values())
    shared = first if all(other == first for other in others) else []
    for label, compared in studies.items():
        blocks = list((mail_bills if compared.billed else mail_report)(compared, invocation))
        yield from section(f"Host {label}", blocks[: len(blocks) - len(shared)])
    yield from shared


def without_noise(blocks: Iterable[Block]) -> Iterator[Block]:
    """Without rows of noise, the notes on a table that had no others, and advice to the sender."""
    emptied = False
    for block in blocks:
        if isinstance(block, Note) and (emptied or block.advice):
            continue
        emptied = False
        match block:
            case Table():
                table = block.without_noise()
                emptied = bool(block.rows and not table.rows)
                yield table
            case Tabs():
                panels = {label: list(without_noise(one)) for label, one in block.panels.items()}
                yield Tabs(panels, block.by, block.suffix)
            case Details():
                inside = list(without_noise(block.blocks))
                if any(not isinstance(one, Table) or one.rows for one in inside):
                    yield Details(block.summary, inside, block.open)
            case _ if block != Paragraph(NOT_MEASURED):
                yield block


def _of_one(report: Report) -> Iterator[Block]:
    workload, compared = report.first, report.compared
    named = [(mode_name(summary.mode), summary) for summary in workload.summaries]
    yield times_table(named, f"per {workload.timed}")
    yield from ranking.mode_ranking(report)
    differences = difference_blocks(compared.comparisons, named=len(compared.comparisons) > 1)
    yield from (block for block in differences if isinstance(block, Paragraph))
    yield from ladder_section(compared.ladder)
    for comparison in (one for one in workload.comparisons if one.changes):
        if len(workload.comparisons) > 1:
            yield Heading(f"{comparison.effect.mode} against {comparison.effect.baseline}")
        yield from _explanation(comparison, workload)
    for comparison in (one for one in workload.comparisons if one.energy and not one.changes):
        yield from meter_change_blocks(comparison)
    yield from () if workload.comparisons else _modes(report, workload)


def _of_several(report: Report) -> Iterator[Block]:
    overview = list(ranking.overview(report))
    yield from overview
    tabs = (panel for one in overview if isinstance(one, Tabs) for panel in one.panels.values())
    tables = (block for panel in tabs for block in panel if isinstance(block, Table))
    if unsure := sum(row.noise for table in tables for row in table.rows):
        yield Paragraph(f"Inconclusive results are in the index, but not listed: {unsure:,}.")
    changed = [one for one in report.compared.comparisons if one.effect.changed and one.changes]
    changed.sort(key=lambda one: -abs(one.effect.mean_pct or 0))
    for rank, comparison in enumerate(changed):
        effect = comparison.effect
        title = f"{effect.workload}: {headline(effect)} ({evidence(effect)})"
        blocks = _explanation(comparison, report.workloads[effect.workload])
        yield Details(title, list(blocks), open=rank < _EXPLAINED)


def _explanation(comparison: Comparison, workload: Workload) -> Iterator[Block]:
    yield from cpu_time_blocks(comparison)
    yield from function_blocks(comparison)
    found = comparison.attribution
    if found.causes:
        unsure = all(map(is_noise, found.causes)) and all(map(is_noise, found.by_class))
        yield Paragraph(_NO_CAUSE) if unsure else Heading("Causes that stand out of the noise")
    yield from state_blocks(comparison, attached=workload.attached)
    yield from system_blocks(comparison)
    yield from meter_change_blocks(comparison)


def _modes(report: Report, workload: Workload) -> Iterator[Block]:
    """For a study that compares nothing."""
    for mode, breakdown in zip(workload.study.recorded, workload.breakdowns, strict=True):
        yield from [Heading(f"In {mode.name}")] * (len(workload.breakdowns) > 1)
        yield from busiest_blocks(workload.name, mode.name, workload.busiest[mode.name])
        yield from ledger_blocks(breakdown)
        for means in (one for one in workload.meters if one.mode == mode.name):
            yield from meter_blocks(means)
        if bill := report.compared.bill(mode):
            yield Paragraph(f"{bill_headline(bill)}.")
            yield from line_blocks(bill)


def _setting(report: Report, invocation: Sequence[str]) -> Iterator[Block]:
    compared = report.compared
    differences = difference_blocks(compared.comparisons, named=True)
    options = [one for one in differences if isinstance(one, Table) and not report.several]
    machine = list(machine_blocks(report))
    yield from section("Machine", [*machine, *options, *pairing_notes(compared)] * bool(machine))
    yield from _repeating(compared, invocation)


def _repeating(compared: ComparedStudy, invocation: Sequence[str]) -> Iterator[Block]:
    commands = repeat_blocks(compared, invocation, _COMMAND_COLUMNS, break_words=True)
    yield from section(f"To repeat, with kerntax {version('kerntax')}", commands)
