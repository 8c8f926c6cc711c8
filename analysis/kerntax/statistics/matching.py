"""Put two series on the same footing: the same ticks, the same unit, and independent values."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.series import Series, run_table, tick_table
from kerntax.statistics.alignment import is_aligned, tick_matrix
from kerntax.statistics.intervals import independent

Unit = Literal["run", "tick", "op"]


@dataclass(frozen=True, eq=False)
class Side:
    """One mode's part in a comparison. `table` has its runs; a summarised series has none."""

    series: Series
    table: pd.DataFrame | None

    @classmethod
    def of(cls, series: Series) -> "Side":
        """The side for all of a series."""
        return cls(series, None if series.summarised else run_table(series))

    @property
    def runs(self) -> int:
        """How many runs there are."""
        return int(self.series.ticks["runs"].max()) if self.table is None else len(self.table)

    def amounts(self, unit: Unit) -> "pd.Series[float]":
        """How many of `unit` each run did."""
        if self.table is None:
            return pd.Series([float(len(self.series.ticks)) if unit == "tick" else 1.0])
        if unit == "run":
            return pd.Series(1.0, index=self.table.index)
        return self.table["ticks" if unit == "tick" else "ops"].astype(float)

    def values(self, unit: Unit, by_boot: bool) -> "pd.Series[float]":
        """Time per `unit` in each independent run or boot, labelled so that equal labels pair."""
        if self.table is None:
            ticks = self.series.ticks
            return float((ticks["sum_ns"] / ticks["runs"]).sum()) / self.amounts(unit)
        boots = self.table["turn"].where(self.table["turn"] != "", self.table["boot"])
        labels = (boots if by_boot else self.table["pair"]).to_numpy(object)
        own = [label or f"alone {id(self)} {number}" for number, label in enumerate(labels)]
        return independent(self.table["time_ns"] / self.amounts(unit), own)

    @property
    def boots(self) -> set[str]:
        """The boots that the runs come from, where known."""
        return set() if self.table is None else set(self.table["boot"]) - {""}

    @property
    def stopped_when_sure(self) -> bool:
        """Whether the runs' own spread decided how many there are."""
        return self.table is not None and bool(self.table["stopped_when_sure"].any())

    @property
    def counts_ops(self) -> bool:
        """Whether every run says how many operations it did."""
        return self.table is not None and bool((self.table["ops"] > 0).all())

    @property
    def fixed_duration(self) -> bool:
        """Whether the clock ended any of the runs."""
        return self.table is not None and bool(self.table["fixed_duration"].any())


@dataclass(frozen=True, eq=False)
class Match:
    """Two sides that can be compared, and what was done to make them so."""

    baseline: Side
    other: Side
    unit: Unit
    aligned: bool
    by_boot: bool
    notices: tuple[Notice, ...]

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.baseline, self.other


def match(baseline: Series, other: Series) -> Match:
    """Choose the unit and the independent values, and leave out work that only one side did."""
    found = {is_aligned(baseline), is_aligned(other)}
    aligned = True in found and False not in found
    sides = Side.of(baseline), Side.of(other)
    notices: list[Notice] = []
    per_op = all(side.counts_ops for side in sides)
    # A whole run is not the same work as the first tick of a run that has many.
    if len({bool((side.amounts("tick") == 1).all()) for side in sides}) > 1:
        aligned = False
    if aligned and not per_op:
        sides, notices = _same_ticks(*sides)

    unit: Unit = "run"
    if per_op:
        unit = "op"
    elif any(side.fixed_duration for side in sides):
        unit = "tick"
    elif len({float(count) for side in sides for count in side.amounts("tick")}) > 1:
        unit = "tick"
        notices.append(_unequal_ticks(*sides))
    first, second = (side.boots for side in sides)
    by_boot = first != second and min(len(first), len(second)) > 1
    return Match(*sides, unit, aligned, by_boot, tuple(notices))


def _unequal_ticks(baseline: Side, other: Side) -> Notice:
    def counts(side: Side) -> str:
        low, high = side.amounts("tick").min(), side.amounts("tick").max()
        return f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f}"

    return Notice(
        "unequal-ticks",
        f"A run has {counts(baseline)} ticks in {baseline.series.name} and {counts(other)} in "
        f"{other.series.name}, so time per tick is compared, not time per run. That is fair only "
        "if a tick is as much work in both.",
    )


def _same_ticks(baseline: Side, other: Side) -> tuple[tuple[Side, Side], list[Notice]]:
    """Keep the ticks that both sides have, and the runs that have them all."""
    sides = baseline, other
    grids = [tick_table(s.series).T if s.table is None else tick_matrix(s.series) for s in sides]
    shared = np.intersect1d(grids[0].columns, grids[1].columns)
    if not len(shared) or any(grid.empty for grid in grids):
        raise InputError(
            f"{baseline.series.name} and {other.series.name} have no tick numbers in common. "
            "Number the ticks alike, or pass --tick-work varies to compare time per tick."
        )
    kept, notices = [], []
    for side, grid in zip(sides, grids, strict=True):
        ticks, name = side.series.ticks, side.series.name
        rows = ticks["tick"].isin(shared)
        if extra := ticks["tick"][~rows].nunique():
            message = (
                f"{name}: {extra:,} ticks that other runs lack are left out, so that both modes "
                f"are compared on the same {len(shared):,}."
            )
            notices.append(Notice("unequal-ticks", message))
        if side.table is not None and (short := len(side.table) - len(grid)):
            rows &= ticks["run"].isin(grid.index)
            message = f"{name}: {short:,} of {side.runs:,} runs lack some ticks and are left out."
            notices.append(Notice("incomplete", message))
        kept.append(side if rows.all() else Side.of(replace(side.series, ticks=ticks[rows])))
    return (kept[0], kept[1]), notices
