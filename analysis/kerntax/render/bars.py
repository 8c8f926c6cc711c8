"""The scale of a table's bars."""

from collections.abc import Callable

from kerntax.reports.blocks import Table

_MOST_OVERHANG = 0.6  # of the bars' extent: a wider interval runs off the edge


def bar_scale(table: Table, width: float, *, whiskers: bool) -> Callable[[float], float]:
    """From a value to its place between 0 and `width`."""
    bars = [row.bar for row in table.rows if row.bar]
    ends = [0, table.reach, *(bar.start + bar.length for bar in bars)]
    low, high = min(ends), max(ends)
    extent = high - low or 1
    ends += (bar.start + end for bar in bars if whiskers for end in bar.interval or ())
    low = max(min(ends), low - _MOST_OVERHANG * extent) - extent / 200
    high = min(max(ends), high + _MOST_OVERHANG * extent) + extent / 200
    return lambda value: round((value - low) / (high - low) * width, 1)
