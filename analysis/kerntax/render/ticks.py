"""Tick times, and why the worst ticks were slow, in the terminal."""

from collections.abc import Sequence
from statistics import median

import pandas as pd
from rich.console import Console, NewLine
from rich.padding import Padding
from rich.table import Table

from kerntax.explain.ticks import Gap, LogFit, SlowTick, TickAnalysis, TickCause
from kerntax.explain.ticks.ranking import furthest
from kerntax.model.units import count, duration, printable
from kerntax.render.terminal import table
from kerntax.reports import sentences as words
from kerntax.statistics import Summary

_CAUSES_SHOWN = 3
_ROWS_SHOWN = 5
_MINOR = 0.05  # of a tick's time or excess
_WEAK = 0.1  # a correlation
_RECORDER = "kerntax-record"


def state_phrase(kind: str, name: str, other: str = "") -> str:
    """A state of a tick, such as `preempted by kworker/1:2`."""
    if kind == "runqueue" and other == "preempted":
        phrase = f"preempted by {name}"
    elif kind == "runqueue":
        phrase = "waking an idle CPU" if name == "idle" else f"woken, then queued behind {name}"
    elif kind == "blocked":
        phrase = f"blocked in {name}" + (f", woken by {other}" if other else "")
    else:
        phrase = words.state_name(kind, name)
    return phrase + " (our own)" * (kind == "runqueue" and name == _RECORDER)


def print_ticks(
    out: Console, found: Sequence[TickAnalysis], worst: int, *, everything: bool = False
) -> None:
    """The series, the worst ticks over all of them, and then what each series shows."""
    out.print(_summaries([one.summary for one in found]), NewLine())
    names = {(one.summary.workload, one.summary.mode): one.summary.name for one in found}
    few = worst if everything else min(worst, _CAUSES_SHOWN)
    lists = {
        "Ticks furthest above their usual time": furthest((one.worst for one in found), worst),
        "Long in every run, against the median tick": furthest((f.heavy for f in found), few),
        "Worst in the untraced runs, which have no ledger": furthest(
            (one.worst_untraced for one in found), few
        ),
        "Whole runs furthest above their usual time": furthest((f.worst_runs for f in found), few),
    }
    for title, ticks in lists.items():
        if not ticks:
            continue
        labels = [names[t.workload, t.mode] if len(found) > 1 else "" for t in ticks]
        if all(tick.run is None for tick in ticks):
            title = "Ticks whose mean is furthest above their minimum"
        out.print(title, style="bold")
        if all(tick.ledger is None for tick in ticks):
            out.print(_times(ticks, labels), NewLine())
            continue
        for tick, label in zip(ticks, labels, strict=True):
            _print_tick(out, tick, label, title.startswith("Whole"), everything)
        out.print()
    for one in found:
        _print_series(out, one, everything)


def _summaries(summaries: Sequence[Summary]) -> Table:
    figures = {
        "runs": [count(one.runs) for one in summaries],
        "ticks": [count(one.ticks) for one in summaries],
        **{
            heading: [duration(getattr(one, f"{heading.replace('.', '')}_ns")) for one in summaries]
            for heading in ("mean", "best", "median", "p99", "p99.9")
        },
    }
    known = {heading: cells for heading, cells in figures.items() if set(cells) != {"-"}}
    rows = table("", *known)
    for one, *cells in zip(summaries, *known.values(), strict=True):
        rows.add_row(printable(one.name), *cells)
    return rows


