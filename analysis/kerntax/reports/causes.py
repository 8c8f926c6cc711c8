"""Why one mode took more CPU time than another."""

import math
from collections.abc import Iterator, Sequence

from kerntax.explain.causes.results import Attribution, Cause, ClassChange
from kerntax.explain.functions.results import FunctionSearch
from kerntax.explain.pair import Comparison
from kerntax.model.units import count, duration, plus_minus, share
from kerntax.reports.blocks import Bar, Block, Column, Heading, Note, Paragraph, Span, Table
from kerntax.reports.by_mitigation import price_blocks
from kerntax.reports.figures import Legend
from kerntax.reports.ledger import GROUP_TITLES, GROUPS
from kerntax.reports.links import cause_link, class_stacks
from kerntax.reports.wording import folded_unless, state_name

_CAUSES_SHOWN = 8
_WAITS_SHOWN = 5
_LEAST_CAUSE, _LEAST_NOISE = 0.01, 0.1  # of all the causes' sizes, for a row to be shown
_COVERED = 0.9
_MARGIN = Column("+/-", faint=True)
_BASES = {
    "measured": "timed between tracepoints",
    "calibrated": "a count times a calibrated price",
    "estimated": "from indirect evidence",
    "residual": "what is left in user code",
}


def cause_blocks(comparison: Comparison, *, attached: bool) -> Iterator[Block]:
    """The extra CPU time by mitigation, class and cause, where it fell, and the waits."""
    yield from cpu_time_blocks(comparison)
    yield from state_blocks(comparison, attached=attached)


def cpu_time_blocks(comparison: Comparison) -> Iterator[Block]:
    found = comparison.attribution
    if found.cpu_delta_ns is not None:
        extra = _with_margin(found.cpu_delta_ns, found.cpu_delta_ns_ci)
        before = duration(found.baseline_cpu_ns)
        yield Heading(f"Extra CPU time {stretch(found)}: {extra}, on {before}", level=3)
    yield from price_blocks(comparison)


def state_blocks(comparison: Comparison, *, attached: bool) -> Iterator[Block]:
    found = comparison.attribution
    if comparison.counts:
        yield _counts(comparison)
    if found.causes:
        yield _classes(comparison)
        yield from (Note(text, advice=True) for text in [_without_shares(found)] if text)
        largest = _worth_showing(found.causes)
        yield _waterfall(comparison, largest)
        used: set[str] = {cause.basis for cause in largest}
        bases = {basis: f"{basis}: {text}" for basis, text in _BASES.items() if basis in used}
        yield Legend(bases, "Pale: within the noise. Causes are never scaled to fit the total.")
        yield from map(Note, filter(None, [_likely_reasons(found)]))
        if found.server_cpu_delta_ns is not None:
            yield _by_role(found, largest)
        yield from folded_unless(attached, GROUPS, _by_group(found))
        yield from _waits(comparison)
    yield from _outside_ticks(found)


def stretch(found: Attribution | FunctionSearch) -> str:
    """What the causes or the functions' times are for."""
    return "in a run's ticks" if found.stretch == "ticks" else "per run"


def _extra(time_ns: float | None) -> str:
    return duration(time_ns, signed=True)


def _with_margin(time_ns: float, interval: tuple[float, float] | None) -> str:
    return _extra(time_ns) + (f" +/- {plus_minus(interval)}" if interval else "")


def _classes(comparison: Comparison) -> Table:
    """The classes that the workload has, and the remainder, end where the total does."""
    found = comparison.attribution
    table, start_ns = (
        Table(["class", "extra", _MARGIN, "share"], style="causes", waterfall=True),
        0.0,
    )
    direction = math.copysign(1, found.cpu_delta_ns or 0)
    for one in sorted(found.by_class, key=lambda one: -one.delta_ns * direction):
        if one.baseline_ns or one.delta_ns:
            figures = _extra(one.delta_ns), plus_minus(one.delta_ns_ci), share(one.share)
            bar = Bar(one.delta_ns, "total", start_ns, one.delta_ns_ci, one.clear)
            name = Span(one.name, link=class_stacks(comparison, one.name))
            table.add(
                name, *figures, bar=bar, tone="" if one.clear else "faint", noise=is_noise(one)
            )
            start_ns += one.delta_ns
    shared, noise = found.unexplained_share is not None, all(map(is_noise, found.by_class))
    if found.unexplained_ns is not None:
        left_ns, interval = found.unexplained_ns, found.unexplained_ns_ci
        figures = _extra(left_ns), plus_minus(interval), share(found.unexplained_share)
        bar = Bar(left_ns, "rest", start_ns, interval)
        table.add("unexplained", *figures, bar=bar, noise=noise)
    if found.cpu_delta_ns is not None:
        total_ns, interval = found.cpu_delta_ns, found.cpu_delta_ns_ci
        figures = _extra(total_ns), plus_minus(interval), "100%" * shared
        bar = Bar(total_ns, "total", 0, interval)
        table.add("extra CPU time", *figures, tone="strong", bar=bar, noise=noise)
    return table


