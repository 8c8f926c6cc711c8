"""The right names for kernel frames that another tool, or an earlier recorder, named badly."""

import re
from collections.abc import Mapping

from kerntax.stacks.profile import UNKNOWN, Frame, Stack, summed

SECCOMP_FILTER = "[seccomp filter]"
BPF_PROGRAM = r"bpf_prog_[0-9a-f]{16}"

_RUNS_FILTERS = ("__seccomp_filter", "seccomp_run_filters")
_PADDING = ("__cfi_", "__pfx_")
_I386_DOORS = ("do_fast_syscall_32", "do_int80_emulation", "do_int80_syscall_32", "ia32_sys_call")
_X64_DOORS = ("do_syscall_64", "x64_sys_call")
_SUSPECT = re.compile(
    "|".join(("__pi_", r"\w+_thunk_array$", "__ia32_sys_", *_PADDING, *_RUNS_FILTERS, *_I386_DOORS))
)


def unaliased(name: str) -> str:
    """The function for its alias in start-up code, and the first thunk for its table's label."""
    name = name.removeprefix("__pi_")
    return re.sub(r"^(__x86_indirect_\w*thunk)_array$", r"\1_rax", name)


def rightly_named(stack: Stack) -> Stack:
    """The stack with each kernel frame under its own name."""
    frames: list[Frame] = []
    for frame in stack:
        add_rightly_named(frames, frame)
    return tuple(frames)


def add_rightly_named(frames: list[Frame], frame: Frame) -> None:
    """Add a callee to the `frames` of a stack, which have their right names."""
    if frame.kind == "kernel":
        caller = frames[-1].name if frames else ""
        frame = _called_from(caller, frame)
        # A retpoline has its target where the return address was, and one byte before the
        # target lies that function's padding.
        if frame.name.startswith("__x86_indirect_") and caller.startswith(_PADDING):
            frames.pop()
    frames.append(frame)


def with_right_names(weights: Mapping[Stack, float]) -> dict[Stack, float]:
    """The same weights, by `rightly_named` stacks."""
    suspects = set(filter(_SUSPECT.match, {frame.name for stack in weights for frame in stack}))
    if not suspects:
        return dict(weights)
    return summed(
        (rightly_named(stack) if any(frame.name in suspects for frame in stack) else stack, weight)
        for stack, weight in weights.items()
    )


def _called_from(caller: str, frame: Frame) -> Frame:
    name = frame.name
    # kallsyms lists no seccomp filter, so it has no name or that of the program before it.
    if caller in _RUNS_FILTERS and (name in ("[kernel]", UNKNOWN) or re.match(BPF_PROGRAM, name)):
        return Frame(SECCOMP_FILTER, "", "kernel")
    # A syscall without arguments has one body, and a name for each ABI.
    if caller in _X64_DOORS:
        name = name.replace("__ia32_sys_", "__x64_sys_")
    elif caller.lstrip("_") in _I386_DOORS:
        name = name.replace("__x64_sys_", "__ia32_sys_")
    if name.startswith("__pi_") or name.endswith("_array"):
        name = unaliased(name)
    return frame if name == frame.name else frame._replace(name=name)
