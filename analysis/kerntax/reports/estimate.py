"""What `kerntax estimate` says."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from kerntax.explain.estimate.prediction import Estimate, Estimates
from kerntax.model.units import count, duration, percent_interval
from kerntax.reports.blocks import Block, Column, Heading, Note, Paragraph, Table, Warnings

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


def estimate_blocks(result: Estimates) -> Iterator[Block]:
    """For each mode, a ranking if there are several workloads, and then each in full."""
    for _, members in groupby(result.estimates, key=lambda one: one.mode):
        group = list(members)
        if len(group) > 1:
            yield from _ranking(group)
        for one in group:
            yield from _estimate(one)
    yield Paragraph(
        "These are predictions from calibration loops, not measurements. A range includes the "
        "calibrations' noise."
    )
    yield Warnings(result.notices)


def _ranking(group: Sequence[Estimate]) -> Iterator[Block]:
    yield Heading(f"Hit hardest by {group[0].mode}{_emulated(group[0])}")
    table = Table(["workload", "slowdown", "syscalls", "faults", "interrupts", "switches"])
    for one in group:
        rates = one.rates
        switches = rates["mm_switches"] + rates["thread_switches"]
        events = map(count, (rates["syscalls"], rates["faults"], rates["interrupts"], switches))
        table.add(one.workload, percent_interval(one.slowdown_pct or one.cpu_pct), *events)
    yield table
    yield Note("(events per second of CPU time)")


def _estimate(one: Estimate) -> Iterator[Block]:
    measure = "time" if one.slowdown_pct else "CPU time"
    change = percent_interval(one.slowdown_pct or one.cpu_pct)
    title = f"{one.workload}: {change} {measure} in {one.mode}, against {one.baseline}"
    yield Heading(title + _emulated(one))
    yield Paragraph(f"What differs: {one.differs}")
    yield Paragraph(
        f"Extra CPU time per run: most likely {duration(one.best_ns, signed=True)}, of which "
        f"{duration(one.direct_ns, signed=True)} direct, on {duration(one.baseline_cpu_ns)}"
    )
    table = Table(["from", "count", "each", "extra", Column("basis", is_text=True)])
    for term in one.terms:
        more = len(term.mitigations) - _MOST_NAMED
        named = ", ".join(term.mitigations[:_MOST_NAMED]) + (f", {more} more" if more > 0 else "")
        table.add(
            f"{_NAMES.get(term.name, term.name)} ({named})",
            count(term.count),
            duration(term.each_ns, signed=True),
            duration(term.extra_ns, signed=True),
            "at most" if term.basis == "bound" else term.basis,
        )
    yield table
    if any(term.name == "user_code" for term in one.terms):
        yield Note(
            "What SSBD costs depends on a program's stores and loads, which no recording shows. "
            "`kerntax bill --mode ssbd -- COMMAND` measures it, without a reboot."
        )
    if not one.terms:
        yield Note("No mitigation that differs acts on anything that this workload does.")


def _emulated(one: Estimate) -> str:
    return " (emulated times)" if one.emulated else ""
