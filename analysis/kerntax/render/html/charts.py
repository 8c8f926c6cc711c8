"""Draw charts. Users' text is never drawn into them: the page has the legend and the labels."""

from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from kerntax.model.units import TIME_UNITS, rate, scaled
from kerntax.render.html.canvas import as_markup, colour, drawing
from kerntax.render.html.labels import Placed, place_labels
from kerntax.reports.figures import Chart, Scatter, Values

# A figure's size, and its axes' left, bottom, width and height as parts of that.
_LARGE = (5.8, 2.6), (0.115, 0.19, 0.865, 0.78)
_SMALL = (3.9, 2.3), (0.17, 0.13, 0.8, 0.84)
_SCATTER = (11.0, 5.2), (0.06, 0.1, 0.93, 0.88)
_LOGARITHMIC_FROM = 8  # the greatest value over the least
_MARKED_POINTS = 60
_THIN_FROM_POINTS = 400
_LINEAR_PCT = 10  # on an axis that reaches far, equal steps beyond this are equal factors
_FAR_PCT = 60
_FAR_MARKS = (-90, -50, -20, -10, -5, 0, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000)
_FEW_FAR_MARKS = (-90, -30, -10, 0, 10, 30, 100, 300, 1000, 3000, 10000)


def draw_chart(chart: Chart, colours: Mapping[str, str], small: bool) -> tuple[Markup, bool]:
    """The picture, and whether its y axis is logarithmic. `colours` has each mode's variable."""
    with drawing(*(_SMALL if small else _LARGE)) as axes:
        for line in chart.lines:
            shade, points = colour(colours[line.mode]), len(line.y)
            width, alpha = (0.7, 0.85) if points > _THIN_FROM_POINTS else (1.3, 1)
            width, alpha = (0.9, 0.45) if line.pale else (width, alpha)
            marker = "o" if points <= _MARKED_POINTS else ""
            axes.plot(line.x, line.y, color=shade, linewidth=width, alpha=alpha, marker=marker)
            if line.intervals:
                axes.vlines(*np.transpose(line.intervals), color=shade, linewidth=1, alpha=0.55)
        axes.grid(visible=True, axis="y")
        axes.margins(x=0.07 if small else 0.015)
        axes.set_xlabel(chart.x_label)
        if chart.x_marks:
            axes.set_xticks(list(chart.x_marks), list(chart.x_marks.values()))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda number, _: f"{number:z,.0f}"))
        held = (*chart.lines, *chart.beside)
        values = np.concatenate([line.y for line in held])
        if chart.y_unit == "percent":
            ends = [end for line in held for _, *both in line.intervals for end in both]
            _percent_axis(axes, values.tolist(), ends, _FEW_FAR_MARKS)
        elif chart.y_unit == "ratio":
            axes.axhline(1, color=colour("faint"), linewidth=1)
            _scale(axes, np.append(values, 1), from_zero=False)
            axes.yaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:.4g}x"))
        else:
            _scale(axes, values, from_zero=True)
            axes.yaxis.set_major_formatter(FuncFormatter(_round_time))
        return as_markup(axes, "A sweep" if small else chart.title), axes.get_yscale() == "log"


def draw_scatter(scatter: Scatter) -> tuple[Markup, list[Placed]]:
    """The axes and the intervals, and where the page is to put each point and its name."""
    rates = [point.rate for point in scatter.points]
    changes = [point.change_pct for point in scatter.points]
    with drawing(*_SCATTER) as axes:
        axes.set_xscale("log")
        axes.set_xlim(min(rates) / 2, max(rates) * 2)
        steps = (1, 2, 5) if max(rates) < 300 * min(rates) else (1,)
        axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=20))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: rate(value)))
        axes.set_xlabel(f"{scatter.x_label} (log scale)")
        ends = [end for point in scatter.points for end in point.change_pct_ci or ()]
        _percent_axis(axes, changes, ends, _FAR_MARKS)
        axes.grid(visible=True)
        for point in scatter.points:
            if point.change_pct_ci:
                shade = colour(point.tone or "rest")
                axes.vlines(point.rate, *point.change_pct_ci, color=shade, linewidth=1, alpha=0.7)
        to_figure = axes.transData + axes.figure.transFigure.inverted()
        shares = to_figure.transform(np.column_stack([rates, changes]))
        picture = as_markup(axes, f"Change in time against {scatter.x_label}")
    (width, height), (left, bottom, _, _) = _SCATTER
    height *= 100 / width
    places = [(100 * x, height * (1 - y)) for x, y in shares.tolist()]
    names = [point.name for point in scatter.points]
    return picture, place_labels(places, names, (100 * left, 0, 100, height * (1 - bottom)))


def _scale(axes: Axes, values: Values, *, from_zero: bool) -> None:
    """Logarithmic where spikes would flatten all else."""
    low, high = float(values.min()), float(values.max())
    if low <= 0 or high < _LOGARITHMIC_FROM * low:
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if from_zero:
            axes.set_ylim(0, 1.06 * high or 1)
        return
    axes.set_yscale("log")
    axes.set_ylim(low / 1.2, high * 1.2)
    steps = (1, 2, 5) if high < 200 * low else (1,)
    axes.yaxis.set_major_locator(LogLocator(subs=steps, numticks=9))
    axes.yaxis.set_minor_locator(LogLocator(subs=(1,), numticks=2))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _round_time(time_ns: float, _: object) -> str:
    return "{:.4g} {}".format(*scaled(time_ns, TIME_UNITS)) if time_ns else "0"


def _percent_axis(
    axes: Axes, changes: Sequence[float], ends: Sequence[float], far_marks: Sequence[int]
) -> None:
    """It holds zero and every change. Of the intervals' `ends`, those far out run off the edge."""
    least, most = min(0, *changes), max(0, *changes)
    extent = max(most - least, 2)
    low = max(min([least, *ends]), least - min(extent / 2, 10), -100)
    high = min(max([most, *ends]), most + extent / 2)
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
