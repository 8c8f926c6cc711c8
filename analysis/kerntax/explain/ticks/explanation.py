"""Everything that `kerntax ticks` finds in a series."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kerntax.explain.study import Study
from kerntax.explain.ticks.causes import Ledgers, causes_in, event_rates, split_gap
from kerntax.explain.ticks.ledger import divide_ledger, tick_ledger
from kerntax.explain.ticks.log_placement import fit_notices, log_fits
from kerntax.explain.ticks.placement import run_windows
from kerntax.explain.ticks.ranking import rank, rank_heavy
from kerntax.explain.ticks.results import SlowTick, TickAnalysis, TickLedger
from kerntax.model.notices import Notice
from kerntax.model.series import Series, tick_table
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import series_of, timing_pass
from kerntax.statistics import summarise
from kerntax.timing import TimingOptions

WORST = 10
_HEAVY_SHOWN = 3


def explain_study(study: Study, worst: int = WORST) -> tuple[TickAnalysis, ...]:
    """Each series in turn. The study's own warnings are not repeated in them."""
    return tuple(
        explain_ticks(mode, study.options, worst, series)
        if (mode := study.find(series.workload, series.mode))
        else explain_series(series, worst)
        for series in study.series
    )


def tick_notices(study: Study, found: tuple[TickAnalysis, ...]) -> tuple[Notice, ...]:
    """The warnings of the study and of its series, each once."""
    return tuple(dict.fromkeys((*study.notices(), *(n for one in found for n in one.notices))))


def explain_series(
    series: Series, worst: int = WORST, pass_name: str | None = None
) -> TickAnalysis:
    """What the times alone show."""
    summary = summarise(series)
    notices = tuple(notice for notice in summary.notices if notice not in series.notices)
    if series.summarised:
        return TickAnalysis(summary, _furthest_means(series, worst), notices=notices)
    times = series.ticks["time_ns"].astype(float)
    ticks = series.ticks.assign(net_ns=times, work_ns=times).reset_index(drop=True)
    aligned = bool(summary.aligned)
    ranked = _listed(series, pass_name, ticks, rank(ticks, aligned, worst))
    heavy = rank_heavy(ticks, min(worst, _HEAVY_SHOWN)) if aligned else ticks[:0]
    return TickAnalysis(
        summary,
        worst=tuple(ranked.values()),
        heavy=tuple(_listed(series, pass_name, ticks, heavy).values()),
        notices=notices,
    )


def explain_ticks(
    mode: RecordedMode,
    options: TimingOptions | None = None,
    worst: int = WORST,
    series: Series | None = None,
) -> TickAnalysis:
    """What the times and the ledger show. `series` saves reading the mode's times again."""
    options = options or TimingOptions()
    found = _explain_recorded(mode, options, worst, series or series_of(mode, options))
    numbers = mode.run_numbers
    return replace(
        found,
        **{  # type: ignore[arg-type]
            name: tuple(replace(tick, run=int(numbers[tick.run])) for tick in getattr(found, name))
            for name in ("worst", "worst_untraced", "heavy", "worst_runs")
        },
    )


def _explain_recorded(
    mode: RecordedMode, options: TimingOptions, worst: int, series: Series
) -> TickAnalysis:
    timed = explain_series(series, worst, timing_pass(mode))
    ledger, fits = tick_ledger(mode), log_fits(mode)
    notices = (*timed.notices, *fit_notices(mode), *_limits(mode, ledger))
    ledgers = _counted(ledger, mode.ticks_to_skip(options.skip_ticks))
    if ledgers is None:
        runs = _counted(divide_ledger(mode, run_windows(mode, "ledger")), 0)
        slow_runs = _explained(series, runs, rank(runs.ticks, True, worst), True) if runs else ()
        return replace(timed, worst_runs=slow_runs, fits=fits, notices=notices)

    aligned = bool(timed.summary.aligned)
    ranked = rank(ledgers.ticks, aligned, worst)
    heavy = ranked[:0]
    if aligned:
        heavy = rank_heavy(ledgers.ticks, worst + _HEAVY_SHOWN)
        listed = ledgers.ticks["tick"][ranked.index[ranked["recurring"]]]
        heavy = heavy[~ledgers.ticks["tick"][heavy.index].isin(listed)][: min(worst, _HEAVY_SHOWN)]
    return TickAnalysis(
        timed.summary,
        worst=_explained(series, ledgers, ranked, aligned),
        worst_untraced=() if timing_pass(mode) == "ledger" else timed.worst,
        heavy=_explained(series, ledgers, heavy, False),
        rates=event_rates(ledgers),
        gap=split_gap(ledgers) if aligned else None,
        fits=fits,
        notices=notices,
    )


def _counted(ledger: TickLedger | None, skipped: int) -> Ledgers | None:
    if ledger is None:
        return None
    ticks, rows = ledger.ticks, ledger.rows
    work = rows["corrected_ns"].where(rows["own"] & (rows["kind"] == "user"), 0)
    ticks = ticks.assign(
        net_ns=(ticks["time_ns"] - ticks["probe_ns"]).clip(lower=0),
        work_ns=np.bincount(rows["at"], work, len(ticks)),
    )
    ticks = ticks[ticks["tick"] >= skipped]
    return Ledgers(ledger, ticks) if len(ticks) else None


def _listed(
    series: Series, pass_name: str | None, ticks: pd.DataFrame, ranked: pd.DataFrame
) -> dict[Any, SlowTick]:
    if ranked.empty:
        return {}
    table = ranked.join(ticks[["run", "tick", "time_ns"]])
    return {
        at: SlowTick(series.workload, series.mode, pass_name, **row)  # type: ignore[arg-type]
        for at, row in table.to_dict("index").items()
    }


def _explained(
    series: Series, ledgers: Ledgers, ranked: pd.DataFrame, aligned: bool
) -> tuple[SlowTick, ...]:
    found, most_runs = [], ledgers.ticks["tick"].value_counts().max()
    for at, slow in _listed(series, "ledger", ledgers.ticks, ranked).items():
        usual = ledgers.typical
        if aligned and slow.runs > 1 and 2 * slow.runs > most_runs:
            usual = ledgers.usual_for(slow.tick, work_only=slow.recurring)
        table = ledgers.beside(ledgers.of(pd.Index([at])), usual)
        tick = ledgers.ticks.loc[at]
        found.append(
            replace(
                slow,
                probe_ns=float(tick["probe_ns"]) if ledgers.ledger.calibrated else None,
                lost=bool(tick["lost"]),
                causes=causes_in(table, slow.excess_ns, own=True),
                elsewhere=causes_in(table, slow.excess_ns, own=False),
                ledger=table,
            )
        )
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
        message = f"{mode.name} has no ledger pass, so there are no causes. Add it to --passes."
        yield Notice("no-ledger", message)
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
