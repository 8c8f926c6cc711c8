"""Tick times, and why the worst ticks were slow."""

from collections.abc import Iterator, Sequence
from statistics import median

import pandas as pd

from kerntax.explain.ticks.ranking import furthest
from kerntax.explain.ticks.results import SlowTick, TickAnalysis
from kerntax.model.states import WAIT_KINDS, Kind
from kerntax.model.units import count, duration, share
from kerntax.reports.blocks import (
    Block,
    Column,
    Details,
    Facts,
    Heading,
    Note,
    Paragraph,
    Span,
    Table,
)
from kerntax.reports.times import times_table
from kerntax.reports.wording import state_name

FEW = 3  # causes of a tick, and ticks in each of the lesser lists
_ROWS_SHOWN = 5
_MINOR = 0.05  # of a tick's time or excess
_WEAK = 0.1  # a correlation
_RECORDER = "kerntax-record"


def ticks_blocks(found: Sequence[TickAnalysis], worst: int, few: int) -> Iterator[Block]:
    """The series, the worst ticks over all of them, and then what each series shows."""
    yield times_table([(one.summary.name, one.summary) for one in found])
    yield from worst_blocks(found, worst, few)
    for one in found:
        yield from (*gap_blocks(one), *rate_blocks(one), *fit_blocks(one))


def state_phrase(kind: str, name: str, other: str = "") -> str:
    """A state of a tick, such as `preempted by kworker/1:2`."""
    if kind == Kind.BLOCKED:
        return f"blocked in {name}" + (f", woken by {other}" if other else "")
    if kind != Kind.RUNQUEUE:
        return state_name(kind, name)
    task = f"{name} (our own)" if name == _RECORDER else name
    if other == "preempted":
        return f"preempted by {task}"
    return "waking an idle CPU" if name == "idle" else f"woken, then queued behind {task}"


def worst_blocks(found: Sequence[TickAnalysis], worst: int, few: int = FEW) -> Iterator[Block]:
    """At most `worst` ticks over all the series, and `few` in each of the other lists."""
    names = {(one.summary.workload, one.summary.mode): one.summary.name for one in found}
    for key, limit, title in (
        ("worst", worst, "Ticks furthest above their usual time"),
        ("heavy", few, "Long in every run, against the median tick"),
        ("worst_untraced", few, "Worst in the untraced runs, which have no ledger"),
        ("worst_runs", few, "Whole runs furthest above their usual time"),
    ):
        ticks = furthest((getattr(one, key) for one in found), min(limit, worst))
        labelled = [(t, names[t.workload, t.mode] if len(found) > 1 else "") for t in ticks]
        if not ticks:
            continue
        if all(tick.run is None for tick in ticks):
            yield Heading("Ticks whose mean is furthest above their minimum", 3)
            yield _times(labelled, "mean", "minimum")
        elif all(tick.ledger is None for tick in ticks):
            yield Heading(title, 3)
            yield _times(labelled, "time", "usual")
        else:
            yield Heading(title, 3)
            yield from (tick_details(tick, label, key == "worst_runs") for tick, label in labelled)


def _times(ticks: Sequence[tuple[SlowTick, str]], time: str, usual: str) -> Table:
    table = Table(["", "run", "tick", time, usual, "excess"], style="ticks")
    for tick, label in ticks:
        run = f"{tick.slow_runs} of {tick.runs}" if tick.recurring else tick.run
        times = duration(tick.time_ns), duration(tick.usual_ns)
        excess = duration(tick.excess_ns, signed=True)
        table.add(label, "" if run is None else str(run), str(tick.tick), *times, excess)
    return table


def tick_details(tick: SlowTick, label: str = "", whole: bool = False) -> Details:
    """A tick, or a `whole` run, with its causes and its ledger."""
    place = f"run {tick.run}" if whole else f"tick {tick.tick} of run {tick.run}"
    if tick.recurring:
        place = f"tick {tick.tick} in {tick.slow_runs} of {tick.runs} runs"
    probes = tick.probe_ns or 0
    blocks: list[Block] = [Facts([*_causes(tick)])]
    if probes > _MINOR * tick.time_ns:
        note = f"the probes added {duration(probes)} more, which is left out"
        blocks.append(Note(Span(note, "faint")))
    if tick.lost:
        note = "rows of this tick were lost, so causes may be missing"
        blocks.append(Note(Span(note, "warning")))
    if tick.ledger is not None:
        blocks.append(Details("Its whole ledger", [_ledger(tick.ledger)], style="unfolded"))
    times = f"{duration(tick.time_ns - probes)}, usually {duration(tick.usual_ns)}"
    why = ", ".join(state_phrase(one.kind, one.name, one.other) for one in tick.causes[:2])
    aside = Span(duration(tick.excess_ns, signed=True), "slower"), Span(why, "faint")
    summary = f"{label}{', ' * bool(label)}{place}: {times}"
    return Details(summary, blocks, open=True, style="tick", aside=aside)


