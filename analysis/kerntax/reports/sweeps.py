"""A suite's sweeps: the time or the slowdown of its workloads over a numeric parameter."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from kerntax.reports.blocks import Block, Note
from kerntax.reports.figures import Chart, Charts, Line
from kerntax.reports.ranking import mean_time
from kerntax.reports.report import Report

_SWEEPS_SHOWN = 20
_PANELS_SHOWN = 12
_NUDGE = 0.012  # of the width: it keeps the modes' intervals from hiding each other
_NUMBER = re.compile(r"(-?\d{1,18}(?:\.\d{1,18})?(?:e[-+]?\d\d?)?)(?:([kmgt])i?b?)?", re.IGNORECASE)

_Measured = tuple[float, tuple[float, float] | None]  # a value and its interval


def sweep_blocks(report: Report) -> Iterator[Block]:
    compared, members = report.compared, report.suite.swept
    results: dict[str, dict[str, _Measured]] = {}
    for effect in (one.effect for one in compared.comparisons):
        if effect.mean_pct is not None:
            results.setdefault(effect.workload, {})[effect.mode] = (
                effect.mean_pct,
                effect.mean_pct_ci,
            )
    for series in compared.study.series if members and not compared.comparisons else ():
        results.setdefault(series.workload, {})[series.mode] = mean_time(series)[1:]
    groups: dict[str, dict[str, Mapping[str, str]]] = {}
    for name, member in members.items():
        if name in results:
            groups.setdefault(member.group, {})[name] = member.parameters
    unit: Literal["percent", "time"] = "percent" if compared.comparisons else "time"
    sweeps = [sweep_charts(group, workloads, results, unit) for group, workloads in groups.items()]
    if not (sweeps := list(filter(None, sweeps))):
        return
    shown = [chart for sweep in sweeps[:_SWEEPS_SHOWN] for chart in sweep[:_PANELS_SHOWN]]
    what = f"The change in time against {compared.baseline}" if unit == "percent" else "Mean time"
    yield Note(f"{what}, with its interval.")
    yield Charts(shown, small=True)
    if len(shown) < sum(map(len, sweeps)):
        yield Note(
            f"At most {_SWEEPS_SHOWN} sweeps are drawn, with {_PANELS_SHOWN} panels each. For "
            "others, choose their workloads with --workload."
        )


def sweep_charts(
    group: str,
    workloads: Mapping[str, Mapping[str, str]],
    results: Mapping[str, Mapping[str, _Measured]],
    unit: Literal["percent", "time"],
) -> list[Chart]:
    """The numeric parameter with the most values is the x axis. The others make the panels."""
    names = dict.fromkeys(name for given in workloads.values() for name in given)
    values = {name: {given.get(name, "") for given in workloads.values()} for name in names}
    varied = [name for name in names if len(values[name]) > 1]
    numeric = [name for name in varied if all(map(_NUMBER.fullmatch, values[name]))]
    if not numeric:
        return []
    swept = max(numeric, key=lambda name: len(values[name]))
    places = _places(values[swept])
    panels: dict[str, dict[str, dict[float, _Measured]]] = {}
    for workload, given in workloads.items():
        fixed = (f"{name}={given.get(name, '')}" for name in varied if name != swept)
        panel = panels.setdefault(" ".join((group, *fixed)), {})
        for mode, measured in results[workload].items():
            panel.setdefault(mode, {})[places[given[swept]]] = measured
    marks = dict(_spaced(places))
    charts = [
        Chart(title, f"over {swept}", list(_lines(panel)), x_marks=marks, y_unit=unit)
        for title, panel in panels.items()
    ]
    every_line = [line for chart in charts for line in chart.lines]
    return [replace(chart, beside=every_line) for chart in charts]


def _number(text: str) -> float:
    """A plain number, or a size such as `32K`."""
    found = _NUMBER.fullmatch(text)
    assert found
    return float(float(found[1]) * 1024.0 ** " kmgt".index((found[2] or " ").lower()))


def _places(texts: set[str]) -> dict[str, float]:
    """Where each value lies on the axis, from 0 to 1."""
    values = np.unique(list(map(_number, texts)))
    # Sweeps mostly double their parameter, and may start with a zero that no logarithm has.
    even = len(values) < 2 or np.ptp(np.diff(values)) < 1e-9 * np.ptp(values)
    linear = even or values[0] < 0 or values[-1] < 4 * values[values > 0][0]
    places = values if linear else np.log(np.maximum(values, values[values > 0][0] / 4))
    place_of = dict(zip(values, (places - places[0]) / (np.ptp(places) or 1), strict=True))
    return {text: float(place_of[_number(text)]) for text in sorted(texts, key=_number)}


def _spaced(places: Mapping[str, float]) -> Iterator[tuple[float, str]]:
    """The marks that have room."""
    free_from = -np.inf
    for text, place in places.items():
        half = 0.017 * (len(text) + 1)
        if place - half >= free_from:
            free_from = place + half
            yield place, text


def _lines(panel: Mapping[str, Mapping[float, _Measured]]) -> Iterator[Line]:
    for number, mode in enumerate(sorted(panel)):
        nudge = _NUDGE * (number - (len(panel) - 1) / 2)
        points = [(x + nudge, *panel[mode][x]) for x in sorted(panel[mode])]
        x, y = np.transpose([point[:2] for point in points])
        yield Line(mode, x, y, intervals=[(at, *ends) for at, _, ends in points if ends])
