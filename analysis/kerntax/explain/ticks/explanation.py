"""Everything that `kerntax ticks` finds in a series."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kerntax.explain.ledger.totals import no_ledger
from kerntax.explain.study import Study
from kerntax.explain.ticks.causes import CountedTicks, causes_in, event_rates, split_gap
from kerntax.explain.ticks.ledger import divide_ledger, tick_ledger
from kerntax.explain.ticks.log_placement import fit_notices, log_fits
from kerntax.explain.ticks.placement import run_windows
from kerntax.explain.ticks.ranking import rank, rank_heavy
from kerntax.explain.ticks.results import SlowTick, TickAnalysis, TickLedger
from kerntax.model.notices import Notice
from kerntax.model.series import Series, tick_table
from kerntax.model.states import Kind
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import timing_pass
from kerntax.statistics import summarise
from kerntax.timing import TimingOptions

WORST = 10
_HEAVY_SHOWN = 3


def explain_study(study: Study, worst: int = WORST) -> tuple[TickAnalysis, ...]:
    """Each series in turn. The study's own warnings are not repeated in them."""
    return tuple(
        _explain_recorded(series, mode, study.options, worst)
        if (mode := study.find(series.workload, series.mode))
        else _explain_times(series, None, worst)
        for series in study.series
    )


def tick_notices(study: Study, found: tuple[TickAnalysis, ...]) -> tuple[Notice, ...]:
    """The warnings of the study and of its series, each once."""
    return tuple(dict.fromkeys((*study.notices(), *(n for one in found for n in one.notices))))


def _explain_times(series: Series, mode: RecordedMode | None, worst: int) -> TickAnalysis:
    """What the times alone show."""
    summary = summarise(series)
    notices = tuple(notice for notice in summary.notices if notice not in series.notices)
    if series.summarised:
        return TickAnalysis(summary, _furthest_means(series, worst), notices=notices)
    times = series.ticks["time_ns"].astype(float)
    ticks = series.ticks.assign(net_ns=times, work_ns=times).reset_index(drop=True)
    pass_name = None
    if mode:
        pass_name, ticks["run"] = timing_pass(mode), ticks["run"].map(mode.run_numbers)
    slow = _listed(series, pass_name, ticks, rank(ticks, bool(summary.aligned), worst))
    heavy = rank_heavy(ticks, min(worst, _HEAVY_SHOWN)) if summary.aligned else ticks[:0]
    return TickAnalysis(
        summary, slow, heavy=_listed(series, pass_name, ticks, heavy), notices=notices
    )


def _explain_recorded(
    series: Series, mode: RecordedMode, options: TimingOptions, worst: int
) -> TickAnalysis:
    """What the times and the ledger show."""
    timed, ledger = _explain_times(series, mode, worst), tick_ledger(mode)
    notices = (*timed.notices, *fit_notices(mode), *_limits(mode, ledger))
    timed = replace(timed, fits=log_fits(mode), notices=notices)
    counted = _counted(mode, ledger, mode.ticks_to_skip(options.skip_ticks))
    if counted is None:
        runs = _counted(mode, divide_ledger(mode, run_windows(mode, "ledger")), 0)
        slow_runs = _explained(series, runs, rank(runs.ticks, True, worst), True) if runs else ()
        return replace(timed, worst_runs=slow_runs)

    aligned, numbers = bool(timed.summary.aligned), counted.ticks["tick"]
    ranked = rank(counted.ticks, aligned, worst)
    heavy = ranked[:0]
    if aligned:
        heavy = rank_heavy(counted.ticks, worst + _HEAVY_SHOWN)
        listed = numbers[ranked.index[ranked["recurring"]]]
        heavy = heavy[~numbers[heavy.index].isin(listed)][: min(worst, _HEAVY_SHOWN)]
    return replace(
        timed,
        worst=_explained(series, counted, ranked, aligned),
        worst_untraced=() if timing_pass(mode) == "ledger" else timed.worst,
        heavy=_explained(series, counted, heavy, False),
        rates=event_rates(counted),
        gap=split_gap(counted) if aligned else None,
    )


