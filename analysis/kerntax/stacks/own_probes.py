"""Tell the workload's stacks from those of kerntax's own probes, which the sampler also sees."""

import re
from collections.abc import Mapping
from functools import cache

from kerntax.model.architectures import ARCHITECTURES
from kerntax.stacks.kernel_names import BPF_PROGRAM
from kerntax.stacks.profile import Stack
from kerntax.stacks.shares import mitigation_of_frame

_PROGRAM = re.compile(BPF_PROGRAM)
# What our programs call, in any release. A sample in a function's prologue lacks its caller.
_OWN_FUNCTIONS = (
    "add_to_unhinted_cell|apply|apply_all|apply_in_order|apply_oldest_deferred|copy_pieces?"
    "|copy_user_stack|defer|find_cell|interrupted_seccomp|name_exit|take_place"
    "|send_(?:block|gap|parked_pieces|span)|bpf_usdt_(?:arg|arg_cnt|cookie)"
)
_OWN_PROGRAM = re.compile(
    f"{BPF_PROGRAM}_(?:on_|tick_on_|tax_|adopt_|offcpu_|(?:{_OWN_FUNCTIONS})$)"
)
_OWN_ON_SYSCALLS = re.compile(f"{BPF_PROGRAM}_(?:on_sys_e|tick_on_syscall)")
# What leads from a tracepoint or a software event to whichever program is attached.
_DISPATCH = re.compile(
    r"(?:__cfi_|__pfx_)?(?:bpf_trace_run\d|__bpf_trace_|__traceiter_|__SCT__tp_func_"
    r"|trace_syscall_e(?:nter|xit)|_+perf_sw_event)"
)
# A probe on syscalls sends them all through these, which also serve seccomp, audit and ptrace.
_SLOW_PATH = ("syscall_trace_enter", "syscall_exit_work")
_UPROBE = re.compile(
    r"(?:asm_|noist_)?exc_(?:int3|debug)$|uprobe_notify_resume|__x64_sys_uprobe|\[uprobes"
)
_INTERRUPT = tuple(start for arch in ARCHITECTURES for start in arch.interrupt_entries)


def without_own_probes(stacks: Mapping[int, Stack], *, uprobes: bool) -> dict[int, Stack]:
    """The stacks whose leaf is not in a probe. `uprobes` says whether kerntax had set any.

    An interrupt that came during a probe is the workload's, and loses only the probe's frames.
    """
    names = {frame.name for stack in stacks.values() for frame in stack}
    programs = set(filter(_PROGRAM.match, names))
    on_syscalls = any(map(_OWN_ON_SYSCALLS.match, programs))
    dispatches = set(filter(_DISPATCH.match, names))
    own = set(filter(_OWN_PROGRAM.match, programs))
    starts = dispatches | own | set(filter(_UPROBE.match, names) if uprobes else ())

    @cache
    def probe_start(part: Stack) -> int | None:
        """Where our probe begins among the frames between two interrupts."""
        at = next((at for at, frame in enumerate(part) if frame.name in starts), None)
        if at is None:
            callers = [frame.name for frame in part if not mitigation_of_frame(frame)]
            if not (on_syscalls and callers and callers[-1].startswith(_SLOW_PATH)):
                return None
            return len(callers) - 1
        program = next((frame.name for frame in part[at:] if frame.name in programs), None)
        return at if program is None or program in own else None

    if not starts:
        return dict(stacks)
    kept = {}
    for row, stack in stacks.items():
        *interrupted, last = _split_at_interrupts(stack)
        if probe_start(last) is None:
            below = (frame for part in interrupted for frame in part[: probe_start(part)])
            kept[row] = (*below, *last)
    return kept


def _split_at_interrupts(stack: Stack) -> list[Stack]:
    cuts = [at for at, frame in enumerate(stack) if frame.name.startswith(_INTERRUPT)]
    return [stack[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
