"""The kinds of state that a thread's time is booked to. The recorder's list is made from this."""

from enum import Flag, StrEnum, auto
from typing import NamedTuple


class Trait(Flag):
    """What the analysis needs to know about a kind."""

    RECORDED = auto()  # the ledger has rows of it; the others are worked out afterwards
    BUSY = auto()  # it takes CPU time
    IN_KERNEL = auto()  # it is kernel code between two tracepoints
    WAIT = auto()  # the thread is held up without a CPU
    OFF_CPU = auto()  # it is no part of the CPU time
    UNCOUNTED = auto()  # it has a time, but no events
    RUNS_COLD = auto()  # it runs enough code for cold caches and predictors to slow it
    INTERRUPT = auto()  # it may be work for any task, which only happens to land on this one
    VCPU = auto()  # only a thread that runs a virtual machine's CPU has it


class StateClass(StrEnum):
    """The few headings under which a comparison sums up the kinds that are on the CPU."""

    ENTRY = "entry"
    SYSCALL = "syscall"
    FAULT = "fault"
    TLB = "tlb"
    INTERRUPT = "interrupt"
    SWITCH = "switch"
    VM = "vm"
    USER = "user"


class State(NamedTuple):
    """One state of the ledger. Both parts are plain strings, as in its columns."""

    kind: str
    name: str


_WORK = Trait.RECORDED | Trait.BUSY
_KERNEL_WORK = _WORK | Trait.IN_KERNEL
_WAITING = Trait.RECORDED | Trait.WAIT | Trait.OFF_CPU


class Kind(StrEnum):
    """A recorded kind's place in this list is its number on disk, so a new one goes after them."""

    traits: Trait
    state_class: StateClass | None  # None for a kind that is off the CPU

    def __new__(
        cls, word: str, traits: Trait = Trait.RECORDED, state_class: StateClass | None = None
    ) -> "Kind":
        kind = str.__new__(cls, word)
        kind._value_, kind.traits, kind.state_class = word, traits, state_class
        return kind

    def state(self, name: str) -> State:
        return State(self.value, name)

    USER = "user", _WORK | Trait.UNCOUNTED | Trait.RUNS_COLD, StateClass.USER
    SYSCALL = "syscall", _KERNEL_WORK | Trait.RUNS_COLD, StateClass.SYSCALL
    FAULT = "fault", _KERNEL_WORK | Trait.RUNS_COLD, StateClass.FAULT
    IRQ = "irq", _KERNEL_WORK | Trait.INTERRUPT, StateClass.INTERRUPT
    SOFTIRQ = "softirq", _KERNEL_WORK | Trait.INTERRUPT | Trait.RUNS_COLD, StateClass.INTERRUPT
    SWITCH = "switch", _KERNEL_WORK, StateClass.SWITCH
    TLB = "tlb", _KERNEL_WORK, StateClass.TLB
    RUNQUEUE = "runqueue", _WAITING
    BLOCKED = "blocked", _WAITING
    DENIED = "denied", Trait.RECORDED | Trait.IN_KERNEL, StateClass.SYSCALL
    # Seccomp filters and io_uring workers do work that a syscall asked for.
    KERNEL = "kernel", _KERNEL_WORK | Trait.UNCOUNTED, StateClass.SYSCALL
    IDLE = "idle", Trait.RECORDED | Trait.OFF_CPU
    LOST = "lost", Trait.RECORDED | Trait.OFF_CPU
    # KVM's tracepoints have the switch of worlds between them, and so the mitigations on it.
    GUEST = "guest", _WORK | Trait.VCPU | Trait.RUNS_COLD, StateClass.VM
    VMEXIT = "vmexit", _KERNEL_WORK | Trait.VCPU | Trait.RUNS_COLD, StateClass.VM

    ENTRY = "entry", Trait.BUSY, StateClass.ENTRY
    STOLEN = "stolen", Trait.WAIT | Trait.OFF_CPU | Trait.UNCOUNTED


def kinds(traits: Trait) -> tuple[Kind, ...]:
    """The kinds that have all of these traits, in the table's order."""
    return tuple(kind for kind in Kind if traits in kind.traits)


RECORDED_KINDS = kinds(Trait.RECORDED)
WAIT_KINDS = kinds(Trait.RECORDED | Trait.WAIT)
OFF_CPU_KINDS = kinds(Trait.OFF_CPU)

USER_CODE = Kind.USER.state("user")
SYSCALL_ENTRY = Kind.ENTRY.state("syscall")
FAULT_ENTRY = Kind.ENTRY.state("fault")
IRQ_ENTRY = Kind.ENTRY.state("irq")
MM_SWITCH = Kind.SWITCH.state("mm")  # to another address space
THREAD_SWITCH = Kind.SWITCH.state("thread")  # within one
SWITCH_OUT = Kind.SWITCH.state("out")  # the same switches, counted for the thread that leaves
SCHEDULER = Kind.SWITCH.state("schedule")  # the time around a switch, if tracepoints show it
SHOOTDOWN_SENT = Kind.TLB.state("ipi_sent")
SHOOTDOWN = Kind.TLB.state("shootdown")  # the interrupt on a CPU that receives one
SWITCHES = (MM_SWITCH, THREAD_SWITCH)
GUEST_CODE = Kind.GUEST.state("guest")
# The `other` of a VM exit that goes on to user space: in the kernel, and in user code.
EXIT_TO_USER, EXIT_HANDLER = "to user", "handler"
