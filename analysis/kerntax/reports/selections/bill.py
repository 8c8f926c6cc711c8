"""The stacks of a bill's lines: in the tax graph where it has them, or else in the CPU graph."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from kerntax.explain.bill.results import Bill, Line
from kerntax.explain.prices.events import ON_GUESTS, Occasion
from kerntax.explain.prices.thunks import MASKED, THUNK_MITIGATIONS
from kerntax.explain.profiles import THUNKS
from kerntax.model import states
from kerntax.model.mitigations.table import acts_on
from kerntax.model.states import State
from kerntax.model.units import duration
from kerntax.reports.figures import Selection
from kerntax.reports.links import line_stacks
from kerntax.reports.selections.states import sampled_states, within
from kerntax.reports.selections.sums import beside, sentences, weight_of
from kerntax.reports.wording import state_name
from kerntax.stacks.profile import Part, Profile, Stack
from kerntax.stacks.stack_states import sampled_as

_LINE = "line"
_STATES_NAMED = 3
_OCCASIONS: dict[Occasion, State] = {
    "syscalls": states.SYSCALL_ENTRY,
    "faults": states.FAULT_ENTRY,
    "interrupts": states.IRQ_ENTRY,
    "mm_switches": states.MM_SWITCH,
    "thread_switches": states.THREAD_SWITCH,
    "vm_entries": states.GUEST_CODE,
    "vm_user_exits": states.Kind.VMEXIT.state("io"),
}
_AT_THUNKS = (
    "These are the samples in its thunks and on the instruction that waited for one. Their sum is "
    "not its cost, which also lies in the code that follows and where interrupts are masked."
)


def with_lines(tax: Profile) -> Profile:
    """A tax profile with a part for each frame such as `[verw]`."""
    parts: defaultdict[Part, dict[Stack, float]] = defaultdict(dict)
    for stack, weight in tax.weights.items():
        mitigation = stack[-1].name.strip("[]")
        in_programs = mitigation in THUNK_MITIGATIONS and stack[-2].kind == "user"
        parts[_LINE, mitigation, "user" if in_programs else "kernel"][stack] = weight
    return replace(tax, parts=dict(parts))


def tax_selections(bill: Bill, tax: Profile) -> Iterator[Selection]:
    """A link to a line of thunks leads to their samples, and so not here."""
    for line in bill.lines:
        if (part := _part(line)) in tax.parts and line.cost_ns is not None:
            thunks, target = line.mitigation in THUNK_MITIGATIONS, line_stacks(bill, line)
            note = sentences(
                beside("The bill has", line.cost_ns, None, weight_of(tax, [part]), signed=False),
                "The graph draws some of the crossings at random, and has no interrupts.",
                "Nor has it VM exits." * any("vm_entries" in p.occasions for p in line.parts),
                "It leaves out thunks in code that masks interrupts." * thunks,
            )
            yield Selection(target.name, (part,), note, None if thunks else target)


def cpu_selections(bill: Bill, cpu: Profile, tax: Profile | None) -> Iterator[Selection]:
    for line in bill.lines:
        target = line_stacks(bill, line)
        if line.mitigation in THUNK_MITIGATIONS:
            yield from _thunks(bill, line, cpu)
            continue
        paths = _paths(line, cpu)
        names = ", ".join(state_name(*state) for state in paths[:_STATES_NAMED])
        where = f"These are the stacks of the states that it runs in ({names}"
        where += " and others" * (len(paths) > _STATES_NAMED) + "), with all else that they do."
        counted = any({*part.occasions} - {*ON_GUESTS.values()} for part in line.parts)
        note = sentences(
            _cost(line.cost_ns),
            "It has no stacks of its own.",
            where if paths else "No sample fell in a state that it runs in.",
            "Record with tax among the --passes for the calls that pay it." * (counted and not tax),
        )
        in_tax = tax and _part(line) in tax.parts and line.cost_ns is not None
        yield Selection(target.name, tuple(paths), note, None if in_tax else target)


def _part(line: Line) -> Part:
    return _LINE, line.mitigation, line.space


def _cost(cost_ns: float | None) -> str:
    return f"The bill has {'no price' if cost_ns is None else duration(cost_ns)} for this."


def _thunks(bill: Bill, line: Line, cpu: Profile) -> Iterator[Selection]:
    own = THUNKS, line.mitigation, line.space
    target = line_stacks(bill, line)
    parts = tuple(part for part in cpu.parts if part[: len(own)] == own)
    seen = _AT_THUNKS if parts else "No sample fell in its thunks, so it has no stacks."
    yield Selection(target.name, parts, sentences(_cost(line.cost_ns), seen), target)
    for payer in line.functions:
        target = line_stacks(bill, line, payer.name)
        masked = "A timer takes no samples in that code, so this is an estimate without stacks."
        note = sentences(_cost(payer.cost_ns), masked if payer.name == MASKED else _AT_THUNKS)
        yield Selection(target.name, ((*own, payer.name),), note, target)


def _paths(line: Line, cpu: Profile) -> list[State]:
    """The sampled states in which a mitigation runs, the heaviest first."""
    occasions = {occasion for part in line.parts for occasion in part.occasions}
    paid_in = {sampled_as(state) for occasion, state in _OCCASIONS.items() if occasion in occasions}
    found = [
        sampled
        for sampled in sampled_states([cpu])
        if sampled in paid_in
        or (not occasions and any(acts_on(line.mitigation, *state) for state in within(sampled)))
    ]
    return sorted(found, key=lambda state: -weight_of(cpu, [state]))
