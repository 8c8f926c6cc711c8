"""Summaries of tick times, and the effect of a mode with its interval and verdict."""

from kerntax.statistics.alignment import is_aligned
from kerntax.statistics.comparison import EffectTable, Index, compare_series, index
from kerntax.statistics.effect import Effect, measure_effect
from kerntax.statistics.summary import Summary, summarise

__all__ = [
    "Effect",
    "EffectTable",
    "Index",
    "Summary",
    "compare_series",
    "index",
    "is_aligned",
    "measure_effect",
    "summarise",
]
