"""Estimates in the terminal."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console, NewLine

from kerntax.explain.estimate import Estimate, Estimates
from kerntax.model.units import count, duration, printable
from kerntax.render.terminal import print_notices, table
from kerntax.reports import sentences as words

_NAMES = {
    "mm_switches": "switches of address space",
    "thread_switches": "switches between threads",
    "shootdowns": "TLB shootdowns",
    "entry_refill": "refill after entries",
    "switch_refill": "refill after switches",
    "kernel_code": "slower kernel code",
    "user_code": "slower user code",
    "indirect_branches": "slower indirect branches",
}
_MOST_NAMED = 3


def print_estimates(out: Console, result: Estimates) -> None:
    """For each mode, a ranking if there are several workloads, and then each in full."""
    for _, members in groupby(result.estimates, key=lambda one: one.mode):
        group = list(members)
        if len(group) > 1:
            _print_ranking(out, group)
        for one in group:
            _print_estimate(out, one)
    out.print(
        "These are predictions from calibration loops, not measurements. A range includes the "
        "calibrations' noise."
    )
    print_notices(out, result.notices)


def _print_ranking(out: Console, group: Sequence[Estimate]) -> None:
    out.print(printable(f"Hit hardest by {group[0].mode}{_emulated(group[0])}"), style="bold")
    rows = table("workload", "slowdown", "syscalls", "faults", "interrupts", "switches")
    for one in group:
        rates = one.rates
        switches = rates["mm_switches"] + rates["thread_switches"]
        rows.add_row(
            printable(one.workload),
            words.percent_interval(one.slowdown_pct or one.cpu_pct),
            *map(count, (rates["syscalls"], rates["faults"], rates["interrupts"], switches)),
        )
    out.print(rows)
    out.print("(events per second of CPU time)\n")


def _print_estimate(out: Console, one: Estimate) -> None:
    measure = "time" if one.slowdown_pct else "CPU time"
    change = words.percent_interval(one.slowdown_pct or one.cpu_pct)
    title = f"{one.workload}: {change} {measure} in {one.mode}, against {one.baseline}"
    out.print(printable(title) + _emulated(one), style="bold")
    out.print(printable(f"What differs: {one.differs}"))
    out.print(
        f"Extra CPU time per run: {duration(one.direct_ns, signed=True)} direct, "
        f"{duration(one.with_refill_ns, signed=True)} with every bound, "
        f"on {duration(one.baseline_cpu_ns)}"
    )
    if not one.terms:
        out.print("No mitigation that differs acts on anything that this workload does.\n")
        return
    rows = table("from", "count", "each", "extra", "basis", left=(0, 4))
    for term in one.terms:
        more = len(term.mitigations) - _MOST_NAMED
        named = ", ".join(term.mitigations[:_MOST_NAMED]) + (f", {more} more" if more > 0 else "")
        rows.add_row(
            f"{_NAMES.get(term.name, term.name)} ({named})",
            "" if term.count is None else count(term.count),
            "" if term.each_ns is None else duration(term.each_ns, signed=True),
            duration(term.extra_ns, signed=True),
            "direct" if term.basis == "direct" else "at most",
        )
    out.print(rows, NewLine())


def _emulated(one: Estimate) -> str:
    return " (emulated times)" if one.emulated else ""
