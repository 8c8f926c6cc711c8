"""The blocks that only a page can show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kerntax.reports.blocks import Block, Figure, Stacks, Tone
from kerntax.stacks.profile import Part, Profile

Values = NDArray[np.float64]


class Tile(NamedTuple):
    label: str
    figure: str
    detail: str = ""
    tone: Tone = ""


@dataclass(frozen=True)
class Tiles(Figure):
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Legend(Figure):
    """What each of the bars' colours stands for."""

    colours: Mapping[str, str]
    note: str


@dataclass(frozen=True, eq=False)
class Line:
    """`intervals` has an x, a low and a high end for each point that has them."""

    mode: str
    x: Values
    y: Values
    pale: bool = False
    intervals: Sequence[tuple[float, float, float]] = ()


@dataclass(frozen=True, eq=False)
class Chart:
    """The x axis has whole numbers, or the `x_marks`. The y axis also holds the lines `beside`."""

    title: str
    note: str
    lines: Sequence[Line]
    x_label: str = ""
    x_marks: Mapping[float, str] | None = None
    y_unit: Literal["time", "ratio", "percent"] = "time"
    beside: Sequence[Line] = ()


@dataclass(frozen=True)
class Charts(Figure):
    charts: Sequence[Chart]
    small: bool = False


class Point(NamedTuple):
    name: str
    link: str
    title: str
    rate: float
    change_pct: float
    change_pct_ci: tuple[float, float] | None
    tone: Tone


@dataclass(frozen=True)
class Scatter(Figure):
    """Changes over a rate. Where names compete for room, the earlier points get it."""

    x_label: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Selection:
    """Some parts of a graph's profiles, which a search for its `name` selects and sums.

    Links to its `target` lead to it, and the `note` sets the sum beside the figure they came from.
    """

    name: str
    parts: tuple[Part, ...]
    note: str = ""
    target: Stacks | None = None


@dataclass(frozen=True, eq=False)
class Flame(Figure):
    """A page that runs out of room keeps those of low `rank`, and gives the others' `command`.

    `place` has the anchor of its workload's graphs, and the labels of its tabs of kind and mode.
    """

    profile: Profile
    baseline: Profile | None
    scale: float
    rank: int
    command: str
    selections: Sequence[Selection]
    place: tuple[str, str, str]


@dataclass(frozen=True)
class Page:
    """`modes` get their colours in order. Tabs open at `first_mode`."""

    title: str
    origin: Sequence[str]
    header: Sequence[Block]
    body: Sequence[Block]
    modes: Sequence[str]
    first_mode: str
    flame_bytes: int
