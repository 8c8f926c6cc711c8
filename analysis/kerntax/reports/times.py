"""The times of a workload's ticks or runs: a table, and charts with lines of bounded length."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kerntax.model.series import Series, tick_table
from kerntax.model.units import count, fine_duration, percent, percent_interval
from kerntax.reports.blocks import Column, Paragraph, Table, Text
from kerntax.reports.figures import Chart, Line
from kerntax.reports.report import Workload
from kerntax.statistics import Effect, Summary

MOST_POINTS = 1000
_PERCENTILE_POINTS = 150


def time_change(effect: Effect) -> Paragraph:
    before, after = map(fine_duration, (effect.baseline_mean_ns, effect.mean_ns))
    others = {
        "best case": effect.min_pct,
        "median": effect.median_pct,
        "p99": effect.p99_pct,
        "p99.9": effect.p999_pct,
    }
    words = {name: f"{name} {percent(pct)}" for name, pct in others.items() if pct is not None}
    if effect.min_pct_ci:
        words["best case"] += f" ({percent_interval(effect.min_pct_ci)})"
    known = ", ".join(words.values())
    return Paragraph(f"Time per {effect.unit}: from {before} to {after}{'; ' * bool(known)}{known}")


def times_table(named: Sequence[tuple[Text, Summary]], title: str = "") -> Table:
    """A row for each series."""
    times = "mean", "best", "median", "p99", "p99.9", Column("worst", spare=True)
    table = Table([title, "runs", "ticks", *times], style="wide")
    for name, one in named:
        times_ns = one.mean_ns, one.best_ns, one.median_ns, one.p99_ns, one.p999_ns, one.max_ns
        ticks = count(one.ticks) if one.ticks != one.runs else "-"
        table.add(name, count(one.runs), ticks, *map(fine_duration, times_ns))
    return table


def thinned(mode: str, values: "pd.Series[float]") -> Line:
    """`values` over their index. Of a long series, each stretch keeps its two extremes."""
    values = values[np.isfinite(values)]
    x, y = values.index.to_numpy(float), np.asarray(values, np.float64)
    if len(y) <= MOST_POINTS:
        return Line(mode, x, y)
    stretches = pd.Series(y).groupby(np.arange(len(y)) * (MOST_POINTS // 2) // len(y))
    kept = np.union1d(stretches.idxmin(), stretches.idxmax())
    return Line(mode, x[kept], y[kept])


def time_charts(workload: Workload) -> Iterator[Chart]:
    over_ticks = list(_over_ticks(workload)) if workload.unit == "tick" else []
    yield from over_ticks
    whole = [series for series in workload.study.series if not series.summarised]
    several_runs = any(summary.runs > 1 for summary in workload.summaries)
    if whole and several_runs and not any(chart.y_unit == "ratio" for chart in over_ticks):
        yield Chart("Each run", "in the order in which they ran", list(map(_runs, whole)), "run")
    lines = list(map(_percentiles, whole))
    if any(len(line.y) > 1 for line in lines):
        reach = max(float(line.x[-1]) for line in lines) + 1e-9
        shares = [0, 50, *([75] * (reach < 2)), *(100 - 10.0 ** (1 - n) for n in range(8))]
        marks = {-np.log10(1 - share / 100): f"{share:.9g}" for share in shares}
        marks = {place: text for place, text in marks.items() if place <= reach}
        note = f"from the fastest {workload.unit} to the slowest"
        yield Chart("Distribution", note, lines, "percentile", marks)


def _over_ticks(workload: Workload) -> Iterator[Chart]:
    summaries = {one.mode: one for one in workload.summaries}
    tables = {one.mode: tick_table(one) for one in workload.study.series}
    means = {mode: table["sum_ns"] / table["runs"] for mode, table in tables.items()}
    bests = {mode: tables[mode]["min_ns"] for mode in tables if summaries[mode].best_ns is not None}
    mean_lines = [thinned(mode, values) for mode, values in means.items()]
    best_lines = [thinned(mode, values) for mode, values in bests.items()]

    title, note = "Each tick", ""
    if any(one.runs > 1 for one in summaries.values()):
        title, note = "Mean of each tick", "over the runs"
        if any(one.aligned is False for one in summaries.values()):
            note = "tick N is not the same work in every run"
    yield Chart(title, note, mean_lines, "tick", beside=best_lines)
    if best_lines:
        note = "its fastest run, which leaves out most interruptions"
        yield Chart("Best of each tick", note, best_lines, "tick", beside=mean_lines)

    of_means, of_bests = [], []
    for effect in (comparison.effect for comparison in workload.comparisons):
        mode, base = effect.mode, effect.baseline
        # Ratios need tick N to be the same work on both sides.
        if False not in (summaries[mode].aligned, summaries[base].aligned):
            of_means.append(thinned(mode, means[mode] / means[base]))
        # A minimum falls as runs are added, so it compares only between equal numbers.
        if mode in bests and base in bests and summaries[mode].runs == summaries[base].runs:
            of_bests.append(thinned(mode, bests[mode] / bests[base]))
    if any(len(line.y) for line in of_means):
        lines = [replace(line, pale=bool(of_bests)) for line in of_means] + of_bests
        note = "best ticks strong, means pale" if of_bests else "of the means"
        yield Chart("Ratio to the baseline", note, lines, "tick", y_unit="ratio")


def _runs(series: Series) -> Line:
    totals = series.ticks["time_ns"].astype(float).groupby(series.ticks["run"]).sum()
    return thinned(series.mode, totals.reset_index(drop=True))


def _percentiles(series: Series) -> Line:
    """From the fastest tick to the slowest. x is 1 at the 90th percentile, and 2 at the 99th."""
    times = np.sort(series.ticks["time_ns"].to_numpy(float))
    slower = np.unique(np.geomspace(1, len(times), _PERCENTILE_POINTS).round().astype(int))[::-1]
    return Line(series.mode, -np.log10(slower / len(times)), times[len(times) - slower])
