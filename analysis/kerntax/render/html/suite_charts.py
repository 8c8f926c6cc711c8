"""A suite's charts. Users' text is never drawn into them: the page lays it on top."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from kerntax.render.html.canvas import as_markup, colour, drawing
from kerntax.render.html.charts import time_axis
from kerntax.render.html.labels import Label, css_place, place_labels
from kerntax.reports.suite import Ranked
from kerntax.reports.suite_words import rate
from kerntax.reports.sweeps import Measured, Panel, Sweep

_SCATTER_SIZE, _SCATTER_PLACE = (11.0, 5.2), (0.06, 0.1, 0.93, 0.88)
_CURVE_SIZE, _CURVE_PLACE = (3.9, 2.3), (0.17, 0.13, 0.8, 0.84)
_LINEAR_PCT = 10  # on an axis that reaches far, equal steps beyond this are equal factors
_FAR_PCT = 60
_FAR_MARKS = (-90, -50, -20, -10, -5, 0, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000)
_FEW_FAR_MARKS = (-90, -30, -10, 0, 10, 30, 100, 300, 1000, 3000, 10000)
_NUDGE = 0.012  # of the width: it keeps the modes' intervals from hiding each other


class Mark(NamedTuple):
    row: Ranked
    place: str
    label: Label | None


class Scatter(NamedTuple):
    picture: Markup
    points: list[Mark]


def scatter(rows: Sequence[Ranked]) -> Scatter:
    """The axes and intervals of a ranking's `plotted` rows, and where their points belong."""
    effects = [row.comparison.effect for row in rows]
    rates = np.array([row.entries_per_s for row in rows], float)
    readings = [Measured(effect.mean_pct or 0, effect.mean_pct_ci) for effect in effects]
    clear = [effect.verdict in ("slower", "faster") for effect in effects]
    with drawing(_SCATTER_SIZE, _SCATTER_PLACE) as axes:
        axes.set_xscale("log")
        axes.set_xlim(rates.min() / 2, rates.max() * 2)
        steps = (1, 2, 5) if rates.max() < 300 * rates.min() else (1,)
        axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=20))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: rate(value)))
        axes.set_xlabel("kernel entries per second (log scale)")
        _percent_axis(axes, readings, _FAR_MARKS)
        axes.grid(visible=True)
        for x, effect, sure in zip(rates, effects, clear, strict=True):
            if effect.mean_pct_ci:
                shade = colour(effect.verdict if sure else "rest")
                axes.plot([x, x], effect.mean_pct_ci, color=shade, linewidth=1, alpha=0.7)
        to_figure = axes.transData + axes.figure.transFigure.inverted()
        shares = to_figure.transform(np.column_stack([rates, [one.value for one in readings]]))
        picture = as_markup(axes, "Change in time against kernel entries per second")
    aspect = _SCATTER_SIZE[1] / _SCATTER_SIZE[0]
    points = [(100 * x, 100 * aspect * (1 - y)) for x, y in shares.tolist()]
    left, bottom = _SCATTER_PLACE[:2]
    order = sorted(range(len(rows)), key=lambda n: (not clear[n], -abs(readings[n].value)))
    names = [effect.workload for effect in effects]
    labels = place_labels(points, names, order, (100 * left, 0, 100, 100 * aspect * (1 - bottom)))
    return Scatter(picture, list(map(Mark, rows, map(css_place, points), labels)))


def curve(sweep: Sweep, panel: Panel, colours: Mapping[str, str], *, times: bool) -> Markup:
    """One panel, on the scale of all in its sweep. Without `times`, it is of changes."""
    values = np.array(list(sweep.marks))
    # Sweeps mostly double their parameter, and may start with a zero that no logarithm has.
    even = np.ptp(np.diff(values)) < 1e-9 * np.ptp(values) if len(values) > 1 else True
    linear = even or values[0] < 0 or values[-1] < 4 * values[values > 0][0]
    places = values if linear else np.log(np.maximum(values, values[values > 0][0] / 4))
    place_of = dict(zip(sweep.marks, (places - places[0]) / (np.ptp(places) or 1), strict=True))
    readings = [p.reading for one in sweep.panels for line in one.lines.values() for p in line]
    with drawing(_CURVE_SIZE, _CURVE_PLACE) as axes:
        modes = [mode for mode in colours if mode in panel.lines]
        for number, mode in enumerate(modes):
            line, shade = panel.lines[mode], colour(colours[mode])
            x = [place_of[point.x] + _NUDGE * (2 * number + 1 - len(modes)) / 2 for point in line]
            axes.plot(x, [point.reading.value for point in line], "o-", color=shade, markersize=3)
            ends = [
                (at, *p.reading.interval)
                for at, p in zip(x, line, strict=True)
                if p.reading.interval
            ]
            if ends:
                axes.vlines(*np.transpose(ends), color=shade, linewidth=1, alpha=0.55)
        marks = list(_spaced({place_of[x]: text for x, text in sweep.marks.items()}))
        axes.set_xticks([place for place, _ in marks], [text for _, text in marks])
        axes.set_xlim(-0.07, 1.07)
        axes.grid(visible=True, axis="y")
        if times:
            time_axis(axes, np.array([reading.value for reading in readings]))
        else:
            _percent_axis(axes, readings, _FEW_FAR_MARKS)
        return as_markup(axes, "A sweep")


def _spaced(marks: Mapping[float, str]) -> Iterator[tuple[float, str]]:
    """The marks that have room. Their texts are known to be numbers."""
    free_from = -np.inf
    for place, text in marks.items():
        half = 0.017 * (len(text) + 1)
        if place - half >= free_from:
            free_from = place + half
            yield place, text


def _percent_axis(axes: Axes, readings: Sequence[Measured], far_marks: Sequence[int]) -> None:
    """It holds zero and every value. An interval that is far wider runs off the edge."""
    values = [0, *(reading.value for reading in readings)]
    ends = [*values, *(end for reading in readings for end in reading.interval or ())]
    extent = max(max(values) - min(values), 2)
    low = max(min(ends), min(values) - min(extent / 2, 10), -100)
    high = min(max(ends), max(values) + extent / 2)
    if high - low > _FAR_PCT:
        axes.set_yscale("asinh", linear_width=_LINEAR_PCT)
        axes.set_yticks([mark for mark in far_marks if low <= mark <= high])
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_ylim(low * 1.1 - 2, high * 1.1 + 2)
    else:
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.set_ylim(low - extent / 15, high + extent / 15)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda pct, _: f"{pct:+.5g}%" if pct else "0"))
    axes.axhline(0, color=colour("faint"), linewidth=1)
