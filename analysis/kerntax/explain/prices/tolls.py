"""What one crossing into the kernel costs, to weigh the stacks of the tax pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from kerntax.explain.comparison import Comparison, explain
from kerntax.explain.ledger.totals import ModeTotals, totals_of
from kerntax.explain.prices.calibration import round_prices
from kerntax.explain.study import Study
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import series_of
from kerntax.statistics import measure_effect
from kerntax.statistics.deltas import price_deltas
from kerntax.timing import TimingOptions

CROSSINGS = ("syscall", "fault", "mm switch", "thread switch")

_SWITCHES = ["mm", "thread"]
_PRICES = {"syscall": "syscall_entry", "fault": "fault_entry", "thread switch": "thread_switch"}


@dataclass(frozen=True)
class Tolls:
    """The weight of one of each of `CROSSINGS`. One that is left out weighs nothing."""

    title: str
    each_ns: Mapping[str, float]
    notes: tuple[str, ...]


def whole_tolls(mode: RecordedMode) -> Tolls | None:
    """All that entering and leaving costs, without the work inside. None without calibration."""
    prices = _prices(mode)
    if prices.empty:
        return None
    each_ns = {crossing: float(prices[price].median()) for crossing, price in _PRICES.items()}
    if totals := totals_of(mode):
        each_ns |= _with_scheduler(_switch_costs(totals))
    each_ns = {crossing: cost for crossing, cost in each_ns.items() if cost > 0}
    note = f"Each crossing weighs its whole cost, not a difference: {_listed(each_ns)}."
    return Tolls("Cost of entering the kernel", each_ns, (note, *_unpriced(mode)))


def extra_tolls(
    baseline: RecordedMode, mode: RecordedMode, known: Sequence[Comparison] = ()
) -> Tolls | None:
    """What each crossing costs more than in `baseline`, where that is more than noise.

    The two are compared here, unless their comparison is among the `known`.
    """
    sides = [_prices(side)[list(_PRICES.values())] for side in (baseline, mode)]
    if any(prices.empty for prices in sides):
        return None
    change = price_deltas(*sides)
    margin = change.margin(change.replicates)
    each_ns = {
        crossing: float(change.delta[column])
        for column, crossing in enumerate(_PRICES)
        if change.delta[column] > (0 if margin is None else margin[column])
    }
    if all(len(side.runs_of("ledger")) for side in (baseline, mode)):
        each_ns.pop("thread switch", None)
        each_ns |= _with_scheduler(_switch_rises(_finding(baseline, mode, known)))
    same = [crossing for crossing in CROSSINGS if crossing not in each_ns]
    note = f"Each crossing weighs what it costs more than in {baseline.name}: {_listed(each_ns)}."
    if same:
        note += f" No rise was measured for: {', '.join(same)}."
    return Tolls("Extra cost of entering the kernel", each_ns, (note, *_unpriced(mode)))


def _prices(mode: RecordedMode) -> pd.DataFrame:
    totals = totals_of(mode)
    return totals.prices if totals else round_prices(mode.calibration())


def _finding(baseline: RecordedMode, mode: RecordedMode, known: Sequence[Comparison]) -> Comparison:
    for comparison in known:
        effect = comparison.effect
        if (effect.workload, effect.baseline, effect.mode) == (
            mode.workload,
            baseline.name,
            mode.name,
        ):
            return comparison
    options = TimingOptions()
    series = series_of(baseline, options), series_of(mode, options)
    return explain(Study(series, (baseline, mode), options), measure_effect(*series))


def _switch_costs(totals: ModeTotals) -> dict[str, float]:
    accounts = totals.accounts
    corrected_ns = accounts.corrected_ns(totals.prices.median().to_numpy())
    states = accounts.states.assign(
        time_ns=corrected_ns.sum(axis=0), count=accounts.count.sum(axis=0)
    )
    sums = states[states["kind"] == "switch"].groupby("name")[["time_ns", "count"]].sum()
    counts = sums["count"].reindex(_SWITCHES, fill_value=0)
    counts["schedule"] = counts.sum()
    costs = (sums["time_ns"] / counts[counts > 0]).dropna()
    return {str(name): cost for name, cost in costs.items()}


def _switch_rises(comparison: Comparison) -> dict[str, float]:
    return {
        cause.name: cause.each_ns
        for cause in comparison.attribution.causes
        if cause.kind == "switch"
        and cause.each_ns is not None
        and cause.each_ns > 0
        and (cause.delta_ns_ci is None or cause.clear)
    }


def _with_scheduler(each_ns: Mapping[str, float]) -> dict[str, float]:
    """From the ledger's states to crossings. The scheduler's time surrounds every switch."""
    costs = {name: each_ns.get(name, 0) + each_ns.get("schedule", 0) for name in _SWITCHES}
    return {f"{name} switch": cost for name, cost in costs.items() if cost > 0}


def _listed(each_ns: Mapping[str, float]) -> str:
    parts = [f"{name} {each_ns[name]:,.0f} ns" for name in CROSSINGS if name in each_ns]
    return ", ".join(parts) or "nothing"


def _unpriced(mode: RecordedMode) -> tuple[str, ...]:
    if len(mode.runs_of("ledger")):
        return ()
    return ("Switches of address space are left out: only a ledger pass can time them.",)
