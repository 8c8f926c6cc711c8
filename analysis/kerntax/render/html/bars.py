"""Bars without text, one for each row of the table that they stand in."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from kerntax.accounting.causes import Interval
from kerntax.figures.activity import Profiled
from kerntax.figures.waterfall import Waterfall
from kerntax.findings import Finding, Ladder
from kerntax.render.html.canvas import as_markup, colour, drawing

_THICKNESS = 0.56
_UNSURE_OPACITY = 0.45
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
            step.finding.effect.verdict in ("slower", "faster"),
        )
        for step in ladder.steps
    ]
    total = _Bar(0, ladder.steps[-1].total_ns, "total")
    return _draw([*bars, total], "Waterfall of the steps", joined=True)


def ranking_bars(comparisons: Sequence[Finding]) -> Markup:
    bars = [
        _Bar(
            0,
            effect.mean_pct or 0,
            effect.verdict if effect.verdict in ("slower", "faster") else "rest",
            effect.mean_pct_ci,
        )
        for effect in (finding.effect for finding in comparisons)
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
    with drawing((5, 0.3 * len(bars)), (0, 0, 1, 1)) as axes:
        axes.set_axis_off()
        axes.set(xlim=(low - extent / 200, high + extent / 200), ylim=(len(bars) - 0.5, -0.5))
        axes.axvline(0, color=colour("faint"), linewidth=1)
        axes.barh(
            range(len(bars)),
            [bar.length for bar in bars],
            _THICKNESS,
            [bar.start for bar in bars],
            color=[(colour(bar.variable), 1 if bar.sure else _UNSURE_OPACITY) for bar in bars],
        )
        if joined and len(bars) > 1:
            tops = [row + _THICKNESS / 2 for row in range(len(bars) - 1)]
            bottoms = [top + 1 - _THICKNESS for top in tops]
            axes.vlines(ends[:-1], tops, bottoms, colour("faint"), linewidth=1)
        if whiskers:
            rows, lefts, rights = zip(*whiskers, strict=True)
            axes.hlines(rows, lefts, rights, colour("ink"), linewidth=1.2)
            caps = [[row + reach for row in rows * 2] for reach in (-0.12, 0.12)]
            axes.vlines(lefts + rights, caps[0], caps[1], colour("ink"), linewidth=1.2)
        return as_markup(axes, label, stretch=True)
