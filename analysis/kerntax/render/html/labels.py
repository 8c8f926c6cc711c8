"""Put names beside the points of a chart so that none covers another.

Lengths are hundredths of the chart's width, from its top left corner: CSS's `cqw`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

from kerntax.model.units import printable

# The size of a character of `.label`, and the room for a `.point`, as report.css sets them.
_CHARACTER, _LINE, _RADIUS = 0.64, 1.4, 0.55
_LONGEST = 36

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom


class Placed(NamedTuple):
    """A point, and its name's top left corner if that has room."""

    point: Point
    label: str
    corner: Point | None


def place_labels(points: Sequence[Point], names: Sequence[str], room: Box) -> list[Placed]:
    """Earlier points choose first."""
    taken = [(x - _RADIUS, y - _RADIUS, x + _RADIUS, y + _RADIUS) for x, y in points]
    placed = []
    for point, text in zip(points, map(printable, names), strict=True):
        if len(text) > _LONGEST:
            text = f"{text[: _LONGEST // 2 - 1]}…{text[-_LONGEST // 2 :]}"
        boxes = (box for box in _around(point, _CHARACTER * cell_len(text)) if _within(box, room))
        free = next((box for box in boxes if not any(_overlap(box, one) for one in taken)), None)
        taken += [free] if free else []
        placed.append(Placed(point, text, free[:2] if free else None))
    return placed


def _around(point: Point, width: float) -> list[Box]:
    """To the right and the left, level and then a little higher or lower; last, above and below."""
    (x, y), gap = point, _RADIUS + 0.15
    tops = (y - _LINE / 2, y - _LINE, y)
    corners = [(left, top) for top in tops for left in (x + gap, x - gap - width)]
    corners += [(x - width / 2, top) for top in (y - gap - _LINE, y + gap)]
    return [(left, top, left + width, top + _LINE) for left, top in corners]


def _within(box: Box, room: Box) -> bool:
    return box[0] >= room[0] and box[1] >= room[1] and box[2] <= room[2] and box[3] <= room[3]


def _overlap(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]
