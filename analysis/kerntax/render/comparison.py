"""A comparison in the terminal."""

import math
from collections.abc import Sequence

from rich.console import Console, Group, NewLine
from rich.table import Table
from rich.text import Text

from kerntax.explain.causes.results import Attribution, Cause
from kerntax.explain.comparison import ComparedStudy, Comparison
from kerntax.model.units import count, duration, printable
from kerntax.render.groups import change_tables
from kerntax.render.ladder import print_ladder
from kerntax.render.readings import change_blocks, change_lines
from kerntax.render.terminal import print_notices, table
from kerntax.reports import sentences as words
from kerntax.statistics import Effect

_CAUSES_SHOWN = 7
_WAITS_SHOWN = 3
_CONFIG_SHOWN = 12
_COLOURS = {"slower": "bold red", "faster": "bold green"}


def print_comparison(out: Console, compared: ComparedStudy, *, everything: bool = False) -> None:
    """Each comparison in full, after a table of them if there are several workloads."""
    several = len({one.effect.workload for one in compared.comparisons}) > 1
    attached = any(mode.first.manifest.attached for mode in compared.study.recorded)
    if several:
        _print_ranking(out, compared)
    for comparison in compared.comparisons:
        if not several or comparison.difference:
            print_one_comparison(
                out, comparison, named=several, everything=everything, attached=attached
            )
    print_ladder(out, compared.ladder)
    print_notices(out, compared.notices)


def _print_ranking(out: Console, compared: ComparedStudy) -> None:
    for entry in compared.index:
        best = "" if entry.min_pct is None else f", {words.percent(entry.min_pct)} by best case"
        index = f"{words.percent(entry.mean_pct)} by mean{best}"
        if entry.energy_pct is not None:
            index += f", {words.percent(entry.energy_pct)} in energy"
        title = f"{entry.mode} against {compared.baseline}: {index}"
        out.print(printable(title), style="bold")
        interval = f"; 95% interval {words.percent_interval(entry.mean_pct_ci)}"
        over = f"geometric mean over {entry.workloads} workloads"
        out.print(f"({over}{interval if entry.mean_pct_ci else ''})\n")
        rows = table("workload", "mean", "95% interval", "best case", "verdict", left=(0, 4))
        for effect in (f.effect for f in compared.comparisons if f.effect.mode == entry.mode):
            rows.add_row(
                printable(effect.workload),
                words.percent(effect.mean_pct),
                words.percent_interval(effect.mean_pct_ci),
                words.percent(effect.min_pct),
                effect.verdict,
            )
        out.print(rows, NewLine())


def print_one_comparison(
    out: Console,
    comparison: Comparison,
    *,
    named: bool = False,
    everything: bool = False,
    attached: bool = False,
) -> None:
    """One comparison: the answer, what differed, and the causes."""
    effect, difference, attribution = (
        comparison.effect,
        comparison.difference,
        comparison.attribution,
    )
    answer = (f"{effect.workload}: " if named else "") + words.headline(effect)
    out.print(Text(printable(answer), _COLOURS.get(effect.verdict, "bold")))
    out.print(f"({words.evidence(effect)})")
    if difference:
        out.print(printable(f"What differs: {difference.summary}"))
        shown = difference.config[: None if everything else _CONFIG_SHOWN]
        for change in shown:
            values = f"{change.baseline or 'n'} > {change.other or 'n'}"
            out.print(printable(f"  {change.option}: {values}"))
        if hidden := len(difference.config) - len(shown):
            out.print(f"  and {hidden:,} more kernel options (--all lists them)")
    for line in filter(
        None, (words.background(comparison), _times(effect), *change_lines(comparison))
    ):
        out.print(printable(line))
    out.print()
    if attribution.cpu_delta_ns is not None:
        out.print(_cpu_time(attribution), style="bold")
    if comparison.counts:
        out.print(_counts(comparison, everything))
    if attribution.causes:
        out.print(_causes(attribution, everything))
        for note in words.without_shares(attribution), words.likely_reasons(attribution):
            if note:
                out.print(printable(note))
        if attribution.server_cpu_delta_ns is not None:
            out.print(NewLine(), _by_role(attribution, everything))
        if everything or attached:
            for rows in change_tables(attribution.groups, everything):
                out.print(NewLine(), rows)
        if waits := [wait for wait in attribution.waits if everything or _may_matter(wait)]:
            out.print(NewLine(), _waits(waits[: None if everything else _WAITS_SHOWN]))
    if outside := words.outside_ticks(attribution):
        out.print(NewLine(), printable(outside))
    if attribution.causes or attribution.cpu_delta_ns is not None:
        out.print()
    for block in change_blocks(comparison, everything=everything):
        out.print(printable(block) + "\n" if isinstance(block, str) else Group(block, NewLine()))


