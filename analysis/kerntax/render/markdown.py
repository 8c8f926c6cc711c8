"""The summary for a bug report or a mailing list: Markdown that reads as plain text.

Tables are indented, which keeps their columns in mail and makes them literal in Markdown.
"""

import io
import re
import textwrap
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.table import Table

from kerntax.explain.comparison import Comparison, Ladder
from kerntax.model.units import count, duration, printable
from kerntax.render.readings import change_blocks, change_lines, mode_lines, mode_tables
from kerntax.render.suite_markdown import MARKUP, suite_blocks
from kerntax.render.terminal import table
from kerntax.reports import report_words, suite_words
from kerntax.reports import sentences as words
from kerntax.reports.activity import Profiled
from kerntax.reports.gathering import Report, Workload
from kerntax.reports.waterfall import Waterfall

WIDTH = 72
TABLE_WIDTH = 78

_INDENT = "    "
_CONFIG_SHOWN = 12
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=([num]?s|[numkM]?J|W)\b)")
_UNBROKEN = "\N{NO-BREAK SPACE}"  # printable() leaves none in the text itself
_BLOCK_START = re.compile(r"^(?:(?=#|[-+](?: |$)|[-=]+ *$|=)|\d+(?=[.)](?: |$)))")


def render_markdown(report: Report) -> str:
    """The answer, the warnings, what differed, the causes, the machine and the command."""
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    compared, several = report.compared, len(report.workloads) > 1
    yield _prose(" ".join((f"{report_words.answer(report)}.", *report_words.support(report))))
    for notice in report.notices:
        yield _prose(f"Warning ({notice.code}): {notice.message}")
    suite = report.suite if compared.study.is_suite else None
    if suite:
        yield from suite_blocks(suite)
        yield from map(_prose, suite_words.backgrounds(compared))
    elif len(compared.comparisons) > 1:
        yield from _ranking(report)
    differences = {
        (one.effect.mode, one.difference.summary): one
        for one in compared.comparisons
        if one.difference
    }
    for comparison in differences.values():
        yield from _difference(comparison)
    if compared.ladder:
        yield from _ladder(compared.ladder)
    for workload in () if suite else report.workloads:
        if several and not workload.breakdowns and workload.comparisons:
            continue
        yield _prose(f"{'Times of ' + workload.name if several else 'Times'}{_tag(workload)}:")
        yield _times(workload)
        for waterfall in workload.waterfalls:
            if not compared.ladder or waterfall.comparison is report.lead:
                yield from _causes(workload, waterfall)
        for profiled in () if workload.waterfalls else workload.profiled:
            yield from _states(workload, profiled)
        yield from _readings(report, workload)
    if report.settings:
        yield "Machine:"
        yield _machine(report)
    if report.commands:
        yield "To repeat:"
        yield _literal(report_words.command_lines(report.commands, TABLE_WIDTH - len(_INDENT)))


def _tag(workload: Workload) -> str:
    return " (emulated)" * workload.emulated


def _ranking(report: Report) -> Iterator[str]:
    compared, several = report.compared, len(report.workloads) > 1
    groups = {entry.mode: entry for entry in compared.index} if several else {"": None}
    for mode, entry in groups.items():
        if entry and len(groups) > 1:
            yield _prose(f"{report_words.index_sentence(entry, compared.baseline)}.")
        if entry and entry.energy_pct is not None:
            yield _prose(f"Energy in {mode}, likewise: {words.percent(entry.energy_pct)}.")
        heading = "workload" if several else "mode"
        rows = table(heading, "mean", "95% interval", "best case", "verdict", left=(0, 4))
        for effect in (one.effect for one in compared.comparisons if mode in ("", one.effect.mode)):
            rows.add_row(
                printable(effect.workload if several else effect.mode),
                words.percent(effect.mean_pct),
                words.percent_interval(effect.mean_pct_ci),
                words.percent(effect.min_pct),
                effect.verdict,
            )
        yield _table(rows)


def _difference(comparison: Comparison) -> Iterator[str]:
    assert comparison.difference
    config = comparison.difference.config
    yield _prose(f"What differs in {comparison.effect.mode}: {comparison.difference.summary}")
    if config:
        rows = table(
            "kernel option", comparison.effect.baseline, comparison.effect.mode, left=range(3)
        )
        for change in config[:_CONFIG_SHOWN]:
            rows.add_row(
                *map(printable, (change.option, change.baseline or "n", change.other or "n"))
            )
        if hidden := config[_CONFIG_SHOWN:]:
            rows.add_row(f"{len(hidden):,} more")
        yield _table(rows)


def _ladder(ladder: Ladder) -> Iterator[str]:
    yield _prose(
        f"Ladder{' (emulated)' * ladder.emulated} from {ladder.top} to {ladder.bottom}, per "
        f"{ladder.unit}. A price holds with those above it already off:"
    )
    rows = table("turned off", "price", "+/-", "price", "in all")
    for step in ladder.steps:
        rows.add_row(
            printable(step.label),
            duration(step.cost_ns),
            words.plus_minus(step.cost_ns_ci),
            *map(words.percent, (step.cost_pct, step.total_pct)),
        )
    yield _table(rows)


