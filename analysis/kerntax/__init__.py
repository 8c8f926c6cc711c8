"""What CPU vulnerability mitigations cost a workload, and where.

Names are imported on first use, so that a workload can mark its ticks without loading pandas.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kerntax.api import ComparisonTables, TickTables, compare, report, tick_tables
    from kerntax.marker import get_include, tick
    from kerntax.model.errors import InputError, KerntaxError, MeasurementError
    from kerntax.recording import Recording, open_recording

_HOMES = {
    "ComparisonTables": "api",
    "compare": "api",
    "report": "api",
    "TickTables": "api",
    "tick_tables": "api",
    "get_include": "marker",
    "tick": "marker",
    "InputError": "model.errors",
    "KerntaxError": "model.errors",
    "MeasurementError": "model.errors",
    "Recording": "recording",
    "open_recording": "recording",
}

__all__ = [
    "ComparisonTables",
    "InputError",
    "KerntaxError",
    "MeasurementError",
    "Recording",
    "TickTables",
    "compare",
    "get_include",
    "open_recording",
    "report",
    "tick",
    "tick_tables",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kerntax' has no attribute {name!r}")
    # Kept, so that `kerntax.tick` costs a lookup and not an import in every tick.
    globals()[name] = getattr(importlib.import_module(f"kerntax.{_HOMES[name]}"), name)
    return globals()[name]