def _counts(comparison: Comparison, everything: bool) -> Table:
    rows = table("counted, not timed", comparison.effect.baseline, comparison.effect.mode)
    for change in comparison.counts[: None if everything else _CAUSES_SHOWN]:
        name = printable(words.state_name(change.kind, change.name))
        rows.add_row(name, count(change.baseline_count), count(change.count))
    if not everything and (hidden := len(comparison.counts[_CAUSES_SHOWN:])):
        rows.add_row(f"{hidden} more (--all)")
    return rows


def _times(effect: Effect) -> str:
    before, after = map(words.unit_time, (effect.baseline_mean_ns, effect.mean_ns))
    line = f"Time per {effect.unit}: {before} > {after}"
    others = {
        "best case": effect.min_pct,
        "median": effect.median_pct,
        "p99": effect.p99_pct,
        "p99.9": effect.p999_pct,
    }
    known = [
        f"{name} {words.percent(value)}" for name, value in others.items() if value is not None
    ]
    return f"{line}; {', '.join(known)}" if known else line


def _cpu_time(attribution: Attribution) -> str:
    extra, margin = duration(attribution.cpu_delta_ns, signed=True), attribution.cpu_delta_ns_ci
    return (
        f"Extra CPU time {words.stretch(attribution)}: {extra}"
        + (f" ± {words.plus_minus(margin)}" if margin else "")
        + f", on {duration(attribution.baseline_cpu_ns)}"
    )


def _largest(causes: Sequence[Cause], everything: bool) -> tuple[list[Cause], list[Cause]]:
    """The causes worth a line, in their order, and the rest. A large saving is worth one too."""
    by_size = sorted(causes, key=lambda cause: -abs(cause.delta_ns))
    chosen = by_size[: None if everything else _CAUSES_SHOWN]
    return [cause for cause in causes if cause in chosen], by_size[len(chosen) :]


def _causes(attribution: Attribution, everything: bool) -> Table:
    rows = table("cause", "count", "each", "extra", "±", "share", "basis", left=(0, 6))
    rows.padding = (0, 1, 0, 0)
    shown, rest = _largest(attribution.causes, everything)
    for cause in shown:
        rows.add_row(
            printable(words.cause_name(cause)),
            words.cause_count(cause),
            words.cause_each(cause),
            duration(cause.delta_ns, signed=True),
            words.plus_minus(cause.delta_ns_ci),
            words.share(cause.share),
            cause.basis,
        )
    if rest:
        shares = [cause.share for cause in rest if cause.share is not None]
        extra = duration(math.fsum(cause.delta_ns for cause in rest), signed=True)
        rows.add_row(
            f"{len(rest)} more", "", "", extra, "", words.share(sum(shares) if shares else None)
        )
    if attribution.unexplained_ns is not None:
        rows.add_row(
            "unexplained",
            "",
            "",
            duration(attribution.unexplained_ns, signed=True),
            words.plus_minus(attribution.unexplained_ns_ci),
            words.share(attribution.unexplained_share),
            "residual",
        )
    return rows


def _by_role(attribution: Attribution, everything: bool) -> Table:
    rows = table("server and client", "server", "client")
    splits = [("all CPU time", attribution.cpu_delta_ns, attribution.server_cpu_delta_ns)]
    shown, _ = _largest(attribution.causes, everything)
    splits += ((words.state_name(c.kind, c.name), c.delta_ns, c.server_delta_ns) for c in shown)
    for name, both_ns, server_ns in splits:
        if both_ns is not None and server_ns is not None:
            parts = (duration(part, signed=True) for part in (server_ns, both_ns - server_ns))
            rows.add_row(printable(name), *parts)
    return rows


def _may_matter(wait: Cause) -> bool:
    return wait.delta_ns_ci is None or wait.clear


def _waits(waits: Sequence[Cause]) -> Table:
    rows = table("waits, summed over threads", "count", "extra", "±")
    for wait in waits:
        rows.add_row(
            printable(words.state_name(wait.kind, wait.name)),
            words.cause_count(wait),
            duration(wait.delta_ns, signed=True),
            words.plus_minus(wait.delta_ns_ci),
        )
    return rows
