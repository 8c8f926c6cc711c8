"""A comparison in words, the same in the terminal and in every report."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from kerntax.explain.causes.results import Attribution, Cause, Interval
from kerntax.explain.comparison import Comparison
from kerntax.explain.counters import IPC, CounterChange
from kerntax.explain.energy.change import Energy, EnergyChange
from kerntax.explain.energy.runs import WATT_LOG
from kerntax.explain.meters import MeterMeans
from kerntax.model.units import count, duration
from kerntax.statistics import Effect

_USER = "user code"
_JOULES = ((1e6, "MJ"), (1e3, "kJ"), (1, "J"), (1e-3, "mJ"), (1e-6, "uJ"), (1e-9, "nJ"))
_MANY = ((1e12, "T"), (1e9, "G"), (1e6, "M"))
_ON_CODE = ("IPC", "instructions", "TLB", "branch-misses", "cache-misses")

NOT_MEASURED = "Energy: not measured"


def headline(effect: Effect) -> str:
    """The answer, such as `ibpb is 41.3% slower than default`."""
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
        return f"no interval; {runs}"
    over = " over boots" if effect.independent == "boot" else ""
    return f"95% interval{over} {percent_interval(effect.mean_pct_ci)}; {runs}"


def percent(change_pct: float | None) -> str:
    if change_pct is None:
        return "-"
    return f"{change_pct:+z.{2 if abs(change_pct) < 9.995 else 1}f}%"


def percent_interval(interval: Interval | None) -> str:
    return " to ".join(map(percent, interval)) if interval else "-"


def plus_minus(interval: Interval | None) -> str:
    """Half of an interval of times."""
    return duration((interval[1] - interval[0]) / 2) if interval else "-"


def share(fraction: float | None) -> str:
    return "" if fraction is None or fraction != fraction else f"{fraction:z.0%}"


def state_name(kind: str, name: str) -> str:
    """Such as `syscall: read`."""
    return _USER if kind == "user" else kind if kind == name else f"{kind}: {name}"


def cause_name(cause: Cause) -> str:
    """The state, with the mitigations that it is charged to."""
    named = f" ({', '.join(cause.mitigations)})" if cause.mitigations else ""
    return state_name(cause.kind, cause.name) + named


def cause_count(cause: Cause) -> str:
    """Both counts where they differ by more than noise does."""
    before, after = cause.baseline_count, cause.count
    if before is None or after is None:
        return ""
    if abs(after - before) <= 0.02 * max(before, after):
        return count(after)
    return f"{count(before)} > {count(after)}"


def cause_each(cause: Cause) -> str:
    """The change in one event's cost, unless the number of events is what changed."""
    if abs(cause.more_events_ns or 0) > abs(cause.costlier_events_ns or 0):
        return "more" if (cause.count or 0) > (cause.baseline_count or 0) else "fewer"
    return "" if cause.each_ns is None else duration(cause.each_ns, signed=True)


def stretch(attribution: Attribution) -> str:
    """What the causes are for."""
    return "in a run's ticks" if attribution.stretch == "ticks" else "per run"


def outside_ticks(attribution: Attribution) -> str | None:
    """The part of a run that the headline leaves out, and whether the causes do."""
    outside = attribution.outside_ticks
    if outside is None:
        return None
    margin = f" +/- {plus_minus(outside.delta_ns_ci)}" if outside.delta_ns_ci else ""
    text = (
        f"Outside the ticks, as in set-up, a run's {duration(outside.baseline_ns)} changed by "
        f"{duration(outside.delta_ns, signed=True)}{margin}"
    )
    if outside.leading_kind and outside.leading_name:
        text += f", most of all in {state_name(outside.leading_kind, outside.leading_name)}"
    if attribution.stretch == "ticks":
        return f"{text}. That is in neither the headline nor the causes."
    if attribution.causes:
        return f"{text}. The ledger could not place the ticks, so the causes include that."
    return f"{text}."


def without_shares(attribution: Attribution) -> str | None:
    """Why there are no shares, if there are causes but none."""
    if attribution.unexplained_ns is None or attribution.unexplained_share is not None:
        return None
    if attribution.unexplained_ns_ci is None:
        return "One run gives no intervals and no shares. Record 10 or more."
    remedy = "The change in CPU time is too small for this machine's noise."
    if attribution.runs_needed:
        remedy = f"About {attribution.runs_needed:,} runs (--runs) would give them."
    return f"No shares: the remainder is too uncertain. {remedy}"


def likely_reasons(attribution: Attribution) -> str | None:
    """What may have made code slower that no mitigation acts on directly."""
    direction = attribution.cpu_delta_ns or 0
    causes = [c for c in attribution.causes if c.likely and c.delta_ns * direction > 0]
    if not causes:
        return None
    states = ", ".join(state_name(cause.kind, cause.name) for cause in causes[:3])
    more = " and others" if len(causes) > 3 else ""
    return f"Likely in {states}{more}, but not measured: {'; '.join(causes[0].likely)}."


