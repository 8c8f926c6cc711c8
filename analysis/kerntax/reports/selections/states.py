"""The stacks of the ledger's states, and so of causes, waits, classes and mitigations' prices."""

import math
from collections.abc import Iterator, Sequence

from kerntax.explain.causes.results import Cause
from kerntax.explain.ledger.breakdown import Breakdown
from kerntax.explain.pair import Comparison
from kerntax.model import states
from kerntax.model.states import OFF_CPU_KINDS, Kind, State
from kerntax.model.units import duration
from kerntax.reports.blocks import Stacks
from kerntax.reports.figures import Selection
from kerntax.reports.links import cause_stacks, class_stacks, price_stacks
from kerntax.reports.selections.sums import beside, change_of, other_stretch, sentences, weight_of
from kerntax.reports.wording import state_name
from kerntax.stacks.profile import Profile
from kerntax.stacks.stack_states import ANY, UNNAMED, UNPLACED, is_sampled, sampled_as

_OTHER_RUNS = "Samples come from other runs, and their sum has no interval."
_NO_SAMPLE = "No sample fell in it."
_NOTABLE_PART = 0.02
_MASKED = "with interrupts masked, where a timer takes no samples"
_UNDER_A_TIMER: dict[str, str] = {
    Kind.ENTRY: f"Entry and exit code runs {_MASKED}, so it has no stacks of its own. These are "
    "the samples that piled up where interrupts reopened.",
    Kind.IRQ: f"Interrupts enter and run {_MASKED}, so they have no stacks. At most, samples pile "
    "up where softirqs follow one.",
    Kind.SWITCH: f"The switch itself runs {_MASKED}. Its time piles up in [context switch].",
}
_REMARKS: dict[str, str] = {
    Kind.USER: "These stacks end in user code. The ledger's figure is what its other states leave.",
    Kind.GUEST: "The guest's own stacks are not seen. [guest] also holds the start of each exit "
    "and the end of each entry, which mask interrupts.",
    Kind.VMEXIT: "These are KVM's stacks. Those of a handler in user space are under user code.",
    Kind.BLOCKED: "A sleep's stack also holds the wait for a CPU that follows it.",
    Kind.RUNQUEUE: "Only a preempted thread has such a stack. A woken one's wait is in its sleep.",
}
_NAMES_WITHIN = {
    Kind.FAULT.state(ANY): (Kind.FAULT.state("minor"), Kind.FAULT.state("major")),
    Kind.SWITCH.state(ANY): (*states.SWITCHES, states.SCHEDULER),
}


def sampled_states(profiles: Sequence[Profile]) -> list[State]:
    found = (part for profile in profiles for part in profile.parts)
    return sorted({part for part in found if isinstance(part, State)})


def within(sampled: State) -> tuple[State, ...]:
    """The ledger's usual states whose samples are in this one."""
    return _NAMES_WITHIN.get(sampled, (sampled,))


def state_selections(profiles: Sequence[Profile], *, timer: bool = False) -> Iterator[Selection]:
    """Each state that was sampled. `timer` says that it was not by a cycle counter."""
    for sampled in sampled_states(profiles):
        for state in dict.fromkeys((sampled, *within(sampled))):
            note = sentences(_shared(state), _remark(state, profiles, timer))
            yield Selection(state_name(*state), (sampled,), note)


def ledger_selections(one: Breakdown, profile: Profile, *, timer: bool) -> Iterator[Selection]:
    """Each state of one mode's ledger that is on the CPU."""
    rows = one.states[~one.states["kind"].isin(OFF_CPU_KINDS)].dropna(subset="corrected_ns")
    times = {
        State(kind, name): time_ns
        for kind, name, time_ns in zip(
            rows["kind"], rows["name"], rows["corrected_ns"], strict=True
        )
    }
    for state in times:
        parts = (sampled_as(state),)
        alike = [time_ns for other, time_ns in times.items() if sampled_as(other) in parts]
        source = "For them all the ledger has" if len(alike) > 1 else "The ledger has"
        figures = beside(source, math.fsum(alike), None, weight_of(profile, parts), signed=False)
        name = state_name(*state)
        note = _note(state, [profile], timer, sentences(figures, _OTHER_RUNS))
        yield Selection(name, parts, note, Stacks(one.workload, one.mode, name))