def is_noise(change: Cause | ClassChange) -> bool:
    """Without an interval, nothing is known to be."""
    return not change.clear and change.delta_ns_ci is not None


def _worth_showing(causes: Sequence[Cause]) -> list[Cause]:
    """A large saving is listed as readily as a large cost, and noise only if it is large."""
    all_ns = math.fsum(abs(cause.delta_ns) for cause in causes)
    largest, *others = sorted(causes, key=lambda cause: -abs(cause.delta_ns))[:_CAUSES_SHOWN]

    def is_worth(cause: Cause) -> bool:
        return abs(cause.delta_ns) >= all_ns * (_LEAST_NOISE if is_noise(cause) else _LEAST_CAUSE)

    return [largest, *filter(is_worth, others)]


def _waterfall(comparison: Comparison, largest: Sequence[Cause]) -> Table:
    """The largest causes and the rest end where the classes do."""
    found, basis = comparison.attribution, Column("basis", is_text=True, faint=True)
    headings = "cause", "extra", _MARGIN, "share", "count", Column("each", spare=True), basis
    table, start_ns = Table(headings, style="causes", waterfall=True), 0.0
    for cause in found.causes:
        figures = _extra(cause.delta_ns), plus_minus(cause.delta_ns_ci), share(cause.share)
        name = cause_link(comparison, cause)
        cells = name, *figures, _cause_count(cause), cause_each(cause), cause.basis
        if cause in largest:
            bar = Bar(cause.delta_ns, cause.basis, start_ns, cause.delta_ns_ci, cause.clear)
            table.add(*cells, bar=bar, tone="" if cause.clear else "faint", noise=is_noise(cause))
            start_ns += cause.delta_ns
        else:
            table.add(*cells, folded=True, noise=is_noise(cause))
    rest = [cause for cause in found.causes if cause not in largest]
    rest_ns = math.fsum(cause.delta_ns for cause in rest)
    shared = found.unexplained_share is not None
    rest_share = share(math.fsum(cause.share or 0 for cause in rest) if shared else None)
    table.sum_up(_extra(rest_ns), "", rest_share, bar=Bar(rest_ns, "rest", start_ns))
    return table


def _cause_count(cause: Cause) -> str:
    """Both counts where they differ by more than noise does."""
    before, after = cause.baseline_count, cause.count
    if before is None or after is None:
        return ""
    if abs(after - before) <= 0.02 * max(before, after):
        return count(after)
    return f"{count(before)} > {count(after)}"


def cause_each(cause: Cause) -> str:
    """The change in one event's cost, unless the number of events is what changed."""
    if abs(cause.more_events_ns or 0) > abs(cause.costlier_events_ns or 0):
        return "more" if (cause.count or 0) > (cause.baseline_count or 0) else "fewer"
    return "" if cause.each_ns is None else _extra(cause.each_ns)


def _without_shares(found: Attribution) -> str | None:
    if found.unexplained_ns is None or found.unexplained_share is not None:
        return None
    if found.unexplained_ns_ci is None:
        return "One run gives no intervals and no shares. Record 10 or more."
    remedy = "The change in CPU time is too small for this machine's noise."
    if found.runs_needed:
        remedy = f"About {found.runs_needed:,} runs of every pass (--runs) would give them."
    return f"No shares: the remainder is too uncertain. {remedy}"


def _likely_reasons(found: Attribution) -> str | None:
    """What may have made code slower that no mitigation acts on directly."""
    direction = found.cpu_delta_ns or 0
    causes = [cause for cause in found.causes if cause.likely and cause.delta_ns * direction > 0]
    if not causes:
        return None
    states = ", ".join(state_name(cause.kind, cause.name) for cause in causes[:3])
    more = " and others" if len(causes) > 3 else ""
    return f"Likely in {states}{more}, but not measured: {'; '.join(causes[0].likely)}."


def _counts(comparison: Comparison) -> Table:
    table = Table(["counted, not timed", comparison.effect.baseline, comparison.effect.mode])
    for one in comparison.counts:
        table.add(state_name(one.kind, one.name), count(one.baseline_count), count(one.count))
    table.fold(_CAUSES_SHOWN)
    return table


def _by_role(found: Attribution, largest: Sequence[Cause]) -> Table:
    table = Table(["server and client", "server", "client"])

    def add(name: str, both_ns: float | None, server_ns: float | None, cause: Cause | None) -> None:
        if both_ns is not None and server_ns is not None:
            folded, noise = (cause not in largest, is_noise(cause)) if cause else (False, False)
            figures = _extra(server_ns), _extra(both_ns - server_ns)
            table.add(name, *figures, folded=folded, noise=noise)

    add("all CPU time", found.cpu_delta_ns, found.server_cpu_delta_ns, None)
    for one in found.causes:
        add(state_name(one.kind, one.name), one.delta_ns, one.server_delta_ns, one)
    table.sum_up()
    return table


