"""Which of the ledger's states a sampled stack was in.

As in the ledger, the innermost one counts: a fault inside a syscall is a fault. Where a stack
cannot tell the states of one kind apart, it is in that kind's state `any`.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from kerntax.model import states
from kerntax.model.architectures import ARCHITECTURES
from kerntax.model.states import Kind, State
from kerntax.stacks import profile
from kerntax.stacks.profile import Stack
from kerntax.stacks.shares import mitigation_of_frame

ANY = "any"
UNNAMED = "unnamed"
"""A syscall or softirq whose stack does not say which one it is."""
SECCOMP = Kind.KERNEL.state("seccomp")
KERNEL_THREAD = Kind.KERNEL.state("kernel")
RETURN_WORK = Kind.KERNEL.state("return to user")
"""Signals and deferred work. No tracepoint bounds them, so the ledger has them in user code."""
UNPLACED = Kind.KERNEL.state("unplaced")


class _Mark(Enum):
    SCHEDULER = auto()
    SECCOMP = auto()
    SOFTIRQ = auto()
    INTERRUPT = auto()
    FAULT = auto()
    SYSCALL = auto()
    VCPU = auto()
    EXIT = auto()
    THREAD = auto()
    IDLE = auto()


_MARKS = {
    _Mark.SCHEDULER: r"(?:__)?schedule$|preempt_schedule|schedule_tail$|finish_task_switch",
    _Mark.SECCOMP: r"__seccomp_|__secure_computing|\[seccomp filter",
    _Mark.SOFTIRQ: r"handle_softirqs|__do_softirq|__softirqentry_text_start",
    _Mark.INTERRUPT: r"(?:asm_)?(?:sysvec_|common_interrupt)|el[01]_interrupt",
    _Mark.FAULT: "|".join((*(arch.fault_entry for arch in ARCHITECTURES), "do_user_addr_fault")),
    _Mark.SYSCALL: "|".join(arch.syscall_entry for arch in ARCHITECTURES)
    + r"|_*do_(?:fast_syscall_32|int80_|SYSENTER_32)|invoke_syscall|syscall_(?:trace_)?enter",
    _Mark.VCPU: r"kvm_arch_vcpu_ioctl_run|vcpu_run$|vcpu_enter_guest",
    _Mark.EXIT: r"(?:syscall_|irqentry_)?exit_to_user_mode|irqentry_exit|syscall_exit_work"
    r"|ret_from_fork",
    _Mark.THREAD: r"kthread$|io_wq_worker|io_sq_thread",
    _Mark.IDLE: r"do_idle$|cpu_startup_entry",
}
_MASKED = {
    profile.SYSCALL_ENTRY: states.SYSCALL_ENTRY,
    profile.SYSCALL_EXIT: states.SYSCALL_ENTRY,
    profile.FAULT_ENTRY: states.FAULT_ENTRY,
    profile.FAULT_EXIT: states.FAULT_ENTRY,
    profile.INTERRUPT_EXIT: Kind.IRQ.state(ANY),
    profile.CONTEXT_SWITCH: Kind.SWITCH.state(ANY),
    profile.GUEST: states.GUEST_CODE,
}
_PLAIN = {
    _Mark.SCHEDULER: Kind.SWITCH.state(ANY),
    _Mark.SECCOMP: SECCOMP,
    _Mark.VCPU: Kind.VMEXIT.state(ANY),
    _Mark.THREAD: KERNEL_THREAD,
    _Mark.IDLE: Kind.IDLE.state("idle"),
}
# How the function that open_softirq() is given starts, or the one that it ends by calling.
_SOFTIRQS = {
    "hi": ("tasklet_hi_action",),
    "timer": ("run_timer_", "__run_timer"),
    "net_tx": ("net_tx_action",),
    "net_rx": ("net_rx_action",),
    "block": ("blk_done_softirq", "blk_complete_reqs"),
    "irq_poll": ("irq_poll_softirq",),
    "tasklet": ("tasklet_action",),
    "sched": ("sched_balance_", "run_rebalance_domains", "rebalance_domains", "_nohz_idle_"),
    "hrtimer": ("hrtimer_run_softirq",),
    "rcu": ("rcu_core", "rcu_process_callbacks"),
}
_ABIS = "|".join(arch.syscall_handler for arch in ARCHITECTURES)
_HANDLER = re.compile(rf"(?:(?:{_ABIS}|__do|__se)(?:_compat)?_sys|ksys)_(\w+)")
# The handlers that arch/x86/entry/syscalls/syscall_64.tbl lists under another name.
_SYSCALL_OF_HANDLER = {
    **{f"new{name}": name for name in ("stat", "fstat", "lstat", "uname")},
    "sendfile64": "sendfile",
    "umount": "umount2",
    "mmap_pgoff": "mmap",
}


def state_of(stack: Stack, syscall: str = "") -> State:
    """For a sample of CPU time. `syscall` is the one that its thread was in, if that is known."""
    if stack and stack[-1].kind == "transition" and stack[-1].name in _MASKED:
        return _MASKED[stack[-1].name]
    if not any(frame.kind == "kernel" for frame in stack[-2:]):
        return states.USER_CODE
    # Beside the guest itself, only the interrupt that made it exit has its name.
    return _innermost(_kernel_names(stack), "ioctl" if syscall == Kind.GUEST else syscall)


def sleep_of(stack: Stack, syscall: str = "") -> State:
    """For a stack that went to sleep: `blocked` in a syscall, in a `fault`, or in some `other`."""
    names = [name for name in _kernel_names(stack) if _mark(name) is not _Mark.SCHEDULER]
    kind, name = _innermost(names, syscall)
    by_kind: dict[str, str] = {Kind.SYSCALL: name, Kind.FAULT: "fault", Kind.VMEXIT: "vmexit"}
    return Kind.BLOCKED.state(by_kind.get(kind, "other"))


def sampled_as(state: State) -> State:
    """The state of the stacks that hold this one of the ledger's."""
    if state.kind in (Kind.FAULT, Kind.SWITCH, Kind.IRQ, Kind.RUNQUEUE, Kind.VMEXIT):
        return State(state.kind, ANY)
    return Kind.IRQ.state(ANY) if state == states.IRQ_ENTRY else state


