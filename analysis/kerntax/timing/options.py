"""What the user can say about timing files."""

from dataclasses import dataclass, replace
from pathlib import Path

from kerntax.model.series import Series, skip_ticks

UNIT_NS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}


@dataclass(frozen=True)
class TimingOptions:
    """Answers to what a file leaves open, and which part of it to use.

    `column` names the time column, or several with commas between them. `unit` is a key of
    `UNIT_NS`, and `decimal` is "." or ",". `workloads` keeps only those, if any are given.
    `watt_log` is a meter's log of the recordings' runs, with the power in `watt_column`.
    """

    column: str | None = None
    unit: str | None = None
    decimal: str | None = None
    skip_ticks: int = 0
    aligned: bool | None = None
    workloads: tuple[str, ...] = ()
    watt_log: Path | None = None
    watt_column: str | None = None

    def apply(self, series: Series) -> Series:
        """Apply `skip_ticks` and `aligned`, which also suit a series from a recording."""
        series = skip_ticks(series, self.skip_ticks)
        return series if self.aligned is None else replace(series, aligned=self.aligned)
