"""Sum parts to lines, and keep the lines within the CPU time that they are part of."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from kerntax.explain.bill.results import FunctionCost, Line, Part
from kerntax.explain.prices.events import Basis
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
        functions=tuple(FunctionCost(*payer) for payer in thunk.payers) if thunk else (),
    )


def _way_off(mode: RecordedMode, name: str) -> tuple[str | None, tuple[str, ...]]:
    machine, entry = mode.first.machine, mode.parts[0].entry
    assessments = assess(machine, entry.task_status)
    if name in REQUESTS and assessments[name].state is not Usage.ACTIVE:
        request = REQUESTS[name]
        if request in parse_mode(entry.text).runtime:
            return f"leave out --mode {request}", ()
    elif not assessments[name].removable:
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
