"""Bars without text, one for each row of the table that they stand in.

A suite has hundreds of these, and matplotlib takes longer over one than this over all.
"""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from kerntax.explain.causes.results import Interval
from kerntax.explain.comparison import Comparison, Ladder
from kerntax.reports.activity import Profiled
from kerntax.reports.waterfall import Waterfall

_WIDTH = 1000  # a row is 1 high, and the page stretches both
_GAP = 0.22  # above and below a bar
_MOST_OVERHANG = 0.6  # of the bars' extent: a wider interval runs off the edge


class _Bar(NamedTuple):
    start: float
    length: float
    variable: str
    interval: Interval | None = None  # of the length
    sure: bool = True


def cause_bars(waterfall: Waterfall) -> Markup:
    bars = [
        _Bar(
            row.start_ns,
            row.delta_ns,
            row.cause.basis if row.cause else "total" if row.part == "total" else "rest",
            row.delta_ns_ci,
            row.clear or row.cause is None,
        )
        for row in waterfall.rows
    ]
    return _draw(bars, "Waterfall of the causes", joined=True)


def ladder_bars(ladder: Ladder) -> Markup:
    bars = [
        _Bar(
            step.total_ns - step.cost_ns,
            step.cost_ns,
            "measured",
            step.cost_ns_ci,
            step.comparison.effect.verdict in ("slower", "faster"),
        )
        for step in ladder.steps
    ]
    total = _Bar(0, ladder.steps[-1].total_ns, "total")
    return _draw([*bars, total], "Waterfall of the steps", joined=True)


def ranking_bars(comparisons: Sequence[Comparison]) -> Markup:
    bars = [
        _Bar(
            0,
            effect.mean_pct or 0,
            effect.verdict if effect.verdict in ("slower", "faster") else "rest",
            effect.mean_pct_ci,
        )
        for effect in (comparison.effect for comparison in comparisons)
    ]
    return _draw(bars, "Change in mean time")


def state_bars(profiled: Profiled, scale_ns: float) -> Markup:
    variables = {"user": "user", "entry": "entry", "switch": "entry", "": "rest"}
    bars = [
        _Bar(0, state.time_ns, variables.get(state.kind, "kernel"))
        for state in (*profiled.states, *filter(None, [profiled.rest]))
    ]
    return _draw(bars, "CPU time in each state", reach=scale_ns)


def _draw(bars: Sequence[_Bar], label: str, *, joined: bool = False, reach: float = 0) -> Markup:
    ends = [bar.start + bar.length for bar in bars]
    low, high = min(0, *ends), max(reach, *ends)
    extent = high - low or 1
    whiskers = [
        (row, bar.start + bar.interval[0], bar.start + bar.interval[1])
        for row, bar in enumerate(bars)
        if bar.interval
    ]
    low = max(min([low, *(w[1] for w in whiskers)]), low - _MOST_OVERHANG * extent)
    high = min(max([high, *(w[2] for w in whiskers)]), high + _MOST_OVERHANG * extent)
    low, high = low - extent / 200, high + extent / 200

    def x(value: float) -> float:
        return round((value - low) / (high - low) * _WIDTH, 1)

    shapes = []
    guides = f"M{x(0)} 0V{len(bars)}"
    for row, (bar, end) in enumerate(zip(bars, ends, strict=True)):
        outline = f"M{x(bar.start)} {row + _GAP:g}H{x(end)}v{1 - 2 * _GAP:g}H{x(bar.start)}z"
        pale = "" if bar.sure else ' class="pale"'
        shapes.append(f'<path d="{outline}"{pale} style="fill: var(--{bar.variable})"/>')
        if joined and row < len(bars) - 1:
            guides += f"M{x(end)} {row + 1 - _GAP:g}v{2 * _GAP:g}"
    intervals = "".join(
        f"M{x(left)} {row}.38v.24m0-.12H{x(right)}m0-.12v.24" for row, left, right in whiskers
    )
    return Markup(
        f'<svg class="bars" viewBox="0 0 {_WIDTH} {len(bars)}" preserveAspectRatio="none" '
        f'role="img" aria-label="{label}"><path class="guide" d="{guides}"/>{"".join(shapes)}'
        f'<path class="whisker" d="{intervals}"/></svg>'
    )
