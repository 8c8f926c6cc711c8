"""A suite's sweeps: one figure of its workloads over a numeric parameter."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from kerntax.explain.causes.results import Interval
from kerntax.reports.suite_results import Swept

_NUMBER = re.compile(r"(-?\d{1,18}(?:\.\d{1,18})?(?:e[-+]?\d\d?)?)(?:([kmgt])i?b?)?", re.IGNORECASE)


class Measured(NamedTuple):
    value: float
    interval: Interval | None


class Point(NamedTuple):
    x: float
    reading: Measured


@dataclass(frozen=True)
class Panel:
    """The workloads that differ in the swept parameter alone, as a line for each mode."""

    fixed: dict[str, str]
    lines: dict[str, list[Point]]


@dataclass(frozen=True)
class Sweep:
    """`marks` has each value of `parameter` in order, as the suite spelt it."""

    group: str
    parameter: str
    marks: dict[float, str]
    panels: tuple[Panel, ...]


MeterMeans = Mapping[str, Mapping[str, Measured]]
"""By workload and mode."""


def sweeps_of(members: Mapping[str, Swept], readings: MeterMeans) -> Iterator[Sweep]:
    """The numeric parameter with the most values is the x axis. The others make the panels."""
    groups: dict[str, dict[str, Mapping[str, str]]] = {}
    for name, member in members.items():
        if readings.get(name):
            groups.setdefault(member.group, {})[name] = member.parameters
    for group, workloads in groups.items():
        names = dict.fromkeys(name for given in workloads.values() for name in given)
        values = {name: {given.get(name, "") for given in workloads.values()} for name in names}
        varied = [name for name in names if len(values[name]) > 1]
        numeric = [name for name in varied if None not in map(_number, values[name])]
        if not numeric:
            continue
        swept = max(numeric, key=lambda name: len(values[name]))
        places = {text: x for text in values[swept] if (x := _number(text)) is not None}
        panels: dict[tuple[str, ...], Panel] = {}
        for workload, given in workloads.items():
            fixed = {name: given.get(name, "") for name in varied if name != swept}
            panel = panels.setdefault(tuple(fixed.values()), Panel(fixed, {}))
            for mode, reading in readings[workload].items():
                panel.lines.setdefault(mode, []).append(Point(places[given[swept]], reading))
        for panel in panels.values():
            for line in panel.lines.values():
                line.sort(key=lambda point: point.x)
        marks = dict(sorted((x, text) for text, x in places.items()))
        yield Sweep(group, swept, marks, tuple(panels.values()))


def _number(text: str) -> float | None:
    """A plain number, or a size such as `32K`."""
    found = _NUMBER.fullmatch(text)
    return float(found[1]) * 1024.0 ** " kmgt".index((found[2] or " ").lower()) if found else None
