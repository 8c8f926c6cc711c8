"""What the terminal and Markdown show, and in which order."""

import shlex
from collections.abc import Iterator, Sequence

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.profiles import profiles_of
from kerntax.reports import ranking
from kerntax.reports.answer import answer, evidence, headline
from kerntax.reports.blocks import Block, Heading, Paragraph, Span, Verbatim, Warnings
from kerntax.reports.causes import cause_blocks
from kerntax.reports.ladder import ladder_section
from kerntax.reports.ledger import ledger_blocks
from kerntax.reports.machine import difference_blocks, machine_blocks
from kerntax.reports.meters import meter_blocks, meter_change_blocks
from kerntax.reports.repeat import repeat_blocks
from kerntax.reports.report import Report, Workload
from kerntax.reports.thunks import thunk_blocks
from kerntax.reports.times import time_change, times_table
from kerntax.reports.wording import section, tone_of

_MAIL_COMMAND_WIDTH = 74


def comparison_summary(compared: ComparedStudy) -> Iterator[Block]:
    """Each comparison in full, after a ranking if there are several workloads."""
    report = Report(compared)
    if report.several:
        yield from _overview(report)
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
            yield from meter_change_blocks(comparison)
    yield from ladder_section(compared.ladder)
    yield Warnings(compared.notices)


def suite_summary(compared: ComparedStudy) -> Iterator[Block]:
    """Each mode's ranking, then what a reader should see last: the index and the warnings."""
    report = Report(compared)
    yield from map(Paragraph, report.suite.titles)
    yield from _overview(report)
    if any(one.attribution.causes for one in compared.comparisons):
        sources = {str(part.source) for mode in compared.study.recorded for part in mode.parts}
        source = shlex.quote(*sources) if len(sources) == 1 else "DIR..."
        yield Verbatim(
            [f"For all causes of one workload: kerntax compare {source} --workload NAME"]
        )
    yield from ranking.skipped_blocks(report, "Skipped ")
    yield Warnings(report.notices(skips_listed=True), folded=True)


def breakdown_summary(compared: ComparedStudy) -> Iterator[Block]:
    """Where the time goes in each mode."""
    modes = compared.study.recorded
    for mode, means in zip(modes, compared.meters, strict=True):
        yield Heading(f"{mode.workload} in mode {mode.name}")
        yield from ledger_blocks(break_down(mode))
        yield from meter_blocks(means)
    yield from thunk_blocks(profiles_of(modes, "cpu"))
    yield Warnings(compared.notices)


def mail_summary(compared: ComparedStudy, invocation: Sequence[str]) -> Iterator[Block]:
    """For a bug report or a mailing list: it also has the machine and the command."""
    report = Report(compared)
    suite = report.several and compared.study.is_suite
    title, support = answer(report)
    yield Paragraph(f"{title}. {support}")
    yield Warnings(report.notices(skips_listed=suite))
    if report.several:
        yield from _overview(report)
    else:
        yield from ranking.mode_ranking(report)
        differences = difference_blocks(compared.comparisons, named=True)
        yield from section("What differed", differences)
    yield from ladder_section(compared.ladder)
    if suite:
        yield from ranking.skipped_blocks(report, "Skipped ")
    else:
        for workload in report.workloads.values():
            if workload.study.recorded or not (report.several and workload.comparisons):
                yield from _mail_of_workload(report, workload)
    yield from section("Machine", machine_blocks(report))
    yield from section("To repeat", repeat_blocks(compared, invocation, _MAIL_COMMAND_WIDTH))


def _mail_of_workload(report: Report, workload: Workload) -> Iterator[Block]:
    title = f"Times of {workload.name}" if report.several else "Times"
    yield from section(title, [times_table(workload)], workload.emulated)
    for one in workload.comparisons:
        if one.changes:
            blocks: list[Block] = [time_change(one.effect)]
            if one is report.lead or not report.compared.ladder:
                blocks += cause_blocks(one, attached=workload.attached)
            title = f"{one.effect.mode} against {one.effect.baseline}"
            yield from section(title, [*blocks, *meter_change_blocks(one)], workload.emulated)
    if not any(one.attribution.causes for one in workload.comparisons):
        for breakdown in workload.breakdowns:
            blocks = list(ledger_blocks(breakdown)) if len(breakdown.states) else []
            for means in workload.meters:
                blocks += meter_blocks(means) if means.mode == breakdown.mode else ()
            yield from section(f"In mode {breakdown.mode}", blocks, workload.emulated)


def _overview(report: Report) -> Iterator[Block]:
    compared = report.compared
    backgrounds = dict.fromkeys(mode.first.manifest.background for mode in compared.study.recorded)
    yield from (Paragraph(f"In the background: {command}") for command in backgrounds if command)
    for index in compared.index:
        ranked = ranking.in_mode(report, index.mode)
        table = ranking.ranking_table(report, ranked, by="workload")
        blocks = *difference_blocks(ranked, named=False), table
        yield from section(f"{index.mode} against {compared.baseline}", blocks, report.emulated)
    if compared.index:
        yield ranking.index_table(report)
    else:
        title = f"Times in {', '.join(report.modes)}"
        yield from section(title, [ranking.workload_times(report)], report.emulated)
    yield from ranking.ranking_notes(report)