def _causes(tick: SlowTick) -> Iterator[tuple[str, str]]:
    for causes, whose in (tick.causes, ""), (tick.elsewhere, "meanwhile, other threads' "):
        for cause in causes[:FEW]:
            if (cause is causes[0] and not whose) or cause.excess_ns > _MINOR * tick.excess_ns:
                phrase = whose + state_phrase(cause.kind, cause.name, cause.other)
                if cause.count > (1 if cause.kind in WAIT_KINDS else 0):
                    phrase += f" ({count(cause.count)}, usually {count(cause.usual_count)})"
                yield duration(cause.excess_ns, signed=True).rjust(9), phrase


def _ledger(ledger: pd.DataFrame) -> Table:
    table = Table(["", "count", "usual", "time", "usual"], style="ledger")
    for row in ledger.to_dict("records"):
        phrase = _whose(row["own"]) + state_phrase(row["kind"], row["name"], row["other"])
        counts = count(row["count"]), count(row["usual_count"])
        table.add(phrase, *counts, duration(row["time_ns"]), duration(row["usual_ns"]))
    return table


def _whose(own: bool) -> str:
    return "" if own else "other threads' "


def gap_blocks(found: TickAnalysis) -> Iterator[Block]:
    """Why the mean tick is above the best case."""
    if not (gap := found.gap):
        return
    whole = gap.mean_ns - gap.best_ns

    def figures(time_ns: float) -> tuple[str, str]:
        return duration(time_ns, signed=True), share(time_ns / whole if whole else None)

    table = Table(["the gap, by cause", "per tick", "share"])
    causes = sorted(gap.causes, key=lambda cause: -abs(cause.excess_ns))
    for cause in causes:
        table.add(state_phrase(cause.kind, cause.name, cause.other), *figures(cause.excess_ns))
    table.fold(_ROWS_SHOWN, *figures(sum(cause.excess_ns for cause in causes[_ROWS_SHOWN:])))
    if abs(gap.unexplained_ns) >= 1:
        table.add("unexplained", *figures(gap.unexplained_ns))
    times = f"takes {duration(gap.mean_ns)}, and the best case {duration(gap.best_ns)}"
    yield Heading(f"{found.summary.name}: the mean traced tick {times}", 3)
    yield table


def rate_blocks(found: TickAnalysis) -> Iterator[Block]:
    """The events whose count rises with a tick's time."""
    table = Table(["", "per tick", "r", "slow/ms", "rest/ms", Column("", is_text=True, faint=True)])
    for row in found.rates.to_dict("records"):
        table.add(
            _whose(row["own"]) + state_name(row["kind"], row["name"]),
            _rate(row["per_tick"]),
            f"{row['correlation']:z.2f}",
            _rate(row["slow_per_ms"]),
            _rate(row["rest_per_ms"]),
            "only follows the time" if row["follows_time"] else "",
        )
    title = f"{found.summary.name}: events that go with tick time"
    if strong := int((found.rates["correlation"] >= _WEAK).sum()):
        table.fold(min(strong, _ROWS_SHOWN))
        yield from (Heading(title, 3), table)
    elif table.rows:
        yield Details(title, [table])


def _rate(events: float) -> str:
    if 0 < events < 0.001:
        return "<0.001"
    return count(events) if events >= 1 else f"{events:.2g}"


def fit_blocks(found: TickAnalysis) -> Iterator[Block]:
    """How well a log's ticks were placed in the trace."""
    if errors := [fit.uncertainty_ns or 0 for fit in found.fits if fit.placed]:
        yield Paragraph(
            f"{found.summary.name}: {len(errors):,} of {len(found.fits):,} traced benchmark runs "
            f"were placed, typically to within {duration(median(errors))} and at worst "
            f"{duration(max(errors))}. An event that close to a tick's edge may be its neighbour's."
        )