def _times(workload: Workload) -> str:
    unit = "run" if workload.whole_runs else "tick"
    rows = table(f"per {unit}", "runs", "best", "mean", "median", "p99", "worst")
    for one in workload.summaries:
        times = one.best_ns, one.mean_ns, one.median_ns, one.p99_ns, one.max_ns
        rows.add_row(printable(one.mode), f"{one.runs:,}", *map(duration, times))
    return _table(rows)


def _causes(workload: Workload, waterfall: Waterfall) -> Iterator[str]:
    effect, found = waterfall.comparison.effect, waterfall.comparison.attribution
    sides = f"{effect.mode} against {effect.baseline}{_tag(workload)}"
    yield _prose(f"CPU time {words.stretch(found)}, {sides}:")
    rows = table("cause", "count", "extra", "+/-", "share", "basis", left=(0, 5))
    for row in waterfall.rows:
        rows.add_row(
            printable(report_words.row_name(waterfall, row)),
            words.cause_count(row.cause) if row.cause else "",
            duration(row.delta_ns, signed=True),
            words.plus_minus(row.delta_ns_ci),
            words.share(row.share),
            report_words.row_basis(row),
        )
    yield _table(rows)
    notes = [words.without_shares(found), words.likely_reasons(found), words.outside_ticks(found)]
    if found.server_cpu_delta_ns is not None:
        notes.append(f"The server's part is {duration(found.server_cpu_delta_ns, signed=True)}.")
    if waits := [
        f"{words.state_name(wait.kind, wait.name)} {duration(wait.delta_ns, signed=True)}"
        for wait in waterfall.waits[:3]
    ]:
        notes.append(f"Waits, summed over threads: {', '.join(waits)}.")
    if any(notes):
        yield _prose(" ".join(filter(None, notes)))


def _readings(report: Report, workload: Workload) -> Iterator[str]:
    for comparison in workload.comparisons:
        effect = comparison.effect
        lines = [line.replace(" > ", " to ") for line in change_lines(comparison)]
        if effect.unit == "op":
            before, after = map(words.unit_time, (effect.baseline_mean_ns, effect.mean_ns))
            lines.insert(0, f"Time per op: {before} to {after}")
        if lines:
            yield _sentences(f"{effect.mode} against {effect.baseline}", *lines)
        if background := words.background(comparison):
            yield _prose(background)
        for block in change_blocks(comparison):
            yield _prose(block) if isinstance(block, str) else _table(block)
    for one in () if workload.comparisons else report.compared.readings:
        if one.workload == workload.name:
            yield _sentences(f"In {one.mode}", *mode_lines(one))
            yield from map(_table, mode_tables(one))


def _sentences(*lines: str) -> str:
    return _prose(" ".join(line if line.endswith(".") else f"{line}." for line in lines))


def _states(workload: Workload, profiled: Profiled) -> Iterator[str]:
    probes = "with" if profiled.breakdown.probe_cost_ns is None else "without"
    yield _prose(
        f"CPU time per run in {profiled.breakdown.mode}, {probes} the probes{_tag(workload)}:"
    )
    rows = table("state", "count", "each", "time", "share")
    for state in profiled.states:
        rows.add_row(
            printable(words.state_name(state.kind, state.name)),
            count(state.count) if state.count else "",
            duration(state.each_ns) if state.each_ns else "",
            duration(state.time_ns),
            words.share(state.share),
        )
    if rest := profiled.rest:
        rows.add_row(
            f"{profiled.others} more", "", "", duration(rest.time_ns), words.share(rest.share)
        )
    yield _table(rows)


def _machine(report: Report) -> str:
    rows = table("", "", left=(0, 1))
    rows.show_header, rows.columns[0].no_wrap = False, True
    for label, values in report_words.machine_rows(report.settings):
        lines = (printable(f"{mode}: {value}" if mode else value) for mode, value in values.items())
        rows.add_row(label, "\n".join(lines))
    return _table(rows)


def _table(rows: Table) -> str:
    text = io.StringIO()
    Console(
        file=text,
        width=TABLE_WIDTH - len(_INDENT),
        color_system=None,
        markup=False,
        emoji=False,
        highlight=False,
    ).print(rows)
    return _literal(text.getvalue().splitlines())


def _literal(lines: Iterable[str]) -> str:
    return "\n".join(f"{_INDENT}{line}".rstrip() for line in lines)


def _prose(text: str) -> str:
    """Wrapped before it is escaped, so that no escape is cut in two."""
    joined = _BEFORE_UNIT.sub(_UNBROKEN, printable(text).strip())
    for width in range(WIDTH, 0, -4):
        wrapped = textwrap.wrap(joined, width, break_on_hyphens=False)
        lines = [_BLOCK_START.sub(r"\g<0>\\", MARKUP.sub(r"\\\g<0>", line)) for line in wrapped]
        if max(map(len, lines)) <= TABLE_WIDTH:
            break
    return "\n".join(lines).replace(_UNBROKEN, " ")
