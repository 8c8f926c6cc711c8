"""The line charts of tick times. They hold no users' text: the page has the legend."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from kerntax.render.html.canvas import as_markup, colour, drawing
from kerntax.reports.curves import Line
from kerntax.reports.gathering import Workload

_SIZE = (5.8, 2.6)
_PLACE = (0.115, 0.19, 0.865, 0.78)
_UNITS = ((1e9, "s"), (1e6, "ms"), (1e3, "us"), (1, "ns"))
_LOGARITHMIC_FROM = 8  # the greatest value over the least
_MARKED_POINTS = 60

_Lines = Sequence[tuple[str, Line]]


class Chart(NamedTuple):
    title: str
    note: str
    picture: Markup


def tick_charts(workload: Workload, colours: Mapping[str, str]) -> Iterator[Chart]:
    """`colours` has each mode's CSS variable."""

    def lines(which: str) -> _Lines:
        found = ((colours[one.mode], getattr(one, which)) for one in workload.curves)
        return [(variable, line) for variable, line in found if line and len(line.y)]

    unit = "run" if workload.whole_runs else "tick"
    several_runs = any(summary.runs > 1 for summary in workload.summaries)
    if not workload.whole_runs:
        mean, best = lines("mean"), lines("best")
        title = "Mean of each tick" if several_runs else "Each tick"
        varies = any(summary.aligned is False for summary in workload.summaries)
        note = "tick N is not the same work in every run" if varies else "over the runs"
        yield _times(title, note * several_runs, mean, "tick", beside=best)
        if best:
            note = "its fastest run, which leaves out most interruptions"
            yield _times("Best of each tick", note, best, "tick", beside=mean)
        if lines("mean_ratio"):
            yield _ratios(lines("mean_ratio"), lines("best_ratio"))
    if several_runs and lines("runs") and (workload.whole_runs or not lines("mean_ratio")):
        yield _times("Each run", "in the order in which they ran", lines("runs"), "run")
    if any(len(line.y) > 1 for _, line in lines("percentiles")):
        yield _distribution(lines("percentiles"), unit)


def _times(title: str, note: str, lines: _Lines, over: str, beside: _Lines = ()) -> Chart:
    with drawing(_SIZE, _PLACE) as axes:
        _plot(axes, lines)
        _whole_numbers(axes, over)
        note = _noted_time_axis(axes, [*lines, *beside], note)
        return Chart(title, note, as_markup(axes, title))


def _ratios(means: _Lines, bests: _Lines) -> Chart:
    title = "Ratio to the baseline"
    with drawing(_SIZE, _PLACE) as axes:
        axes.axhline(1, color=colour("faint"), linewidth=1)
        _plot(axes, means, **({"alpha": 0.45, "linewidth": 0.9} if bests else {}))
        _plot(axes, bests)
        _whole_numbers(axes, "tick")
        values = np.concatenate([[1], *(line.y for _, line in (*means, *bests))])
        logarithmic = _scale(axes, values, from_zero=False)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:.4g}x"))
        note = "best ticks strong, means pale" if bests else "of the means"
        return Chart(title, note + "; log scale" * logarithmic, as_markup(axes, title))


def _distribution(lines: _Lines, unit: str) -> Chart:
    title = "Distribution"
    with drawing(_SIZE, _PLACE) as axes:
        nines = [(variable, Line(-np.log10(1 - line.x), line.y)) for variable, line in lines]
        _plot(axes, nines, linewidth=1.6)
        reach = max(float(line.x[-1]) for _, line in nines)
        shares = [0, 50, *([75] * (reach < 2)), *(100 - 10.0 ** (1 - n) for n in range(8))]
        marks = {-np.log10(1 - share / 100): f"{share:.9g}" for share in shares}
        marks = {place: text for place, text in marks.items() if place <= reach + 1e-9}
        axes.set_xticks(list(marks), list(marks.values()))
        axes.set_xlabel("percentile")
        note = _noted_time_axis(axes, lines, f"from the fastest {unit} to the slowest")
        return Chart(title, note, as_markup(axes, title))


def _plot(axes: Axes, lines: _Lines, **style: Any) -> None:
    for variable, line in lines:
        marker = "o" if len(line.y) <= _MARKED_POINTS else ""
        thin = {"linewidth": 0.7, "alpha": 0.85} if len(line.y) > 400 else {}
        options = {"marker": marker, "markersize": 2.6, **thin, **style}
        axes.plot(line.x, line.y, color=colour(variable), **options)
    axes.grid(visible=True, axis="y")
    axes.margins(x=0.015)


def _whole_numbers(axes: Axes, label: str) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda number, _: f"{number:z,.0f}"))
    axes.set_xlabel(label)


def time_axis(axes: Axes, times_ns: np.ndarray) -> bool:
    """Make the y axis hold these times. Returns whether it is logarithmic."""
    logarithmic = _scale(axes, times_ns, from_zero=True)
    axes.yaxis.set_major_formatter(FuncFormatter(_round_time))
    return logarithmic


def _noted_time_axis(axes: Axes, lines: _Lines, note: str) -> str:
    logarithmic = time_axis(axes, np.concatenate([line.y for _, line in lines]))
    return "; ".join(filter(None, (note, "log scale" * logarithmic)))


def _scale(axes: Axes, values: np.ndarray, *, from_zero: bool) -> bool:
    """Logarithmic where spikes would flatten all else. Returns whether it is."""
    low, high = float(values.min()), float(values.max())
    if low <= 0 or high < _LOGARITHMIC_FROM * low:
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if from_zero:
            axes.set_ylim(0, 1.06 * high or 1)
        return False
    axes.set_yscale("log")
    axes.set_ylim(low / 1.2, high * 1.2)
    steps = (1, 2, 5) if high < 200 * low else (1,)
    axes.yaxis.set_major_locator(LogLocator(subs=steps, numticks=9))
    axes.yaxis.set_minor_locator(LogLocator(subs=(1,), numticks=2))
    axes.yaxis.set_minor_formatter(NullFormatter())
    return True


def _round_time(time_ns: float, _: object) -> str:
    size, unit = next((unit for unit in _UNITS if time_ns >= unit[0]), _UNITS[-1])
    return f"{time_ns / size:.4g} {unit}" if time_ns else "0"
