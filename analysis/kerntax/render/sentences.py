"""A finding in words, the same in the terminal and in every report."""

from collections.abc import Hashable, Mapping
from typing import Any

from kerntax.accounting.causes import Attribution, Cause, Interval
from kerntax.render.text import count, duration
from kerntax.statistics import Effect

_USER = "user code"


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


def is_more_events(cause: Cause) -> bool:
    """Whether the number of events explains more of a cause than their cost does."""
    return abs(cause.more_events_ns or 0) > abs(cause.costlier_events_ns or 0)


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
