"""What the terminal shows, and in which order."""

import shlex
from collections.abc import Iterator

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.functions.busiest import busiest_functions
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.missing_names import naming_notices
from kerntax.reports import ranking
from kerntax.reports.answer import evidence, headline
from kerntax.reports.bill import bill_blocks, bill_headline, bill_support, line_blocks
from kerntax.reports.blocks import Block, Heading, Paragraph, Span, Verbatim, Warnings
from kerntax.reports.causes import cause_blocks
from kerntax.reports.functions import busiest_blocks, function_blocks
from kerntax.reports.ladder import ladder_section
from kerntax.reports.ledger import ledger_blocks
from kerntax.reports.machine import difference_blocks
from kerntax.reports.meters import meter_blocks, meter_change_blocks
from kerntax.reports.pairing import pairing_notes
from kerntax.reports.report import Report
from kerntax.reports.system import system_blocks
from kerntax.reports.times import time_change
from kerntax.reports.wording import tone_of


def comparison_summary(compared: ComparedStudy) -> Iterator[Block]:
    """Each comparison in full, after a ranking if there are several workloads."""
    report = Report(compared)
    if report.several:
        yield from ranking.overview(report)
    for comparison in compared.comparisons:
        effect = comparison.effect
        if comparison.changes or not report.several:
            title = f"{effect.workload}: " * report.several + headline(effect)
            yield Heading(Span(title, tone_of(effect.verdict)))
            yield Paragraph(f"({evidence(effect)})")
            yield from difference_blocks([comparison], named=False)
            yield time_change(effect)
        if comparison.changes:
            yield from cause_blocks(comparison, attached=report.workloads[effect.workload].attached)
            yield from function_blocks(comparison)
            yield from system_blocks(comparison)
        if comparison.changes or (comparison.energy and not report.several):
            yield from meter_change_blocks(comparison)
    yield from ladder_section(compared.ladder)
    yield from pairing_notes(compared)
    yield Warnings(compared.notices)


def suite_summary(compared: ComparedStudy) -> Iterator[Block]:
    """Each mode's ranking, then what a reader should see last: the index and the warnings."""
    report = Report(compared)
    yield from map(Paragraph, report.suite.titles)
    yield from ranking.overview(report)
    if any(one.attribution.causes for one in compared.comparisons):
        sources = {str(part.source) for mode in compared.study.recorded for part in mode.parts}
        source = shlex.quote(*sources) if len(sources) == 1 else "DIR..."
        yield Verbatim(
            [f"For all causes of one workload: kerntax compare {source} --workload NAME"]
        )
    yield from pairing_notes(compared)
    yield from ranking.skipped_blocks(report, "Skipped ")
    yield Warnings(report.notices(skips_listed=True), folded=True)


def bill_summary(compared: ComparedStudy) -> Iterator[Block]:
    """Each bill that was asked for."""
    for bill in compared.asked_bills:
        yield Heading(bill_headline(bill))
        yield Paragraph(f"({bill_support(bill)})")
        yield from bill_blocks(bill)
    yield Warnings(compared.notices_with_bills)


def breakdown_summary(compared: ComparedStudy) -> Iterator[Block]:
    """Where the time goes in each mode."""
    modes = compared.study.recorded
    for mode, means in zip(modes, compared.meters, strict=True):
        yield Heading(f"{mode.workload} in mode {mode.name}")
        yield from ledger_blocks(break_down(mode))
        yield from busiest_blocks(mode.workload, mode.name, busiest_functions(mode))
        yield from meter_blocks(means)
        if bill := compared.bill(mode):
            yield Heading(bill_headline(bill))
            yield from line_blocks(bill)
    yield Warnings((*compared.notices, *naming_notices(modes)))
