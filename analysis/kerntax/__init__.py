"""What CPU vulnerability mitigations cost a workload, and where.

Names are imported on first use, so that a workload can mark its ticks without loading pandas.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kerntax.api import ComparisonTables, TickTables, bill, compare, report, tick_tables
    from kerntax.marker import get_include, tick
    from kerntax.model.errors import InputError, KerntaxError, MeasurementError
    from kerntax.recording import Recording, open_recording

__all__ = [
    "ComparisonTables",
    "InputError",
    "KerntaxError",
    "MeasurementError",
    "Recording",
    "TickTables",
    "bill",
    "compare",
    "get_include",
    "open_recording",
    "report",
    "tick",
    "tick_tables",
]
_HOMES = ("model.errors", "marker", "recording", "api")  # searched in this order: lightest first


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'kerntax' has no attribute {name!r}")
    modules = (importlib.import_module(f"kerntax.{home}") for home in _HOMES)
    # Kept, so that `kerntax.tick` costs a lookup and not an import in every tick.
    globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return globals()[name]
