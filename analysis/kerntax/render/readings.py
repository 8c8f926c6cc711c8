"""Energy, counters and preemptions as lines and tables, for the terminal and for Markdown."""

from collections.abc import Iterator

from rich.table import Table

from kerntax.explain.comparison import Comparison
from kerntax.explain.meters import MeterMeans
from kerntax.model.units import count, duration, printable
from kerntax.render.terminal import table
from kerntax.reports import sentences as words

_PREEMPTIONS_SHOWN = 4


def change_lines(comparison: Comparison) -> list[str]:
    """What follows the times of a comparison. Timing files have none of it."""
    if comparison.difference is None:
        return []
    scope = comparison.energy and words.energy_scope(comparison.energy)
    lines = words.energy_change(comparison), scope, words.per_operation(comparison)
    return [line for line in lines if line]


def change_blocks(comparison: Comparison, *, everything: bool = False) -> Iterator[Table | str]:
    """What follows the causes of a comparison."""
    effect = comparison.effect
    if comparison.counters:
        rows = table("counters, per run", effect.baseline, effect.mode, "change", "95% interval")
        for one in comparison.counters:
            rows.add_row(
                printable(one.name),
                *(words.counter_value(one.name, mean) for mean in (one.baseline_mean, one.mean)),
                words.percent(one.mean_pct),
                words.percent_interval(one.mean_pct_ci),
            )
        yield rows
        if evidence := words.counter_evidence(comparison.counters):
            yield evidence
    if comparison.preemptions and (
        everything or comparison.background or comparison.baseline_background
    ):
        rows = table("preempted by, per run", "count", "time")
        for task in comparison.preemptions[: None if everything else _PREEMPTIONS_SHOWN]:
            rows.add_row(
                printable(task.name),
                f"{count(task.baseline_count)} > {count(task.count)}",
                f"{duration(task.baseline_time_ns)} > {duration(task.time_ns)}",
            )
        yield rows


def mode_lines(readings: MeterMeans) -> list[str]:
    """What follows the times of one mode."""
    lines = (
        words.operations(readings),
        words.energy_level(readings.energy),
        readings.energy and words.energy_scope(readings.energy),
        readings.background and f"In the background: {readings.background}",
    )
    return [line for line in lines if line]


def mode_tables(readings: MeterMeans, *, everything: bool = False) -> Iterator[Table]:
    """One mode's counters, and its preemptions if it had a background."""
    if readings.counters:
        rows = table("counters", "per run")
        for name, mean in readings.counters.items():
            rows.add_row(printable(name), words.counter_value(name, mean))
        yield rows
    if readings.background and readings.preemptions:
        rows = table("preempted by", "count", "time")
        for task in readings.preemptions[: None if everything else _PREEMPTIONS_SHOWN]:
            rows.add_row(printable(task.name), count(task.count), duration(task.time_ns))
        yield rows
