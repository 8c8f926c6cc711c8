"""The rows of the binary streams. tools/recorder/store/format.h writes them."""

import numpy as np

VERSION = 1
NEWEST_VERSION = 2
"""That of a recording for which time slices were chosen, which an older reader would misread."""

PASSES = ("bare", "ticks", "ledger", "counters", "sample", "tax", "offcpu")
WHOLE_PASS = "whole"
"""The bare runs that are made whole, as a check, where the others are made in time slices."""
ROLES = ("command", "server")
FRAME_KINDS = ("process", "user", "kernel")

LEDGER_FLAGS = {"from_user": 1, "full_flush": 2}
SPECULATION_FLAGS = {"ssbd": 1, "ibpb": 2}
SAMPLE_FLAGS = {
    "kernel": 1,
    "after_syscall": 2,
    "after_fault": 4,
    "cut_short": 8,
    "after_return": 16,
    "after_branch": 32,
    "one_further": 64,
    "examined": 128,
}


def _row(**fields: str) -> np.dtype[np.void]:
    return np.dtype([(name, f"<{code}") for name, code in fields.items()], align=True)


STREAMS = {
    "ledger": _row(
        start_ns="i8",
        end_ns="i8",
        time_ns="i8",
        thread="u4",
        name="u4",
        other="u4",
        count="u4",
        probes="u4",
        pages="u4",
        cpu="u2",
        kind="u1",
        flags="u1",
    ),
    "threads": _row(
        start_ns="i8",
        end_ns="i8",
        thread="u4",
        pid="u4",
        tid="u4",
        own_tid="u4",
        name="u4",
        process="u4",
        role="u1",
        speculation="u1",
        cgroup="u4",
    ),
    "ticks": _row(start_ns="i8", end_ns="i8", thread="u4", own_tid="u4"),
    "samples": _row(
        time_ns="i8",
        weight="i8",
        stack="u4",
        own_tid="u4",
        leaf_offset="u4",
        name="u4",
        cpu="u2",
        role="u1",
        flags="u1",
        kind="u1",
    ),
    "stacks": _row(parent="u4", name="u4", module="u4", kind="u4"),
}
RUN_STREAMS = ("ledger", "threads", "ticks", "samples")