def unit_time(time_ns: float) -> str:
    """As `duration`, for an operation that may take only a nanosecond or two."""
    return f"{time_ns:.3g} ns" if 0 < time_ns < 99.5 else duration(time_ns)


def per_operation(comparison: Comparison) -> str | None:
    """What `per run` means where runs did unequal work."""
    if comparison.baseline_ops is None:
        return None
    return (
        f"Figures per run are for {count(comparison.baseline_ops)} operations, as many as a run of "
        f"{comparison.effect.baseline} does."
    )


def operations(readings: MeterMeans) -> str | None:
    """How much a run did. Under the ledger, one of a fixed time does less."""
    parts = [f"{count(readings.ops)} bare"] if readings.ops is not None else []
    parts += [f"{count(readings.traced_ops)} traced"] if readings.traced_ops is not None else []
    return f"Operations per run: {', '.join(parts)}" if parts else None


def joules(amount_j: float) -> str:
    """To three significant digits, such as `4.82 mJ`."""
    return _scaled(amount_j, _JOULES) if amount_j else "0 J"


def _scaled(amount: float, units: Sequence[tuple[float, str]]) -> str:
    scale, unit = next((u for u in units if amount >= u[0] * 0.9995), units[-1])
    return f"{amount / scale:#.3g}".rstrip(".") + f" {unit}"


def watts(power_w: float) -> str:
    return f"{power_w:,.0f} W" if power_w >= 99.95 else f"{power_w:#.3g} W"


def energy_change(comparison: Comparison) -> str:
    """The answer for energy, with what it rests on."""
    change = comparison.energy
    if change is None:
        return "Energy: not compared" if comparison.metered else NOT_MEASURED
    judged = "within 1%" if change.verdict == "no-difference" else change.verdict
    over = " over boots" if change.independent == "boot" else ""
    interval = change.mean_pct_ci and f"95% interval{over} {percent_interval(change.mean_pct_ci)}"
    return (
        f"Energy per {change.unit}: {joules(change.baseline_mean_j)} > {joules(change.mean_j)}, "
        f"{percent(change.mean_pct)} ({judged}; {interval or 'no interval'})"
    )


def energy_level(energy: Energy | None) -> str:
    """One mode's energy."""
    if energy is None:
        return NOT_MEASURED
    interval = energy.mean_j_ci and f" (95% interval {' to '.join(map(joules, energy.mean_j_ci))})"
    return f"Energy per run: {joules(energy.mean_j)}{interval or ''}"


def energy_scope(energy: Energy | EnergyChange) -> str:
    """The mean power, and what it is the power of."""
    power = watts(energy.watts)
    if isinstance(energy, EnergyChange):
        power = f"{watts(energy.baseline_watts)} > {power}"
    if energy.source == WATT_LOG:
        return f"Mean power: {power}. The meter counts all that it feeds, not the workload alone."
    return (
        f"Mean power: {power}, from {energy.source} ({', '.join(energy.domains)}). RAPL counts the "
        "whole package, not the workload alone."
    )


def counter_value(name: str, mean: float) -> str:
    """Such as `1.25` for IPC, `3.20 ms` for a clock and `15.0 G` for many events."""
    event = name.partition(":")[0]
    if event == IPC:
        return f"{mean:.2f}"
    if event in ("task-clock", "cpu-clock"):
        return duration(mean)
    return _scaled(mean, _MANY) if mean >= _MANY[-1][0] else count(mean)


def counter_evidence(changes: Sequence[CounterChange]) -> str | None:
    """The counters that bear on how fast code ran, where their change is beyond the noise."""
    telling = [one for one in changes if any(word in one.name for word in _ON_CODE)]
    telling = [one for one in telling if not one.name.endswith(":k")]
    if not telling:
        return None
    clear = [f"{one.name} {percent(one.mean_pct)}" for one in telling if one.clear]
    seen = ", ".join(clear) or "no clear change in IPC or misses"
    user_only = all(one.name.endswith(":u") for one in telling)
    scope = "" if user_only else " They count the kernel's code too."
    return f"Beside {_USER}: {seen}. Counters show what changed, not what it cost.{scope}"


def background(comparison: Comparison) -> str | None:
    """What ran beside both modes. Where they had different ones, that is in what differs."""
    same = comparison.background and comparison.background == comparison.baseline_background
    return f"In the background: {comparison.background}" if same else None


def asked_for(row: Mapping[Hashable, Any]) -> str:
    """What a group's threads had turned on for themselves, by prctl or through seccomp."""
    asked = [
        name
        if row[name] == row["threads"]
        else f"{name} {count(row[name])}/{count(row['threads'])}"
        for name in ("ssbd", "ibpb")
        if row[name] > 0
    ]
    return ", ".join(asked) or "-"