def is_sampled(state: State) -> bool:
    """Whether `state_of` or `sleep_of` can tell that a stack was in this state of the ledger."""
    if state.kind in (Kind.TLB, Kind.KERNEL):
        return state in (states.SHOOTDOWN, states.SHOOTDOWN_SENT, SECCOMP, KERNEL_THREAD)
    named = Kind.USER, Kind.ENTRY, Kind.SYSCALL, Kind.SOFTIRQ, Kind.BLOCKED, Kind.GUEST
    return state.kind in named or sampled_as(state).name == ANY


def _kernel_names(stack: Stack) -> list[str]:
    """A thunk's time is that of the code that uses it."""
    frames = (frame for frame in stack if frame.kind == "kernel")
    return [frame.name.partition(".")[0] for frame in frames if not mitigation_of_frame(frame)]


@lru_cache(maxsize=1 << 16)
def _mark(name: str) -> _Mark | None:
    return next((mark for mark, pattern in _MARKS.items() if re.match(pattern, name)), None)


def _innermost(names: Sequence[str], syscall: str) -> State:
    at = next((at for at in reversed(range(len(names))) if _mark(names[at])), -1)
    mark, callees = _mark(names[at]) if at >= 0 else None, names[at + 1 :]
    if mark in _PLAIN and not (mark is _Mark.VCPU and _waits_for_flushes(callees)):
        return _PLAIN[mark]
    if mark is _Mark.INTERRUPT:
        flushes = any(name.startswith("flush_tlb_func") for name in callees)
        return states.SHOOTDOWN if flushes else Kind.IRQ.state(ANY)
    if _waits_for_flushes(callees):
        return states.SHOOTDOWN_SENT
    match mark:
        case _Mark.SOFTIRQ:
            action = next(iter(callees), "")
            known = (name for name, starts in _SOFTIRQS.items() if action.startswith(starts))
            return Kind.SOFTIRQ.state(next(known, UNNAMED))
        case _Mark.FAULT if callees or names[at] == "do_user_addr_fault":
            return Kind.FAULT.state(ANY)
        case _Mark.FAULT:
            return states.FAULT_ENTRY
        case _Mark.SYSCALL if callees:
            return Kind.SYSCALL.state(syscall or _syscall_among(callees))
        case _Mark.SYSCALL:
            return states.SYSCALL_ENTRY
        case _Mark.EXIT:
            return RETURN_WORK if callees or at == 0 else _innermost(names[:at], syscall)
    # The kernel's unwinder gave up, as it does in a thunk.
    return Kind.SYSCALL.state(syscall) if syscall else UNPLACED


def _waits_for_flushes(names: Sequence[str]) -> bool:
    calls = (at for at, name in enumerate(names) if name.startswith("smp_call_function_many"))
    return any("tlb" in name for name in names[: next(calls, 0)][-3:])


def _syscall_among(names: Sequence[str]) -> str:
    """Only the handler tells, after x64_sys_call or its like. Syscalls share the code beyond it."""
    first = next((name for name in names if not name.endswith("_sys_call")), "")
    found = _HANDLER.match(first)
    return _SYSCALL_OF_HANDLER.get(found[1], found[1]) if found else UNNAMED