def _by_group(found: Attribution) -> Iterator[Table]:
    for by, title in GROUP_TITLES.items():
        table = Table([title, "before", "extra", _MARGIN, Column("mostly in", is_text=True)])
        for one in (group for group in found.groups if group.by == by):
            figures = duration(one.baseline_ns), _extra(one.delta_ns), plus_minus(one.delta_ns_ci)
            noise = one.delta_ns_ci is not None and one.delta_ns_ci[0] <= 0 <= one.delta_ns_ci[1]
            table.add(one.name, *figures, one.leading_kind, noise=noise)
        table.fold(_CAUSES_SHOWN)
        if len(table.rows) > 1:
            yield table


def _waits(comparison: Comparison) -> list[Block]:
    """Those within the noise are folded."""
    waits = comparison.attribution.waits
    shown = [wait for wait in waits if wait.clear or wait.delta_ns_ci is None][:_WAITS_SHOWN]
    table = Table(["waits, summed over threads", "extra", _MARGIN, "count"], most_unfolded=20)
    for wait in waits:
        figures = _extra(wait.delta_ns), plus_minus(wait.delta_ns_ci), _cause_count(wait)
        folded = wait not in (shown or waits[:_WAITS_SHOWN])
        slight = abs(wait.delta_ns) < _LEAST_CAUSE * abs(comparison.effect.delta_ns or 0)
        noise = slight or is_noise(wait) or _cpu_covers_the_change(comparison)
        table.add(cause_link(comparison, wait), *figures, folded=folded, noise=noise)
    table.sum_up()
    blocks = [table, Note(_about_waits(comparison))] if waits else []
    return folded_unless(shown, "Changes in waiting, all within the noise", blocks)


def _cpu_covers_the_change(comparison: Comparison) -> bool:
    """Whether the change in CPU time leaves little or none of that in wall time to the waits."""
    wall_ns, cpu_ns = comparison.effect.delta_ns, comparison.attribution.cpu_delta_ns
    return bool(wall_ns and cpu_ns and cpu_ns / _busy_cpus(comparison) / wall_ns >= _COVERED)


def _busy_cpus(comparison: Comparison) -> float:
    """At least 1. CPU time that is spread over several adds only a part of itself to wall time."""
    effect, cpu_ns = comparison.effect, comparison.attribution.baseline_cpu_ns
    if not (effect.delta_ns and effect.mean_pct and cpu_ns):
        return 1
    return max(cpu_ns / (100 * effect.delta_ns / effect.mean_pct), 1)


def _about_waits(comparison: Comparison) -> str:
    effect, overlap = comparison.effect, "a thread also waits while another one runs"
    wall_ns, cpu_ns = effect.delta_ns, comparison.attribution.cpu_delta_ns
    if _cpu_covers_the_change(comparison):
        return f"CPU time already covers the change in wall time. Do not add these: {overlap}."
    if not effect.changed or cpu_ns is None:
        return f"These need not add to the wall time: {overlap}."
    if (cpus := _busy_cpus(comparison)) > 1 / _COVERED:
        return (
            f"Wall time changed by {_extra(wall_ns)}, and CPU time by {_extra(cpu_ns)} over "
            f"{cpus:.1f} busy CPUs. Waits may explain some of the wall time, but {overlap}."
        )
    if effect.delta_ns_ci and effect.delta_ns_ci[0] <= cpu_ns <= effect.delta_ns_ci[1]:
        return f"Within the noise, CPU time already covers the change in wall time: {overlap}."
    return (
        f"Wall time changed by {_extra(wall_ns)}, and CPU time by {_extra(cpu_ns)}. Waits may "
        f"explain the difference, but need not add up to it: {overlap}."
    )


def _outside_ticks(found: Attribution) -> Iterator[Block]:
    """The part of a run that the headline leaves out, and whether the causes do."""
    if (outside := found.outside_ticks) is None:
        return
    change = _with_margin(outside.delta_ns, outside.delta_ns_ci)
    before = duration(outside.baseline_ns)
    text = f"Outside the ticks, as in set-up, a run's {before} changed by {change}"
    if outside.leading_kind and outside.leading_name:
        text += f", most of all in {state_name(outside.leading_kind, outside.leading_name)}"
    if found.stretch == "ticks":
        text += ". That is in neither the headline nor the causes"
    elif found.causes:
        text += ". The ledger could not place the ticks, so the causes include that"
    yield Paragraph(f"{text}.")
