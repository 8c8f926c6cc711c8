"""Operations, energy, counters and preemptions: of one mode, and against a baseline."""

from collections.abc import Iterator, Sequence

from kerntax.explain.counters import IPC, CounterChange
from kerntax.explain.energy.change import Energy, EnergyChange
from kerntax.explain.energy.runs import WATT_LOG
from kerntax.explain.meters import MeterMeans
from kerntax.explain.pair import Comparison
from kerntax.model.units import (
    count,
    duration,
    joules,
    percent,
    percent_interval,
    three_digits,
    watts,
)
from kerntax.reports.blocks import Block, Column, Note, Paragraph, Table
from kerntax.reports.wording import VERDICTS, folded_unless

NOT_MEASURED = "Energy: not measured"

_PREEMPTIONS_SHOWN = 4
_MANY = ((1e12, "T"), (1e9, "G"), (1e6, "M"))
_ON_CODE = ("IPC", "instructions", "TLB", "branch-misses", "cache-misses")


def meter_blocks(means: MeterMeans) -> Iterator[Block]:
    # Under the ledger, a run of a fixed time does fewer operations.
    ops = {"bare": means.ops, "traced": means.traced_ops}
    if known := [f"{count(number)} {name}" for name, number in ops.items() if number is not None]:
        yield Paragraph(f"Operations per run: {', '.join(known)}")
    if energy := means.energy:
        ends = " to ".join(map(joules, energy.mean_j_ci or ()))
        interval = f" (95% interval {ends})" if ends else ""
        yield Paragraph(f"Energy per run: {joules(energy.mean_j)}{interval}")
        yield _power(energy, watts(energy.watts))
    else:
        yield Paragraph(NOT_MEASURED)
    counters = Table(["counters", "per run"])
    for name, mean in means.counters.items():
        counters.add(name, _counter_value(name, mean))
    yield counters
    if means.background:
        yield Paragraph(f"In the background: {means.background}")
    tasks = [(task.name, count(task.count), duration(task.time_ns)) for task in means.preemptions]
    yield from _preemptions(tasks, means.background)


def meter_change_blocks(comparison: Comparison) -> Iterator[Block]:
    """Timing files have none of it but `perf stat`'s energy."""
    effect = comparison.effect
    if comparison.baseline_ops is not None:
        yield Paragraph(
            f"Figures per run are for {count(comparison.baseline_ops)} operations, as many as a "
            f"run of {effect.baseline} does."
        )
    if energy := comparison.energy:
        over = " over boots" if energy.independent == "boot" else ""
        interval = Column(f"95% interval{over}", faint=True)
        verdict = Column("verdict", is_text=True)
        table = Table(["energy", effect.baseline, effect.mode, "change", interval, verdict])
        table.add(
            f"per {energy.unit}",
            *map(joules, (energy.baseline_mean_j, energy.mean_j)),
            percent(energy.mean_pct),
            percent_interval(energy.mean_pct_ci),
            VERDICTS.get(energy.verdict, energy.verdict),
        )
        yield table
        if energy.baseline_watts is not None and energy.watts is not None:
            yield _power(energy, f"{watts(energy.baseline_watts)}, then {watts(energy.watts)}")
    else:
        yield Paragraph("Energy: not compared" if comparison.metered else NOT_MEASURED)
    interval = Column("95% interval", faint=True)
    table = Table(["counters, per run", effect.baseline, effect.mode, "change", interval])
    for one in comparison.counters:
        values = (_counter_value(one.name, mean) for mean in (one.baseline_mean, one.mean))
        change = percent(one.mean_pct), percent_interval(one.mean_pct_ci)
        table.add(one.name, *values, *change, noise=bool(one.mean_pct_ci and not one.clear))
    yield table
    yield from _counter_evidence(comparison.counters)
    # Where the modes had different backgrounds, that is in what differs.
    if comparison.background and comparison.background == comparison.baseline_background:
        yield Paragraph(f"In the background: {comparison.background}")
    tasks = [
        (
            task.name,
            f"{count(task.baseline_count)} > {count(task.count)}",
            f"{duration(task.baseline_time_ns)} > {duration(task.time_ns)}",
        )
        for task in comparison.preemptions
    ]
    yield from _preemptions(tasks, comparison.background or comparison.baseline_background)


def _power(energy: Energy | EnergyChange, power: str) -> Note:
    if energy.source == WATT_LOG:
        return Note(
            f"Mean power: {power}. The meter counts all that it feeds, not the workload alone."
        )
    return Note(
        f"Mean power: {power}, from {energy.source} ({', '.join(energy.domains)}). RAPL counts the "
        "whole package, not the workload alone."
    )


def _counter_value(name: str, mean: float) -> str:
    """Such as `1.25` for IPC, `3.20 ms` for a clock and `15.0 G` for many events."""
    event = name.partition(":")[0]
    if event == IPC:
        return f"{mean:.2f}"
    if event in ("task-clock", "cpu-clock"):
        return duration(mean)
    return three_digits(mean, _MANY) if mean >= _MANY[-1][0] else count(mean)


def _counter_evidence(changes: Sequence[CounterChange]) -> Iterator[Note]:
    """The counters that bear on how fast code ran, where their change is beyond the noise."""
    telling = [one for one in changes if any(word in one.name for word in _ON_CODE)]
    if telling := [one for one in telling if not one.name.endswith(":k")]:
        clear = [f"{one.name} {percent(one.mean_pct)}" for one in telling if one.clear]
        seen = ", ".join(clear) or "no clear change in IPC or misses"
        user_only = all(one.name.endswith(":u") for one in telling)
        scope = "" if user_only else " They count the kernel's code too."
        yield Note(
            f"Beside user code: {seen}. Counters show what changed, not what it cost.{scope}"
        )


def _preemptions(tasks: Sequence[Sequence[str]], background: str | None) -> list[Block]:
    table = Table(["preempted by, per run", "count", "time"], most_unfolded=20)
    for cells in tasks:
        table.add(*cells)
    table.fold(_PREEMPTIONS_SHOWN)
    return folded_unless(background, "Preemptions", [table] * bool(tasks))
