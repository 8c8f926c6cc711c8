"""Several hosts side by side: a column for each, with figures that are each host's own."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.hosts import HostResult
from kerntax.model.units import fine_duration, percent, percent_interval, plus_minus
from kerntax.reports.bill import bill_shares
from kerntax.reports.blocks import Block, Column, Details, Heading, Note, Paragraph, Span, Table
from kerntax.reports.figures import Page
from kerntax.reports.ranking import mean_time
from kerntax.reports.report import Report
from kerntax.reports.summaries import (
    bill_summary,
    breakdown_summary,
    comparison_summary,
    suite_summary,
)
from kerntax.reports.wording import section, tone_of
from kerntax.statistics import Effect

_Cells = Iterator[tuple[str, Span]]
"""One host's figures, each with the name of its row."""


def side_by_side(results: Sequence[HostResult]) -> Iterator[Block]:
    yield from section("Hosts", _machines(results))
    for title, heading, cells in (
        ("Change in time on each host", "comparison", _changes),
        ("Ladder on each host", "turned off", _steps),
        ("Share of the CPU time on each host", "mitigation", _bills),
        ("Time on each host", "mode", _times),
    ):
        yield from section(title, _table(heading, results, cells), anchor=title.split(" on ")[0])
    yield Note("Each host is compared only with itself. Ranges and intervals are in brackets.")


def each_host(results: Sequence[HostResult]) -> Iterator[Block]:
    """What each would have shown alone."""
    for one in results:
        if one.compared:
            title = Span(f"Host {one.label}", "strong")
            yield Details(title, list(_summary(one.compared)), open=True)


def hosts_page(results: Sequence[HostResult]) -> Page:
    studies = [one.compared.study for one in results if one.compared]
    workloads = list(dict.fromkeys(series.workload for one in studies for series in one.series))
    subject = workloads[0] if len(workloads) == 1 else f"{len(workloads)} workloads"
    title = f"{subject} on {len(results)} hosts"
    modes = list(dict.fromkeys(name for one in studies for name in one.mode_names))
    charts = "A host's charts and flame graphs are in the report on its own folder."
    return Page(
        title=title,
        origin=[one.label for one in results],
        header=[Heading(title, level=1), Paragraph(charts)],
        body=[*side_by_side(results), *section("Each host", each_host(results))],
        modes=modes,
        first_mode="",
        flame_bytes=0,
    )


def _summary(compared: ComparedStudy) -> Iterator[Block]:
    if compared.billed:
        return bill_summary(compared)
    if compared.study.is_suite:
        return suite_summary(compared)
    return comparison_summary(compared) if compared.comparisons else breakdown_summary(compared)


def _machines(results: Sequence[HostResult]) -> Iterator[Block]:
    table = Table(["host", *(Column(name, is_text=True) for name in ("CPU", "kernel", "warnings"))])
    for one in results:
        if not one.compared:
            table.add(one.label)
            continue
        machines = [mode.first.machine for mode in one.compared.study.recorded]
        table.add(
            _name(one),
            _listed(machine.cpu_model for machine in machines),
            _listed(machine.release for machine in machines),
            _listed(notice.code for notice in one.compared.notices_with_bills),
        )
    yield table
    for one in results:
        if one.error:
            yield Paragraph((Span(f"{one.label}:", "warning"), " ", " ".join(one.error.split())))


def _listed(words: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, words)))


def _name(result: HostResult) -> str:
    emulated = bool(result.compared and Report(result.compared).emulated)
    return result.label + " (emulated)" * emulated


def _table(
    heading: str, results: Sequence[HostResult], cells: Callable[[ComparedStudy, bool], _Cells]
) -> list[Table]:
    studies = {_name(one): one.compared for one in results if one.compared}
    several = len({s.workload for one in studies.values() for s in one.study.series}) > 1
    columns = [dict(cells(compared, several)) for compared in studies.values()]
    table = Table([heading, *studies])
    for row in dict.fromkeys(row for column in columns for row in column):
        table.add(row, *(column.get(row, "-") for column in columns))
    return [table] if table.rows else []


def _change(effect: Effect) -> Span:
    interval = f" ({percent_interval(effect.mean_pct_ci)})" if effect.mean_pct_ci else ""
    return Span(percent(effect.mean_pct) + interval, tone_of(effect.verdict) or "faint")


def _changes(compared: ComparedStudy, several: bool) -> _Cells:
    for effect in (one.effect for one in compared.comparisons):
        sides = f"{effect.mode} against {effect.baseline}"
        yield f"{effect.workload}: " * several + sides, _change(effect)


def _steps(compared: ComparedStudy, _: bool) -> _Cells:
    for step in compared.ladder.steps if compared.ladder else ():
        price = f"{percent(step.cost_pct)}, {fine_duration(step.cost_ns)}"
        margin = f" ({plus_minus(step.cost_ns_ci)})" if step.cost_ns_ci else ""
        yield step.label, Span(price + margin, "" if step.comparison.effect.changed else "faint")


def _bills(compared: ComparedStudy, several: bool) -> _Cells:
    for bill in compared.asked_bills:
        whose = f"{bill.workload}, " * several + f"{bill.mode}: "
        yield from ((whose + name, Span(text)) for name, text in bill_shares(bill))


def _times(compared: ComparedStudy, several: bool) -> _Cells:
    for series in () if compared.billed else compared.study.series:
        unit, mean_ns, _ = mean_time(series)
        yield (
            f"{series.workload}: " * several + series.mode,
            Span(f"{fine_duration(mean_ns)}/{unit}"),
        )
