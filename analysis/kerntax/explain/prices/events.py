"""What each mitigation in force adds to one kernel entry or one switch, known from one boot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final, Literal, NamedTuple

import numpy as np

from kerntax.explain.prices.calibration import NULL_LOOP
from kerntax.explain.prices.costs import NOTHING, Bracket
from kerntax.explain.prices.demand import Demand
from kerntax.explain.prices.loops import SWITCHES_PER_ROUND_TRIP, LoopTimes
from kerntax.explain.prices.model import prices_of
from kerntax.explain.prices.published import Instruction, published_price
from kerntax.machine import Machine
from kerntax.machine.mitigations.arm64 import bhb_loop
from kerntax.machine.mitigations.detect import assess, switches_worlds
from kerntax.model.mitigations.table import guest_paths_of, paths_of
from kerntax.model.mitigations.tasks import EVERY_THREAD
from kerntax.model.mitigations.terms import ARM64, FOR_GUESTS
from kerntax.recording import RecordedMode

Basis = Literal["measured", "replica", "sampled", "published", "unpriced"]
Occasion = Literal[
    "syscalls",
    "faults",
    "interrupts",
    "nested_entries",
    "mm_switches",
    "thread_switches",
    "vm_entries",
    "vm_user_exits",
]
"""Entries are from user mode, but for the faults and interrupts that are `nested_entries`."""

ENTRIES: Final = ("syscalls", "faults", "interrupts")
_SWITCHES: tuple[Occasion, ...] = ("mm_switches", "thread_switches")
ON_GUESTS: Final[dict[str, Occasion]] = {"vm/switch": "vm_entries", "vm/user": "vm_user_exits"}
# In the kernel each sequence follows other work, as it does here before a syscall.
_LIKE_THE_KERNEL = ("before null_syscall", "before pipe")
_PLACES = (*_LIKE_THE_KERNEL, "after pipe")


class _Sequence(NamedTuple):
    """Instructions that a mitigation runs `times` on each of its `occasions`."""

    name: str
    occasions: tuple[Occasion, ...]
    replica: str = ""
    published: Instruction | None = None
    times: int = 1
    doubt: str = ""  # why they may not run at all


_BHB_LOOP = _Sequence("the BHB loop", ("syscalls",), "bhb_loop")
# By mitigation and variant. A variant that is not listed has the sequence of "".
_SEQUENCES: dict[str, dict[str, _Sequence | None]] = {
    "verw": {"": _Sequence("VERW", ENTRIES, "verw", "verw")},
    "bhi": {"clearing loop": _BHB_LOOP, FOR_GUESTS: _BHB_LOOP},
    "rsb-fill": {"": _Sequence("RSB fill", _SWITCHES, "rsb_fill", "rsb_fill")},
    "swapgs": {"": _Sequence("LFENCE", ("nested_entries",), "lfence", "lfence")},
    "rethunk": {
        "Safe RET": _Sequence("untraining", ENTRIES, "untrain_safe_ret"),
        "untrained return": _Sequence("untraining", ENTRIES, "untrain_ret"),
    },
    "pti": {"": _Sequence("CR3 writes", ENTRIES, published="cr3_write", times=2)},
    "ibrs": {"": _Sequence("IBRS writes", ENTRIES)},
    "entry-ibpb": {"": _Sequence("the barrier", ENTRIES, published="ibpb")},
    "ibpb": {"": _Sequence("the barrier", ("mm_switches",), published="ibpb")},
    "l1tf": {"": _Sequence("the flush", ())},
    "vmscape": {"": _Sequence("the barrier", (), published="ibpb"), "BHB clearing": _BHB_LOOP},
}


@dataclass(frozen=True, eq=False)
class EventPrice:
    """What one of its `occasions` costs. Without a price, `each` is only a bound, or None."""

    mitigation: str
    name: str
    occasions: tuple[Occasion, ...]
    basis: Basis
    each: Bracket | None
    note: str = ""

    def count(self, demand: Demand) -> float:
        counts: dict[str, float] = {
            **{str(event): count for event, count in demand.events.items()},
            "nested_entries": sum(demand.in_kernel.values()),
            "vm_entries": demand.vm_entries,
            "vm_user_exits": demand.vm_user_exits,
        }
        return sum(counts[one] for one in self.occasions)

    @property
    def is_on_guests(self) -> bool:
        return any(one in ON_GUESTS.values() for one in self.occasions)


def event_prices(
    mode: RecordedMode, calibrations: Sequence[RecordedMode] = (), *, guests: bool = False
) -> dict[str, EventPrice]:
    """By mitigation. `calibrations` are others of this machine, for a mode without replicas.

    With `guests`, as if its workload had run a virtual machine.
    """
    conditions = replace(mode.conditions(), guests=True) if guests else mode.conditions()
    machine, own = mode.first.machine, prices_of(mode).loops
    timed = (prices_of(one).loops for one in (mode, *calibrations))
    with_replicas = next((loops for loops in timed if loops("cycle")[0] > 0), own)
    variants = {name: seen[0] for name, seen in conditions.in_force.items()}
    sequences = dict(_sequences(variants, machine))
    if conditions.guests and switches_worlds(machine):
        sequences = {name: _with_guests(name, one, variants) for name, one in sequences.items()}
    prices = [_price(name, one, machine, with_replicas) for name, one in sequences.items()]
    # The loops say nothing of what the workload turned on by itself.
    in_loops = mode.calibration_conditions().in_force
    found = {
        one.mitigation: _within_loops(one, prices, machine, own)
        if one.mitigation in in_loops
        else one
        for one in prices
    }
    if variants.get("ibpb", "") not in ("", EVERY_THREAD) and "ibpb" in found:
        # A switch has the barrier only if one of its two threads asked for it.
        note = f"it is on {variants['ibpb']}, and nothing counts the switches that have it"
        found["ibpb"] = _as_bound(found["ibpb"], note)
    if variants.get("verw") == FOR_GUESTS and "tsa" not in assess(machine)["verw"].files:
        found["verw"] = _as_bound(found["verw"], "it is only for guests that have a host's device")
    if "l1tf" in found and "conditional" in machine.vulnerabilities["l1tf"]:
        note = "it is only on some of these entries, and no price is published"
        found["l1tf"] = _as_bound(found["l1tf"], note)
    return found


def _with_guests(name: str, sequence: _Sequence, variants: Mapping[str, str]) -> _Sequence:
    own = sequence.occasions if paths_of(name, variants[name]) else ()
    paths = guest_paths_of(name, variants[name])
    # The barrier on an exit empties the return stack too, and beside eIBRS one call is enough.
    if name == "rsb-fill" and {"entry-ibpb", "eibrs"} & variants.keys():
        paths = ()
    return sequence._replace(occasions=(*own, *(ON_GUESTS[path] for path in paths)))


def _as_bound(price: EventPrice, note: str) -> EventPrice:
    return replace(price, basis="unpriced", each=price.each and price.each.or_nothing(), note=note)


def replica_price(replica: str, loops: LoopTimes) -> Bracket | None:
    """What it adds to a syscall, from the least to the most that it did in any place."""
    if any((f"{replica} {place}", 0) not in loops.times_ns for place in _PLACES):
        return None
    added = np.array([loops(f"{replica} {place}") for place in _PLACES])
    best = added[: len(_LIKE_THE_KERNEL)].mean(axis=0)
    return Bracket(added.min(axis=0), best, added.max(axis=0)).within(0)


def _sequences(variants: Mapping[str, str], machine: Machine) -> Iterator[tuple[str, _Sequence]]:
    for name, forms in (_on_arm64(machine) if machine.arch == ARM64 else _SEQUENCES).items():
        sequence = forms.get(variants[name], forms.get("")) if name in variants else None
        if sequence is None:
            continue
        # Only Intel's SWAPGS needs a fence on the way from user mode, and a CR3 write is one.
        intel = (machine.cpu_signature or "").startswith("GenuineIntel")
        if name == "swapgs" and intel and "pti" not in variants:
            sequence = sequence._replace(occasions=("nested_entries", "faults", "interrupts"))
        yield name, sequence


def _on_arm64(machine: Machine) -> dict[str, dict[str, _Sequence | None]]:
    clearing = _Sequence("clearing the history", ENTRIES)
    if loop := bhb_loop(machine):
        length, sure = loop
        doubt = "" if sure else "some cores need no loop, and the kernel does not say if these do"
        clearing = _Sequence("the BHB loop", ENTRIES, f"bhb_loop_{length}", doubt=doubt)
    return {
        "pti": {"": _Sequence("TTBR1 writes", ENTRIES)},
        # On entry it runs only for a program that jumps to an address of the kernel's.
        "bp-hardening": {"": _Sequence("the firmware call", ("mm_switches",))},
        "bhb": {"": clearing},
    }


def _price(name: str, sequence: _Sequence, machine: Machine, loops: LoopTimes) -> EventPrice:
    def priced(basis: Basis, each: Bracket | None, note: str = "") -> EventPrice:
        return EventPrice(name, sequence.name, sequence.occasions, basis, each, note)

    if sequence.replica and (each := replica_price(sequence.replica, loops)):
        return priced("replica", each.or_nothing() if sequence.doubt else each, sequence.doubt)
    if sequence.published and (each := published_price(sequence.published, machine, loops)):
        return priced("published", each * sequence.times)
    if sequence.replica:
        return priced("unpriced", None, "the recording has no replica of it: record it again")
    if sequence.published and machine.emulated:
        return priced("unpriced", None, "published prices mean nothing in an emulator")
    return priced("unpriced", None, "only the kernel can run it, and no price is published")


def _within_loops(
    price: EventPrice, prices: Sequence[EventPrice], machine: Machine, loops: LoopTimes
) -> EventPrice:
    """What was not timed here costs at most what this boot's own loop leaves for it."""
    if price.basis == "replica":
        return price
    if "syscalls" in price.occasions:
        whole_ns = loops(NULL_LOOP) if loops(NULL_LOOP)[0] > 0 else loops("syscall")
        others = [p.each for p in prices if p is not price and "syscalls" in p.occasions]
        others.append(published_price("crossing", machine, loops))
    elif price.occasions == ("mm_switches",):
        between_processes = loops("process_ping_pong") - loops("thread_ping_pong")
        whole_ns, others = between_processes / SWITCHES_PER_ROUND_TRIP, []
    else:
        return price
    if not whole_ns[0] > 0:
        return price
    taken = sum(filter(None, others), NOTHING)
    most_ns = np.maximum(whole_ns - taken.least, 0)
    if price.each is None:
        return replace(price, each=Bracket.between(0, most_ns))
    capped = price.each.within(0, most_ns)
    # Without PCID each write empties the TLB, and the entry code itself has to refill it.
    if price.mitigation == "pti" and machine.has_flag("pcid") is False:
        capped = replace(capped, most=most_ns)
    best_ns = np.clip(whole_ns - taken.best, capped.least, capped.best)
    return replace(price, each=replace(capped, best=best_ns))
