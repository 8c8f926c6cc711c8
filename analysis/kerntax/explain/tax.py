"""The tax graph: each stack's crossings into the kernel, with the bill's lines on top."""

import math
from collections.abc import Iterator

import pandas as pd

from kerntax.explain.bill.lines import instructions_ns
from kerntax.explain.bill.results import Bill
from kerntax.explain.ledger.totals import ledger_prices, totals_of
from kerntax.explain.prices.events import Occasion, event_prices
from kerntax.explain.samples import Weighed, cpu_samples, samples_and_stacks
from kerntax.model import states
from kerntax.model.states import SCHEDULER, SWITCHES, THREAD_SWITCH, Kind, State
from kerntax.recording import RecordedMode
from kerntax.stacks.profile import Frame, Stack

# What the tax pass sees. It has no stacks of interrupts.
_CROSSINGS: dict[State, tuple[str, Occasion]] = {
    states.SYSCALL_ENTRY: ("syscall", "syscalls"),
    states.FAULT_ENTRY: ("fault", "faults"),
    states.MM_SWITCH: ("mm switch", "mm_switches"),
    states.THREAD_SWITCH: ("thread switch", "thread_switches"),
}
_CALIBRATED = (states.SYSCALL_ENTRY, states.FAULT_ENTRY, THREAD_SWITCH)


def whole_costs(mode: RecordedMode) -> dict[State, float] | None:
    """All that entering and leaving costs, without the work inside. None without calibration."""
    prices = ledger_prices(mode)
    if not prices.known:
        return None
    each_ns = {state: prices.of(state) for state in _CALIBRATED if prices.of(state) > 0}
    if totals := totals_of(mode):
        sums = totals.means().groupby(["kind", "name"])[["corrected_ns", "count"]].sum()
        counts = {state: sums["count"].get(state, 0) for state in SWITCHES}
        counts[SCHEDULER] = sum(counts.values())
        times = sums["corrected_ns"]
        found = {state: times.get(state, 0) / n for state, n in counts.items() if n}
        # The scheduler's time surrounds both kinds of switch.
        switches = {state: found.get(state, 0) + found.get(SCHEDULER, 0) for state in SWITCHES}
        each_ns |= {state: cost for state, cost in switches.items() if cost > 0}
    return each_ns


def taxed(mode: RecordedMode, bill: Bill | None) -> tuple[Weighed, dict[int, Stack]] | None:
    """Samples that weigh what all runs of the tax pass paid. None without calibration."""
    whole_ns = whole_costs(mode)
    if whole_ns is None:
        return None
    samples, stacks = samples_and_stacks(mode, "tax")
    kind, name = samples["kind"].astype(str), samples["name"].astype(str)
    crossing = kind.mask(kind == Kind.SWITCH, name + " switch")
    # The probe fires before the kernel knows what kind of fault it is.
    label = ("[" + kind + ": " + name + "]").mask(kind == Kind.FAULT, "[fault]")
    # Each label joins its stack, so that a mitigation's frame can go on top of it.
    rows, distinct = pd.MultiIndex.from_arrays([samples["stack"], label]).factorize()
    labelled = {
        -1 - row: (*stacks[stack], Frame(text, "", "transition"))
        for row, (stack, text) in enumerate(distinct)
    }
    samples = samples.assign(stack=-1 - rows)

    inside_ns = instructions_ns(bill.lines, event_prices(mode)) if bill else {}
    own_ns = {
        text: max(whole_ns.get(state, 0) - inside_ns.get(occasion, 0), 0)
        for state, (text, occasion) in _CROSSINGS.items()
    }
    layers = [("", own_ns), *(_line_prices(bill) if bill else ())]
    tables = [
        samples.assign(top=top, weight=samples["weight"] * crossing.map(each_ns).fillna(0))
        for top, each_ns in layers
    ]
    if bill and (in_thunks := list(_thunk_rows(mode, bill))):
        tables, labelled = [*tables, *in_thunks], labelled | cpu_samples(mode)[1]
    notes = _notes(mode, bill, own_ns)
    return Weighed("Cost of crossings and mitigations", pd.concat(tables), tuple(notes)), labelled


def _line_prices(bill: Bill) -> Iterator[tuple[str, dict[str, float]]]:
    """For each part of a line that is paid on events, its frame and its price by crossing."""
    for line in bill.lines:
        for part in line.parts:
            if part.occasions and part.each_ns and part.each_ns > 0:
                paid_on = [text for text, one in _CROSSINGS.values() if one in part.occasions]
                yield f"[{line.mitigation}]", dict.fromkeys(paid_on, part.each_ns)


def _thunk_rows(mode: RecordedMode, bill: Bill) -> Iterator[pd.DataFrame]:
    runs = len(mode.runs_of("tax"))
    for line in bill.lines:
        for part in line.parts:
            if part.stacks and part.cost_ns:
                samples = cpu_samples(mode)[0].samples
                rows = samples[samples["stack"].isin(list(part.stacks))].drop_duplicates("stack")
                weight = rows["stack"].map(part.stacks) * part.cost_ns * runs
                yield rows.assign(top=f"[{line.mitigation}]", weight=weight)


def _notes(mode: RecordedMode, bill: Bill | None, own_ns: dict[str, float]) -> Iterator[str]:
    listed = ", ".join(f"{text} {cost:,.0f} ns" for text, cost in own_ns.items() if cost)
    yield f"Each crossing weighs its own cost: {listed or 'nothing'}."
    if mode.runs_of("ledger").empty:
        yield "Switches of address space are left out: only a ledger pass can time them."
    if not bill or not bill.lines:
        return
    frame = f"[{bill.lines[0].mitigation}]"
    yield f"On top of that, a frame such as {frame} is that line of the bill, without interrupts."
    if mode.conditions().guests:
        yield "VM exits are not in this graph. The CPU graph has their stacks."
    seen = {occasion for _, occasion in _CROSSINGS.values()} | {"nested_entries"}
    placed = {
        line.mitigation: math.fsum(
            p.cost_ns or 0 for p in line.parts if seen.intersection(p.occasions) or p.stacks
        )
        for line in bill.lines
    }
    missing = [
        one.mitigation for one in bill.lines if one.cost_ns != 0 and not placed[one.mitigation]
    ]
    if missing:
        yield f"Left out, for lack of a price or of a place: {', '.join(dict.fromkeys(missing))}."
