"""The answer: one sentence, what it rests on, and the main figures."""

from collections.abc import Iterator

from kerntax.explain.causes.leading import leading_cause
from kerntax.explain.pair import Comparison
from kerntax.model.units import (
    count,
    duration,
    fine_duration,
    joules,
    percent,
    percent_interval,
    plus_minus,
    share,
    watts,
)
from kerntax.reports.by_mitigation import price_sentence
from kerntax.reports.causes import stretch
from kerntax.reports.figures import Tile
from kerntax.reports.functions import function_sentence
from kerntax.reports.ledger import kernel_part
from kerntax.reports.ranking import tally
from kerntax.reports.report import Report, Workload
from kerntax.reports.wording import EMULATED, cause_name, tone_of
from kerntax.statistics import Effect


def headline(effect: Effect) -> str:
    """Such as `ibpb is 41.3% slower than default`."""
    mode, baseline, change = effect.mode, effect.baseline, effect.mean_pct
    per = "" if effect.unit == "run" else f" per {effect.unit}"
    if change is None:
        return f"{mode} cannot be compared with {baseline}"
    if effect.verdict == "slower":
        return f"{mode} is {change:.1f}% slower{per} than {baseline}"
    if effect.verdict == "faster":
        return f"{mode} takes {-change:.1f}% less time{per} than {baseline}"
    if effect.verdict == "no-difference":
        return f"{mode} is within 1% of {baseline}{per}: {percent(change)}"
    return f"{mode} against {baseline} is inconclusive: {percent(change)}{per}"


def evidence(effect: Effect) -> str:
    """What the headline rests on."""
    runs = f"{effect.runs:,} run{'s' * (effect.runs != 1)} each"
    if effect.runs != effect.baseline_runs:
        runs = f"{effect.runs:,} runs against {effect.baseline_runs:,}"
    if effect.mean_pct_ci is None:
        return f"No interval; {runs}"
    over = " over boots" if effect.independent == "boot" else ""
    return f"95% interval{over} {percent_interval(effect.mean_pct_ci)}; {runs}"


def answer(report: Report) -> tuple[str, str]:
    """The report in one sentence, and the sentences that follow it."""
    if report.lead:
        first, *rest = (_of_index if report.several else _of_comparison)(report, report.lead)
    elif report.several:
        first, rest = (
            f"The times of {len(report.workloads)} workloads in {', '.join(report.modes)}",
            [],
        )
    else:
        first, *rest = _of_one_mode(report.first)
    return first + EMULATED * report.emulated, " ".join(rest)


def _of_index(report: Report, lead: Comparison) -> Iterator[str]:
    """An index claims no verdict: its workloads have theirs."""
    baseline, effects = lead.effect.baseline, [one.effect for one in report.compared.comparisons]
    worst = max(report.compared.index, key=lambda entry: entry.mean_pct or 0)
    over = f"over {worst.workloads} workload{'s' * (worst.workloads != 1)}"
    text = f"{worst.mode} cannot be compared with {baseline} {over}"
    if worst.mean_pct is not None:
        change = f"{percent(worst.mean_pct)[1:]} {'less' if worst.mean_pct < 0 else 'more'}"
        text = f"{worst.mode} took {change} time than {baseline} {over}"
    if worst.mean_pct_ci:
        text += f" (95% interval {percent_interval(worst.mean_pct_ci)})"
    changed = any(effect.changed for effect in effects if effect.mode == worst.mode)
    if not changed and any(effect.mean_pct_ci for effect in effects):
        text += ", but none of them clearly changed"
    yield text
    yield "That is the geometric mean of their ratios."

    effect, cause = lead.effect, leading_cause(lead)
    change = f"{effect.workload}: {percent(effect.mean_pct)} in {effect.mode}"
    if effect.mean_pct is None:
        yield "No workload can be compared."
    elif not effect.changed:
        yield f"The worst is {change} ({effect.verdict})."
    else:
        kind = "slowdown" if effect.verdict == "slower" else "saving"
        led = f", led by {cause_name(cause)}" if cause else ""
        yield f"The largest clear {kind} is {change}{led}."


