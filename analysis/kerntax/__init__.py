"""What CPU vulnerability mitigations cost a workload, and where.

Names are imported on first use, so that a workload can mark its ticks without loading pandas.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kerntax.api import ComparisonTables, compare, report
    from kerntax.errors import InputError, KerntaxError, MeasurementError
    from kerntax.recording import Recording, open_recording

_HOMES = {
    "ComparisonTables": "api",
    "compare": "api",
    "report": "api",
    "InputError": "errors",
    "KerntaxError": "errors",
    "MeasurementError": "errors",
    "Recording": "recording",
    "open_recording": "recording",
}

__all__ = [
    "ComparisonTables",
    "InputError",
    "KerntaxError",
    "MeasurementError",
    "Recording",
    "compare",
    "open_recording",
    "report",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kerntax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kerntax.{_HOMES[name]}"), name)
