"""Summaries of tick times, and the effect of a mode with its interval and verdict."""

from kerntax.statistics.comparison import Index, compare_series
from kerntax.statistics.effect import Effect, measure_effect
from kerntax.statistics.summary import Summary, summarise

__all__ = ["Effect", "Index", "Summary", "compare_series", "measure_effect", "summarise"]
