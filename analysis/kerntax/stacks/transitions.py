"""Timer samples that stand for code which ran with interrupts masked.

A timer cannot fire during kernel entry, exit or a context switch. It fires on the first
instruction after interrupts reopen, and that instruction seems to have cost all that time. Names
say in which functions to look; only the data says whether there is a pile-up, and where.

Cycle samples come from an NMI, which sees masked code directly: never pass them here.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from kerntax.model.architectures import ARCHITECTURES
from kerntax.stacks.profile import (
    CONTEXT_SWITCH,
    FAULT_ENTRY,
    FAULT_EXIT,
    INTERRUPT_EXIT,
    SYSCALL_ENTRY,
    SYSCALL_EXIT,
    Frame,
    Stack,
)

# Which function holds the instruction that unmasks depends on the release and on inlining.
_REOPENS = {
    **{name: SYSCALL_ENTRY for arch in ARCHITECTURES for name in arch.unmasks_in_syscall},
    **{name: FAULT_ENTRY for arch in ARCHITECTURES for name in arch.unmasks_in_fault},
    "syscall_enter_from_user_mode": SYSCALL_ENTRY,
    "syscall_enter_from_user_mode_prepare": SYSCALL_ENTRY,
    "__do_softirq": INTERRUPT_EXIT,
    "handle_softirqs": INTERRUPT_EXIT,
    "__softirqentry_text_start": INTERRUPT_EXIT,
    "finish_task_switch": CONTEXT_SWITCH,
    "finish_lock_switch": CONTEXT_SWITCH,
}
_SYSCALL_DOOR = re.compile("|".join(arch.syscall_entry for arch in ARCHITECTURES))
_FAULT_DOOR = re.compile("|".join(arch.fault_entry for arch in ARCHITECTURES))
_INTERRUPT_TAIL = re.compile(r"_*irq_exit")
_ABIS = "|".join(arch.syscall_handler for arch in ARCHITECTURES)
_HANDLER = rf"^(?:(?:{_ABIS}|__do|__se)_sys|ksys)_(\w+)"
_WRAPPER = r"^(?:_*GI_)?_*(?:libc_)?(\w+?)(?:64)?(?:_nocancel)?(?:@@?GLIBC.*)?$"
_ANY_SYSCALL = ("syscall", "syscall_cancel_arch", "internal_syscall_cancel", "syscall_cp_asm")

_SIGNIFICANCE = 0.05
_MIN_FAULT_EXITS = 5
# Leaving a fault costs about what entering it does. An instruction with many more samples than
# the entries to its faults is slow for a reason of its own.
_MAX_EXITS_PER_FAULT_ENTRY = 3


def find_transitions(samples: pd.DataFrame) -> "pd.Series[str]":
    """The name of the frame that each timer sample gets above its leaf, or "" for none.

    `samples` are those of one mode and one kernel, with the columns:

    - `symbol`, `offset`: the leaf, and the instruction within it (NA if not known).
    - `kernel`: whether the leaf ran in kernel mode.
    - `after_syscall`, `after_fault`: whether a user-mode sample was taken on the way back from
      one. Where `after_syscall` is NA, a pile-up in the wrapper of a syscall that the kernel
      samples show counts instead. Nothing in a leaf alone tells a fault from a cache miss.
    - `in_interrupt` (optional): false where softirqs ran without a hardware interrupt.
    - `count` (optional): how many samples the row stands for.
    """
    rows = samples.reset_index(drop=True)
    kernel = rows["kernel"].to_numpy(dtype=bool)
    codes, symbols = pd.factorize(rows["symbol"], use_na_sentinel=False)
    names = pd.Series(np.asarray(symbols, object), dtype=object).fillna("")
    piled = _piled(rows, codes * 2 + kernel)

    reopens = _reopens(names)[codes]
    found = np.where(kernel & piled, reopens, "")
    if "in_interrupt" in rows:
        found[(found == INTERRUPT_EXIT) & ~_flag(rows["in_interrupt"], missing=True)] = ""

    in_kernel = names.iloc[np.unique(codes[kernel])]
    served = set(in_kernel.str.extract(_HANDLER, expand=False).dropna())
    if served or (reopens[kernel] == SYSCALL_ENTRY).any():
        served.update(_ANY_SYSCALL)
    wrapper = names.str.extract(_WRAPPER, expand=False).isin(served).to_numpy()[codes]
    inferred = rows["after_syscall"].isna().to_numpy() & piled & wrapper

    found[~kernel & _flag(rows["after_fault"])] = FAULT_EXIT
    found[~kernel & (_flag(rows["after_syscall"]) | inferred)] = SYSCALL_EXIT
    return pd.Series(found, index=samples.index, dtype=str, name="transition")


def with_transitions(
    stacks: Sequence[Stack],
    offsets: Sequence[int | None],
    user_offsets: Sequence[int | None],
    counts: Sequence[int] | None = None,
) -> list[Stack]:
    """Add transition frames to timer samples that came without registers, as perf's do.

    `offsets` are the leaves', and `user_offsets` those of each stack's innermost user frame. Under
    a kernel sample that is the instruction to which the kernel will return, so the kernel samples
    show which user instructions follow a syscall, and which ones fault.
    """
    if not stacks:
        return []
    rows = pd.DataFrame(
        map(_describe, stacks), columns=["symbol", "kernel", "site", "door", "in_interrupt"]
    ).assign(
        offset=pd.array(offsets, dtype="Int64"),
        user_offset=pd.array(user_offsets, dtype="Int64"),
        count=1 if counts is None else np.asarray(counts),
    )
    entering_fault = _reopens(rows["symbol"]) == FAULT_ENTRY
    tally = pd.DataFrame(
        {
            "syscall": rows["count"] * (rows["door"] == "syscall"),
            "fault": rows["count"] * ((rows["door"] == "fault") & entering_fault),
            "user": rows["count"] * ~rows["kernel"],
        }
    )
    seen = tally.groupby([rows["site"], rows["user_offset"]]).transform("sum").fillna(0)
    known = rows["site"].isin(rows.loc[rows["door"] == "syscall", "site"])
    rows["after_syscall"] = (seen["syscall"] > 0).astype("boolean").where(known)
    rows["after_fault"] = (seen["user"] >= _MIN_FAULT_EXITS) & (
        seen["user"] <= _MAX_EXITS_PER_FAULT_ENTRY * seen["fault"]
    )
    return [
        (*stack, Frame(name, "", "transition")) if name else stack
        for stack, name in zip(stacks, find_transitions(rows), strict=True)
    ]


def is_in_interrupt(stack: Stack) -> bool:
    """Whether the leaf ran on the way out of a hardware interrupt."""
    return any(f.kind == "kernel" and _INTERRUPT_TAIL.match(f.name) for f in stack[-5:])


def _describe(stack: Stack) -> tuple[str, bool, str, str, bool]:
    """The leaf, its mode, the innermost user frame, and how the kernel was entered from it."""
    inside = [frame.name for frame in stack if frame.kind == "kernel"]
    site = next((frame.name for frame in reversed(stack) if frame.kind == "user"), "")
    door = ""
    if any(map(_SYSCALL_DOOR.match, inside[:3])):
        door = "syscall"
    elif any(map(_FAULT_DOOR.match, inside[:4])):
        door = "fault"
    return stack[-1].name, stack[-1].kind == "kernel", site, door, is_in_interrupt(stack)


def _reopens(symbols: "pd.Series[str]") -> np.ndarray:
    """The transition that ends in each function, whatever suffix the compiler gave it."""
    bare = symbols.str.replace(r"\..*", "", regex=True)
    return bare.map(_REOPENS).fillna("").to_numpy(dtype=object)


def _flag(column: "pd.Series[bool]", *, missing: bool = False) -> np.ndarray:
    return column.astype("boolean").to_numpy(dtype=bool, na_value=missing)


def _piled(rows: pd.DataFrame, function: np.ndarray) -> np.ndarray:
    """Whether each sample is on an instruction that towers over all others of its function."""
    table = pd.DataFrame(
        {"function": function, "offset": rows["offset"], "count": rows.get("count", 1)}
    )
    spots = table.groupby(["function", "offset"], as_index=False)[["count"]].sum()
    spots = spots.sort_values("count", ascending=False)
    spots["second"] = spots.groupby("function")["count"].shift(-1, fill_value=0)
    tops = spots.drop_duplicates("function")
    first, second = (tops[name].to_numpy(dtype=np.int64) for name in ("count", "second"))
    # A sign test: could the two hottest instructions be equally hot?
    towers = (first >= 2 * second) & (bdtrc(first - 1, first + second, 0.5) < _SIGNIFICANCE)
    pile = tops[towers].set_index("function")["offset"]
    return _flag(table["function"].map(pile).astype("Int64") == table["offset"].astype("Int64"))
