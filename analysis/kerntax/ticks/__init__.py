"""Ticks on the trace's clock: the ledger of each, and why the slow ones were slow."""

from kerntax.ticks.explanation import explain_series, explain_study, explain_ticks
from kerntax.ticks.ledger import tick_ledger
from kerntax.ticks.placement import windows
from kerntax.ticks.results import Gap, LogFit, SlowTick, TickCause, TickFindings, TickLedger

__all__ = [
    "Gap",
    "LogFit",
    "SlowTick",
    "TickCause",
    "TickFindings",
    "TickLedger",
    "explain_series",
    "explain_study",
    "explain_ticks",
    "tick_ledger",
    "windows",
]
