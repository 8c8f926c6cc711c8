"""`kerntax bill`, `report`, `compare` and `ticks` as functions that return DataFrames."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from kerntax.explain.causes.results import Cause, ClassChange, MitigationPrice
from kerntax.explain.comparison import compare_modes, describe, with_bills
from kerntax.explain.counters import CounterChange
from kerntax.explain.energy.change import EnergyChange
from kerntax.explain.functions.busiest import busiest_functions
from kerntax.explain.functions.results import FunctionChange, Inlining
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.ledger.preemptions import PreemptionChange
from kerntax.explain.meters import meter_means
from kerntax.explain.missing_names import naming_notices
from kerntax.explain.pair import Comparison
from kerntax.explain.study import Study, load_study, load_watt_log, parse_source
from kerntax.explain.system.readings import kworker_times, lock_waits
from kerntax.explain.system.results import SystemChange
from kerntax.explain.ticks.explanation import explain_study, tick_notices
from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.explain.ticks.results import SlowTick, TickCause
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode, load_modes
from kerntax.reports.json.bill import LineJson, bill_json
from kerntax.reports.json.comparison import comparison_json
from kerntax.reports.json.shapes import builtins_of
from kerntax.reports.tables import labelled
from kerntax.timing import TimingOptions

_NESTED = ("causes", "elsewhere", "ledger")
_NOT_COLUMNS = [
    "by_mitigation",
    "by_class",
    "causes",
    "waits",
    "groups",
    "differs",
    "energy",
    "counters",
    "preemptions",
    "functions",
    "callers",
    "inlining",
    "system",
    "kworkers",
]


@dataclass(frozen=True, eq=False)
class ComparisonTables:
    """The tables of a comparison. Their columns are the keys of `kerntax compare --json`.

    `energy` has a row for each comparison in which it was measured.
    """

    baseline: str
    comparisons: pd.DataFrame
    causes: pd.DataFrame
    waits: pd.DataFrame
    index: pd.DataFrame
    warnings: tuple[Notice, ...]
    energy: pd.DataFrame
    counters: pd.DataFrame
    preemptions: pd.DataFrame
    by_mitigation: pd.DataFrame
    by_class: pd.DataFrame
    functions: pd.DataFrame
    callers: pd.DataFrame
    inlining: pd.DataFrame
    system: pd.DataFrame
    kworkers: pd.DataFrame


@dataclass(frozen=True, eq=False)
class TickTables:
    """What `kerntax ticks` finds, and the ticks behind it. Each table has `workload` and `mode`.

    `times` has each tick of the pass that `series` sums up. `traced` and `ledger` are of the ledger
    pass, whose runs have other numbers. `causes` are those of the ticks in `worst`.
    """

    series: pd.DataFrame
    times: pd.DataFrame
    traced: pd.DataFrame
    ledger: pd.DataFrame
    worst: pd.DataFrame
    causes: pd.DataFrame
    rates: pd.DataFrame
    gap: pd.DataFrame
    warnings: tuple[Notice, ...]


def report(
    recording: str | Path, *, watt_log: str | Path | None = None, watt_column: str | None = None
) -> pd.DataFrame:
    """Where the time goes: a row for each mode, role and state, with its means per run.

    The recording's warnings are in the result's `attrs["warnings"]`, and each mode's operations,
    energy, counters, background and preemptions in `attrs["readings"]`. `attrs["functions"]` has
    a dictionary for each of the busiest functions, and so have `"kworkers"` and `"locks"`.
    """
    modes = load_modes([(None, Path(recording))])
    options = TimingOptions(watt_log=Path(watt_log) if watt_log else None, watt_column=watt_column)
    study = Study((), tuple(modes), options, load_watt_log(modes, options))
    tables = [labelled(break_down(mode).by_role, mode.workload, mode.name) for mode in modes]
    table = pd.concat(tables, ignore_index=True)
    table.attrs["warnings"] = *study.notices(), *naming_notices(modes)
    table.attrs["readings"] = tuple(asdict(meter_means(*item)) for item in study.energy.items())
    lists: dict[str, Callable[[RecordedMode], Iterable[Any] | None]] = {
        "functions": busiest_functions,
        "kworkers": kworker_times,
        "locks": lock_waits,
    }
    for key, rows_of in lists.items():
        table.attrs[key] = tuple(
            {"workload": mode.workload, "mode": mode.name, **asdict(one)}
            for mode in modes
            for one in rows_of(mode) or ()
        )
    return table


def bill(*recordings: str | Path) -> pd.DataFrame:
    """What each mitigation costs: a row for each line of each mode's bill.

    The rest of each bill, as in `kerntax bill --json`, is in `attrs["bills"]`, and the warnings
    are in `attrs["warnings"]`.
    """
    if not recordings:
        raise InputError("bill() needs at least one recording")
    sources = [parse_source(word) for word in recordings]
    for _, path in sources:
        if not path.is_dir():
            raise InputError(f"{path} is not a recording's folder. Name the folder that -o named")
    study = load_study(sources)
    described = with_bills(describe(study), study.recorded)
    bills = [builtins_of(bill_json(one)) for one in described.asked_bills]
    rows = [one | line for one in bills for line in one.pop("lines")]
    table = pd.DataFrame(rows, columns=["workload", "mode", *LineJson.__struct_fields__])
    table.attrs.update(bills=bills, warnings=described.notices_with_bills)
    return table


def compare(
    *sources: str | Path,
    baseline: str | None = None,
    skip_ticks: int = 0,
    column: str | None = None,
    unit: str | None = None,
    watt_log: str | Path | None = None,
    watt_column: str | None = None,
) -> ComparisonTables:
    """Compare recordings or timing files, each given as `PATH` or `LABEL=PATH`."""
    if not sources:
        raise InputError("compare() needs at least one recording or timing file")
    options = TimingOptions(
        column=column,
        unit=unit,
        skip_ticks=skip_ticks,
        watt_log=Path(watt_log) if watt_log else None,
        watt_column=watt_column,
    )
    compared = compare_modes(load_study([*map(parse_source, sources)], options), baseline)

    def listed(kind: type, items: Callable[[Comparison], Iterable[object]]) -> pd.DataFrame:
        rows = [
            {"workload": one.effect.workload, "mode": one.effect.mode, **builtins_of(item)}
            for one in compared.comparisons
            for item in items(one)
        ]
        return pd.DataFrame(rows, columns=["workload", "mode", *(f.name for f in fields(kind))])

    comparisons = pd.DataFrame([builtins_of(comparison_json(one)) for one in compared.comparisons])
    return ComparisonTables(
        baseline=compared.baseline,
        comparisons=comparisons.drop(columns=_NOT_COLUMNS),
        causes=listed(Cause, lambda one: one.attribution.causes),
        waits=listed(Cause, lambda one: one.attribution.waits),
        index=pd.DataFrame(list(compared.index)),
        warnings=compared.notices,
        energy=listed(EnergyChange, lambda one: filter(None, [one.energy])),
        counters=listed(CounterChange, lambda one: one.counters),
        preemptions=listed(PreemptionChange, lambda one: one.preemptions),
        by_mitigation=listed(MitigationPrice, lambda one: one.by_mitigation),
        by_class=listed(ClassChange, lambda one: one.attribution.by_class),
        functions=listed(FunctionChange, lambda one: one.functions),
        callers=listed(FunctionChange, lambda one: one.callers),
        inlining=listed(Inlining, lambda one: one.inlining),
        system=listed(SystemChange, lambda one: one.system),
        kworkers=listed(SystemChange, lambda one: filter(None, [one.kworkers])),
    )


def tick_tables(
    source: str | Path,
    *,
    worst: int = 10,
    skip_ticks: int = 0,
    column: str | None = None,
    unit: str | None = None,
) -> TickTables:
    """The ticks of a recording or a timing file. What a source cannot give is an empty table."""
    options = TimingOptions(column=column, unit=unit, skip_ticks=skip_ticks)
    study = load_study([parse_source(source)], options)
    found = {(f.summary.workload, f.summary.mode): f for f in explain_study(study, worst)}
    times = {(one.workload, one.mode): one.ticks for one in study.series}
    traced, ledgers = {}, {}
    for mode in study.recorded:
        key = mode.workload, mode.name
        times[key] = times[key].assign(run=times[key]["run"].map(mode.run_numbers))
        if ledger := tick_ledger(mode):
            ticks = ledger.ticks[ledger.ticks["tick"] >= mode.ticks_to_skip(skip_ticks)]
            ticks = ticks.assign(run=ticks["run"].map(mode.run_numbers))
            rows = ticks[["run", "tick"]].join(ledger.rows.set_index("at"), how="inner")
            traced[key], ledgers[key] = ticks, rows
    slow = [tick for one in found.values() for tick in one.worst]
    causes = [
        vars(tick) | builtins_of(cause) | {"own": own}
        for tick in slow
        for own, listed in ((True, tick.causes), (False, tick.elsewhere))
        for cause in listed
    ]
    gaps = {key: one.gap for key, one in found.items() if one.gap}
    tick_columns = [f.name for f in fields(SlowTick) if f.name not in _NESTED]
    cause_columns = ["workload", "mode", "run", "tick", "own", *(f.name for f in fields(TickCause))]
    return TickTables(
        series=pd.DataFrame([one.summary for one in found.values()]).drop(columns="notices"),
        times=_stacked(times),
        traced=_stacked(traced),
        ledger=_stacked(ledgers),
        worst=pd.DataFrame(map(vars, slow), columns=tick_columns),
        causes=pd.DataFrame(causes, columns=cause_columns),
        rates=_stacked({key: one.rates for key, one in found.items()}),
        gap=_stacked({key: pd.DataFrame(builtins_of(gap.causes)) for key, gap in gaps.items()}),
        warnings=tick_notices(study, tuple(found.values())),
    )


def _stacked(tables: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    filled = [labelled(table, *key) for key, table in tables.items() if len(table)]
    return pd.concat(filled or [pd.DataFrame(columns=["workload", "mode"])], ignore_index=True)
