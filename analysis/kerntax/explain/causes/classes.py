"""Add the changes in the ledger's states up by class: entries, syscalls, faults and so on."""

from collections.abc import Sequence

from kerntax.explain.causes.results import ClassChange
from kerntax.explain.causes.state_changes import StateChange
from kerntax.model.states import Kind, StateClass
from kerntax.statistics.deltas import Delta
from kerntax.statistics.verdicts import stand_out


def class_changes(changes: Sequence[StateChange], *, sees_flushes: bool) -> tuple[ClassChange, ...]:
    """One for each class, from the states that are on the CPU. Most workloads have no `vm`."""
    optional = (StateClass.VM,) if sees_flushes else (StateClass.VM, StateClass.TLB)
    nothing, sums = changes[0].time.scaled(0), dict[StateClass, Delta]()
    for name in StateClass:
        times = [one.time for one in changes if Kind(one.state.kind).state_class == name]
        if times or name not in optional:
            sums[name] = nothing.plus(*times)
    clear = stand_out([one.p_value if one.change else None for one in sums.values()])
    return tuple(
        ClassChange(name.value, time.baseline, time.change, time.interval, clear=is_clear)
        for (name, time), is_clear in zip(sums.items(), clear, strict=True)
    )