def _of_comparison(report: Report, lead: Comparison) -> Iterator[str]:
    yield headline(lead.effect)
    yield f"{evidence(lead.effect)}."
    steps = report.compared.ladder.steps if report.compared.ladder else ()
    if savings := [step for step in steps if step.comparison.effect.verdict == "faster"]:
        step = max(savings, key=lambda step: step.cost_ns)
        price = f"{duration(step.cost_ns)} per {step.comparison.effect.unit}"
        yield f"The ladder's dearest step is {step.label}, at {price}."
        return
    if sentence := price_sentence(lead):
        yield sentence
    if cause := leading_cause(lead):
        part = "" if cause.share is None else f", {share(cause.share)} of the change"
        spent = "CPU time" if cause in lead.attribution.causes else "waiting"
        extra = duration(cause.delta_ns, signed=True)
        yield f"The largest cause is {cause_name(cause)}: {extra} of {spent} per run{part}."
    if sentence := function_sentence(lead):
        yield sentence


def _of_one_mode(workload: Workload) -> Iterator[str]:
    summary = workload.summaries[0]
    takes = f"takes {duration(summary.mean_ns)} per {workload.unit}"
    if workload.breakdowns:
        yield f"{workload.name} {takes} in mode {summary.mode}"
    else:
        yield f"{summary.name} {takes}"
    runs = f"the mean of {summary.runs:,} runs" if summary.runs > 1 else "from one run"
    yield f"That is {runs}."
    for breakdown in workload.breakdowns[:1]:
        part, largest = kernel_part(breakdown)
        if largest:
            yield f"{part} of its CPU time is in the kernel, whose largest part is {largest}."


def tiles(report: Report) -> list[Tile]:
    """The main figures, as far as they are known."""
    if report.several:
        found = _index_tiles(report)
    elif report.lead:
        found = _comparison_tiles(report.lead, report.first.unit)
    else:
        found = _mode_tiles(report.first)
    return [tile for tile in found if tile.figure not in ("", "-")]


def _index_tiles(report: Report) -> Iterator[Tile]:
    for index in report.compared.index:
        interval = f"{percent_interval(index.mean_pct_ci)}; " if index.mean_pct_ci else ""
        mode = index.mode
        yield Tile(f"Index of {mode}", percent(index.mean_pct), interval + tally(report, mode))
        yield Tile(f"{mode}, by best case", percent(index.min_pct), "each tick's fastest run")
        yield Tile(f"{mode}, in energy", percent(index.energy_pct), "over the same workloads")


def _comparison_tiles(lead: Comparison, unit: str) -> Iterator[Tile]:
    effect, found, energy = lead.effect, lead.attribution, lead.energy
    times = f"{fine_duration(effect.baseline_mean_ns)} → {fine_duration(effect.mean_ns)}"
    yield Tile(f"Mean per {effect.unit}", percent(effect.mean_pct), times, tone_of(effect.verdict))
    best = "the fastest runs" if unit == "run" else "each tick's fastest run"
    yield Tile("Best case", percent(effect.min_pct), best)
    yield Tile(f"Median {unit}", percent(effect.median_pct), "no interval")
    yield Tile("99th percentile", percent(effect.p99_pct), "no interval")
    margin = f"± {plus_minus(found.cpu_delta_ns_ci)} " if found.cpu_delta_ns_ci else ""
    extra = duration(found.cpu_delta_ns, signed=True)
    yield Tile(f"CPU time {stretch(found)}", extra, f"{margin}on {duration(found.baseline_cpu_ns)}")
    yield Tile("Unexplained", share(found.unexplained_share), "of that CPU time")
    if energy:
        amounts = f"{joules(energy.baseline_mean_j)} → {joules(energy.mean_j)}"
        tone = tone_of(energy.verdict)
        yield Tile(f"Energy per {energy.unit}", percent(energy.mean_pct), amounts, tone)


def _mode_tiles(workload: Workload) -> Iterator[Tile]:
    summary, unit = workload.summaries[0], workload.unit
    margin = f"± {plus_minus(summary.run_mean_ns_ci)}" if summary.run_mean_ns_ci else ""
    detail = margin if unit == "run" else f"of {count(summary.ticks)}"
    yield Tile(f"Mean {unit}", duration(summary.mean_ns), detail)
    yield Tile("Best case", duration(summary.best_ns))
    yield Tile("99th percentile", duration(summary.p99_ns))
    yield Tile(f"Worst {unit}", duration(summary.max_ns))
    for breakdown in workload.breakdowns[:1]:
        yield Tile("CPU time per run", duration(breakdown.cpu_ns))
        yield Tile("In the kernel", kernel_part(breakdown)[0], "of the CPU time")
    if energy := workload.meters and workload.meters[0].energy:
        yield Tile("Energy per run", joules(energy.mean_j), f"at {watts(energy.watts)}")
