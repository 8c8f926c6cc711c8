"""Ticks on the trace's clock: the ledger of each, and why the slow ones were slow."""

from kerntax.explain.ticks.explanation import explain_study
from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.explain.ticks.placement import windows
from kerntax.explain.ticks.results import Gap, LogFit, SlowTick, TickAnalysis, TickCause

__all__ = [
    "Gap",
    "LogFit",
    "SlowTick",
    "TickAnalysis",
    "TickCause",
    "explain_study",
    "tick_ledger",
    "windows",
]