def cause_selections(
    comparison: Comparison, causes: Sequence[Cause], profiles: Sequence[Profile], *, timer: bool
) -> Iterator[Selection]:
    """`causes` are its causes or its waits, and `profiles` its baseline's and its mode's."""
    stretch = other_stretch(comparison, comparison.attribution.stretch)
    for cause in causes:
        state = State(cause.kind, cause.name)
        parts = (sampled_as(state),)
        alike = [one for one in causes if sampled_as(State(one.kind, one.name)) in parts]
        source, delta_ns, interval = "The ledger has", cause.delta_ns, cause.delta_ns_ci
        if len(alike) > 1:
            own = duration(cause.delta_ns, signed=True)
            source = f"The ledger has {own} for this one. For them all it has"
            delta_ns, interval = math.fsum(one.delta_ns for one in alike), None
        figures = beside(source, delta_ns, interval, change_of(profiles, parts), signed=True)
        if state.kind in OFF_CPU_KINDS:  # its graph shows only the one mode
            before = duration(weight_of(profiles[0], parts))
            figures = f"The figures are changes from {before} in {profiles[0].mode}. {figures}"
        note = _note(state, profiles, timer, sentences(figures, _OTHER_RUNS, stretch))
        target = cause_stacks(comparison, cause)
        yield Selection(target.name, parts, note, target)


def class_selections(
    comparison: Comparison, profiles: Sequence[Profile], *, timer: bool
) -> Iterator[Selection]:
    found = comparison.attribution
    for one in found.by_class:
        parts = tuple(s for s in sampled_states(profiles) if _class_of(s) == one.name)
        change_ns = change_of(profiles, parts)
        kinds = (kind for kind in Kind if kind.state_class == one.name)
        note = sentences(
            _NO_SAMPLE * (not parts),
            beside("The ledger has", one.delta_ns, one.delta_ns_ci, change_ns, signed=True),
            _OTHER_RUNS,
            other_stretch(comparison, found.stretch),
            *(_UNDER_A_TIMER.get(kind, "") * timer for kind in kinds),
        )
        target = class_stacks(comparison, one.name)
        yield Selection(target.name, parts, note, target)


def price_selections(comparison: Comparison, profiles: Sequence[Profile]) -> Iterator[Selection]:
    """The states in which a mitigation runs, where its price is that of these two modes."""
    effect, changes = comparison.effect, comparison.changes
    for price in comparison.by_mitigation:
        between = price.from_mode, price.to_mode
        if not (changes and price.mitigations) or between != (effect.baseline, effect.mode):
            continue
        parts = tuple(
            sampled
            for sampled in sampled_states(profiles)
            if any({*changes.suspects(*state)} & {*price.mitigations} for state in within(sampled))
        )
        note = "These are the stacks of the states in which the mitigation itself runs."
        if price.direct_ns is not None:
            figures = price.direct_ns, price.direct_ns_ci, change_of(profiles, parts)
            note = sentences(note, beside("Its direct price is", *figures, signed=True))
        note = sentences(
            note,
            "Its indirect price is spread over all other stacks.",
            _OTHER_RUNS,
            other_stretch(comparison, comparison.attribution.stretch),
        )
        target = price_stacks(comparison, price)
        yield Selection(target.name, parts, note, target)


def _class_of(state: State) -> str | None:
    return Kind(state.kind).state_class if is_sampled(state) else None


def _note(state: State, profiles: Sequence[Profile], timer: bool, figures: str) -> str:
    if not is_sampled(state):
        return "No stack shows this state, so it has none. Only its table has its time."
    sampled = any(weight_of(profile, [sampled_as(state)]) for profile in profiles)
    return sentences(
        _shared(state) if sampled else _NO_SAMPLE, figures, _remark(state, profiles, timer)
    )


def _shared(state: State) -> str:
    sampled = sampled_as(state)
    if sampled == state:
        return ""
    return f"Stacks cannot tell one {sampled.kind} state from another, so these are all of them."


def _remark(state: State, profiles: Sequence[Profile], timer: bool) -> str:
    kind = Kind.IRQ if state == states.SHOOTDOWN else sampled_as(state).kind
    if timer and kind in _UNDER_A_TIMER:
        return _UNDER_A_TIMER[kind]
    if kind in (Kind.SYSCALL, Kind.SOFTIRQ) and state.name != UNNAMED:
        unknown_ns = max(weight_of(p, [State(kind, UNNAMED), UNPLACED]) for p in profiles)
        if unknown_ns > _NOTABLE_PART * max(weight_of(p, [state]) for p in profiles):
            return f"Up to {duration(unknown_ns)} more is in stacks that do not name their {kind}."
    return _REMARKS.get(kind, "")