def _times(ticks: Sequence[SlowTick], labels: Sequence[str]) -> Table:
    summarised = all(tick.run is None for tick in ticks)
    time, usual = ("mean", "minimum") if summarised else ("time", "usual")
    columns = {
        "": [printable(label) for label in labels],
        "run": [_run(tick) for tick in ticks],
        "tick": [str(tick.tick) for tick in ticks],
        time: [duration(tick.time_ns) for tick in ticks],
        usual: [duration(tick.usual_ns) for tick in ticks],
        "excess": [duration(tick.excess_ns, signed=True) for tick in ticks],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    rows = table(*columns, left=[0] if "" in columns else [])
    for cells in zip(*columns.values(), strict=True):
        rows.add_row(*cells)
    return rows


def _run(tick: SlowTick) -> str:
    if tick.recurring:
        return f"{tick.slow_runs} of {tick.runs}"
    return "" if tick.run is None else printable(str(tick.run))


def _print_tick(out: Console, tick: SlowTick, label: str, whole: bool, everything: bool) -> None:
    place = f"run {tick.run}" if whole else f"tick {tick.tick} of run {tick.run}"
    if tick.recurring:
        place = f"tick {tick.tick} in {tick.slow_runs} of {tick.runs} runs"
    probes = tick.probe_ns or 0
    out.print(
        printable(f"{label}{', ' * bool(label)}{place}: {duration(tick.time_ns - probes)}, ")
        + f"usually {duration(tick.usual_ns)}"
    )
    if everything and tick.ledger is not None:
        out.print(Padding.indent(_ledger(tick.ledger), 2))
    else:
        for causes, prefix in ((tick.causes, ""), (tick.elsewhere, "meanwhile, other threads' ")):
            for cause in causes[:_CAUSES_SHOWN]:
                if (cause is causes[0] and not prefix) or cause.excess_ns > _MINOR * tick.excess_ns:
                    out.print(_cause(cause, prefix))
    if probes > _MINOR * tick.time_ns:
        out.print(
            f"{'':13}the probes added {duration(probes)} more, which is left out", style="dim"
        )
    if tick.lost:
        out.print(f"{'':13}rows of this tick were lost, so causes may be missing", style="yellow")


def _cause(cause: TickCause, prefix: str = "") -> str:
    events = ""
    if cause.count > 1 or (cause.count and cause.kind not in ("blocked", "runqueue")):
        events = f" ({count(cause.count)}, usually {count(cause.usual_count)})"
    phrase = printable(state_phrase(cause.kind, cause.name, cause.other))
    return f"{duration(cause.excess_ns, signed=True):>11}  {prefix}{phrase}{events}"


def _ledger(ledger: pd.DataFrame) -> Table:
    rows = table("", "count", "usual", "time", "usual")
    for row in ledger.to_dict("records"):
        phrase = state_phrase(row["kind"], row["name"], row["other"])
        rows.add_row(
            printable(phrase if row["own"] else f"other threads' {phrase}"),
            *(count(row["count"]), count(row["usual_count"])),
            *(duration(row["time_ns"]), duration(row["usual_ns"])),
        )
    return rows


def _print_series(out: Console, found: TickAnalysis, everything: bool) -> None:
    name = printable(found.summary.name)
    if found.gap:
        out.print(
            f"{name}: the mean traced tick takes {duration(found.gap.mean_ns)}, "
            f"and the best case {duration(found.gap.best_ns)}",
            style="bold",
        )
        out.print(_gap(found.gap, everything), NewLine())
    rates = found.rates
    if not everything:
        rates = rates[rates["correlation"] >= _WEAK].head(_ROWS_SHOWN)
    if len(rates):
        out.print(f"{name}: events that go with tick time", style="bold")
        out.print(_rates(rates))
        if rates["follows_time"].any():
            out.print("* No more frequent in slow ticks: a longer tick just collects more.")
        out.print()
    if placed := [fit for fit in found.fits if fit.placed]:
        out.print(f"{name}: {_fits(placed, len(found.fits))}", NewLine())


def _gap(gap: Gap, everything: bool) -> Table:
    rows = table("the gap, by cause", "per tick", "share")
    shown = gap.causes
    if not everything:
        largest = sorted(gap.causes, key=lambda cause: -abs(cause.excess_ns))[:_ROWS_SHOWN]
        shown = tuple(cause for cause in gap.causes if cause in largest)
    parts = [(printable(state_phrase(c.kind, c.name, c.other)), c.excess_ns) for c in shown]
    if rest := [cause.excess_ns for cause in gap.causes if cause not in shown]:
        parts.append((f"{len(rest)} more (--all)", sum(rest)))
    if abs(gap.unexplained_ns) >= 1:
        parts.append(("unexplained", gap.unexplained_ns))
    whole = gap.mean_ns - gap.best_ns
    for phrase, time_ns in parts:
        share = words.share(time_ns / whole if whole else None)
        rows.add_row(phrase, duration(time_ns, signed=True), share)
    return rows


def _rates(rates: pd.DataFrame) -> Table:
    rows = table("", "per tick", "r", "slow/ms", "rest/ms")
    for rate in rates.to_dict("records"):
        name = words.state_name(rate["kind"], rate["name"])
        rows.add_row(
            printable(name if rate["own"] else f"other threads' {name}")
            + " *" * rate["follows_time"],
            _rate(rate["per_tick"]),
            f"{rate['correlation']:z.2f}",
            *(_rate(rate["slow_per_ms"]), _rate(rate["rest_per_ms"])),
        )
    return rows


def _rate(events: float) -> str:
    if 0 < events < 0.001:
        return "<0.001"
    return count(events) if events >= 1 else f"{events:.2g}"


def _fits(placed: Sequence[LogFit], total: int) -> str:
    errors = [fit.uncertainty_ns or 0 for fit in placed]
    return (
        f"{len(placed):,} of {total:,} traced benchmark runs were placed, typically to within "
        f"{duration(median(errors))} and at worst {duration(max(errors))}. An event that close to "
        "a tick's edge may be its neighbour's."
    )