def _counted(mode: RecordedMode, ledger: TickLedger | None, skipped: int) -> CountedTicks | None:
    if ledger is None:
        return None
    ticks, rows = ledger.ticks, ledger.rows
    work = rows["corrected_ns"].where(rows["own"] & (rows["kind"] == Kind.USER), 0)
    ticks = ticks.assign(
        run=ticks["run"].map(mode.run_numbers),
        net_ns=(ticks["time_ns"] - ticks["probe_ns"]).clip(lower=0),
        work_ns=np.bincount(rows["at"], work, len(ticks)),
    )
    ticks = ticks[ticks["tick"] >= skipped]
    return CountedTicks(ledger, ticks) if len(ticks) else None


def _listed(
    series: Series, pass_name: str | None, ticks: pd.DataFrame, ranked: pd.DataFrame
) -> tuple[SlowTick, ...]:
    if ranked.empty:
        return ()
    rows: list[Any] = ranked.join(ticks[["run", "tick", "time_ns"]]).to_dict("records")
    return tuple(SlowTick(series.workload, series.mode, pass_name, **row) for row in rows)


def _explained(
    series: Series, counted: CountedTicks, ranked: pd.DataFrame, aligned: bool
) -> tuple[SlowTick, ...]:
    found, most_runs = [], counted.ticks["tick"].value_counts().max()
    listed = _listed(series, "ledger", counted.ticks, ranked)
    for at, slow in zip(ranked.index, listed, strict=True):
        usual = counted.typical
        if aligned and slow.runs > 1 and 2 * slow.runs > most_runs:
            usual = counted.usual_for(slow.tick, work_only=slow.recurring)
        table, tick = counted.beside(counted.of(pd.Index([at])), usual), counted.ticks.loc[at]
        explained = replace(
            slow,
            probe_ns=float(tick["probe_ns"]) if counted.ledger.calibrated else None,
            lost=bool(tick["lost"]),
            causes=causes_in(table, slow.excess_ns, own=True),
            elsewhere=causes_in(table, slow.excess_ns, own=False),
            ledger=table,
        )
        found.append(explained)
    return tuple(found)


def _furthest_means(series: Series, limit: int) -> tuple[SlowTick, ...]:
    """A summarised table has no instances, so each tick's mean is held against its minimum."""
    table = tick_table(series)
    table = table.assign(mean_ns=table["sum_ns"] / table["runs"]).reset_index()
    table = table.assign(excess_ns=table["mean_ns"] - table["min_ns"])
    return tuple(
        SlowTick(
            *(series.workload, series.mode, None, None, row["tick"]),
            *(row["mean_ns"], row["min_ns"], row["excess_ns"]),
            slow_runs=None,
            runs=int(row["runs"]),
        )
        for row in table[table["excess_ns"] > 0].nlargest(limit, "excess_ns").to_dict("records")
    )


def _limits(mode: RecordedMode, ledger: TickLedger | None) -> Iterator[Notice]:
    if mode.runs_of("ledger").empty:
        yield no_ledger(mode)
    if ledger is None:
        return
    if not ledger.calibrated:
        yield Notice(
            "no-calibration",
            f"{mode.name} was not calibrated, so its traced ticks include the probes' cost, which "
            "inflates syscalls and faults. Record it again without --no-calibration.",
        )
    if lost := int(ledger.ticks["lost"].sum()):
        yield Notice(
            "lost-events",
            f"{lost:,} traced ticks of {mode.name} lost rows, so their causes are incomplete. "
            "Record again with a larger --buffer.",
        )
    if strays := int((ledger.ticks["thread"] == 0).sum()):
        yield Notice(
            "untraced-ticks",
            f"{strays:,} ticks of {mode.name} are from threads that the ledger did not follow, so "
            "they have no causes. Raise --max-threads, or start their process under kerntax.",
        )
