"""Sum parts to lines, and keep the lines within the CPU time that they are part of."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from kerntax.explain.bill.results import FunctionCost, Line, Part
from kerntax.explain.prices.events import Basis, EventPrice, Occasion
from kerntax.explain.prices.thunks import Space, ThunkCost
from kerntax.machine.mitigations.detect import assess
from kerntax.machine.mitigations.switches import way_off
from kerntax.model.mitigations.table import REQUESTS
from kerntax.model.mitigations.terms import Usage
from kerntax.model.modes import parse_mode
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Interval

_BUILD_WITHOUT = {
    "retpoline": "build without -mindirect-branch or -mretpoline",
    "rethunk": "build without -mfunction-return",
}
_SUREST_FIRST = get_args(Basis)


def range_of(parts: Sequence[Part]) -> Interval | None:
    """Each part's range holds its truth, so their sum holds the whole. None if one has none."""
    ranges = [part.cost_ns_ci for part in parts if part.cost_ns_ci]
    if len(ranges) < len(parts):
        return None
    return math.fsum(low for low, _ in ranges), math.fsum(high for _, high in ranges)


def only_adds_noise(measured: Sequence[Part], known: Sequence[Part]) -> bool:
    """Whether its range is wider, and holds either all of the known one, or some of it and zero."""
    before, after = range_of(known), range_of(measured)
    if not before or not after or any(part.cost_ns is None for part in known):
        return False
    (least, most), (low, high) = before, after
    if high - low <= most - least:
        return False
    return (low < least and most < high) or (low <= 0 and least <= high)


def instructions_ns(
    lines: Sequence[Line], prices: Mapping[str, EventPrice]
) -> dict[Occasion, float]:
    """What the mitigations' own instructions add to one event of each kind, without any refill.

    A line that was run both ways does not tell the two apart, so its price from one boot counts.
    """
    parts = {(line.mitigation, part.name): part for line in lines for part in line.parts}
    sums: dict[Occasion, float] = {}
    for name, price in prices.items():
        each_ns = float(price.each.best[0]) if price.each and price.basis != "unpriced" else 0
        if part := parts.get((name, price.name)):
            each_ns = max(part.each_ns or 0, 0)
        for occasion in price.occasions:
            sums[occasion] = sums.get(occasion, 0) + each_ns
    return sums


def line_of(
    mode: RecordedMode, name: str, space: Space, parts: Sequence[Part], thunk: ThunkCost | None
) -> Line:
    """Without its `share`, which `within` adds."""
    priced = all(part.cost_ns is not None for part in parts)
    cost_ns = math.fsum(part.cost_ns or 0 for part in parts) if priced else None
    count = parts[0].count
    turn_off, drops = (_BUILD_WITHOUT.get(name), ()) if space == "user" else _way_off(mode, name)
    return Line(
        mitigation=name,
        space=space,
        basis=parts[0].basis if priced else "unpriced",
        count=count,
        each_ns=cost_ns / count if count and cost_ns is not None else parts[0].each_ns,
        cost_ns=cost_ns,
        cost_ns_ci=range_of(parts),
        share=None,
        turn_off=turn_off,
        drops=drops,
        note="; ".join(dict.fromkeys(part.note for part in parts if part.note)),
        parts=tuple(parts),
        functions=_functions(thunk, cost_ns) if thunk else (),
    )


def _functions(thunk: ThunkCost, line_ns: float | None) -> tuple[FunctionCost, ...]:
    """They share no more than the line has, which may have been measured to be less."""
    scale = 1 if line_ns is None else min(max(line_ns, 0) / (thunk.cost_ns or 1), 1)
    return tuple(FunctionCost(name, scale * cost_ns) for name, cost_ns in thunk.payers)


def _way_off(mode: RecordedMode, name: str) -> tuple[str | None, tuple[str, ...]]:
    machine, entry = mode.first.machine, mode.parts[0].entry
    assessments = assess(machine, entry.task_status)
    if name in REQUESTS and assessments[name].state is not Usage.ACTIVE:
        request = REQUESTS[name]
        if request in parse_mode(entry.text).runtime:
            return f"leave out --mode {request}", ()
    elif not assessments[name].removable and assessments[name].state is not Usage.GUESTS_ONLY:
        return None, ()
    way = way_off(name, assessments, machine)
    return " ".join(way.arguments) or None, way.drops


def within(lines: Sequence[Line], cpu_ns: float) -> list[Line]:
    """The dearest first. A line is cut to what the lines with a surer basis leave of `cpu_ns`.

    That is rare: it takes mitigations that overlap, in a workload that does little else.
    """
    left_ns, least_ns, kept = cpu_ns, 0.0, []
    for line in sorted(lines, key=lambda line: _SUREST_FIRST.index(line.basis)):
        line = _cut(line, left_ns, cpu_ns - least_ns)
        if line.cost_ns is not None and line.cost_ns_ci:
            left_ns -= max(line.cost_ns, 0)
            least_ns += max(line.cost_ns_ci[0], 0)
            line = replace(line, share=line.cost_ns / cpu_ns)
        kept.append(line)
    return sorted(kept, key=lambda line: (line.cost_ns is None, -(line.cost_ns or 0)))


def _cut(line: Line, best_ns: float, most_ns: float) -> Line:
    if line.cost_ns_ci is None:
        return line
    low_ns, high_ns = line.cost_ns_ci
    line = replace(line, cost_ns_ci=(min(low_ns, best_ns), min(high_ns, most_ns)))
    if line.cost_ns is None or line.cost_ns <= best_ns:
        return line
    note = "cut to the CPU time that the other lines leave"
    return replace(
        line,
        cost_ns=best_ns,
        each_ns=best_ns / line.count if line.count else line.each_ns,
        note=f"{line.note}; {note}" if line.note else note,
    )
