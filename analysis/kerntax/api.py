"""`kerntax report` and `kerntax compare` as functions that return DataFrames."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

import pandas as pd

from kerntax.accounting.breakdown import break_down
from kerntax.accounting.causes import Cause
from kerntax.errors import InputError
from kerntax.findings import compare_modes
from kerntax.notices import Notice
from kerntax.recording import load_modes
from kerntax.study import load_study, parse_source
from kerntax.timing import TimingOptions


@dataclass(frozen=True, eq=False)
class ComparisonTables:
    """The tables of a comparison. Their columns are the keys of `kerntax compare --json`."""

    baseline: str
    comparisons: pd.DataFrame
    causes: pd.DataFrame
    waits: pd.DataFrame
    index: pd.DataFrame
    warnings: tuple[Notice, ...]


def report(recording: str | Path) -> pd.DataFrame:
    """Where the time goes: a row for each mode, role and state, with its means per run.

    The recording's warnings are in the result's `attrs["warnings"]`.
    """
    modes = load_modes([(None, Path(recording))])
    tables = {(mode.workload, mode.name): break_down(mode).by_role for mode in modes}
    table = pd.concat(tables, names=["workload", "mode", None]).reset_index(["workload", "mode"])
    table = table.reset_index(drop=True)
    table.attrs["warnings"] = tuple(dict.fromkeys(n for mode in modes for n in mode.notices()))
    return table


def compare(
    *sources: str | Path,
    baseline: str | None = None,
    skip_ticks: int = 0,
    column: str | None = None,
    unit: str | None = None,
) -> ComparisonTables:
    """Compare recordings or timing files, each given as `PATH` or `LABEL=PATH`."""
    if not sources:
        raise InputError("compare() needs at least one recording or timing file")
    options = TimingOptions(column=column, unit=unit, skip_ticks=skip_ticks)
    findings = compare_modes(load_study([*map(parse_source, sources)], options), baseline)

    def listed(what: str) -> pd.DataFrame:
        rows = [
            {"workload": one.effect.workload, "mode": one.effect.mode, **asdict(cause)}
            for one in findings.comparisons
            for cause in getattr(one.attribution, what)
        ]
        return pd.DataFrame(rows, columns=["workload", "mode", *(f.name for f in fields(Cause))])

    comparisons = pd.DataFrame(
        [asdict(one.effect) | asdict(one.attribution) for one in findings.comparisons]
    )
    return ComparisonTables(
        baseline=findings.baseline,
        comparisons=comparisons.drop(columns=["notices", "causes", "waits"]),
        causes=listed("causes"),
        waits=listed("waits"),
        index=pd.DataFrame([asdict(entry) for entry in findings.index]),
        warnings=findings.notices,
    )
