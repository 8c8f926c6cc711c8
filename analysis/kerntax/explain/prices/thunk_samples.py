"""A mode's samples, sorted by what they say about thunks."""

import re

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.samples import cpu_samples
from kerntax.recording import RecordedMode
from kerntax.stacks.profile import CONTEXT_SWITCH, UNKNOWN, Stack
from kerntax.stacks.shares import caller_of_leaf, mitigation_of_frame

_LONGEST_INSTRUCTION = 15
_UNMASKS = re.compile(r"_raw_\w+_unlock_irq|finish_task_switch")
_COLUMNS = ["process", "leaf", "caller", "thunk", "unmasks", "idle"]


@once_per_mode
def thunk_samples(mode: RecordedMode) -> pd.DataFrame:
    """A row for each sample of busy time, with its `share` of all, its `process` and its `space`.

    `inside` names the mitigation whose thunk it is in. `after` names the one whose thunk would
    have led to it, by a return or an indirect branch, and `one_further` is set if it is two
    instructions from there and not one. `payer` is the function that was returned to, or that
    branched. `masked` is "code" or "entry" for a timer's sample that waited for interrupts to be
    unmasked. Each is "" where it does not apply.
    """
    weighed, stacks = cpu_samples(mode)
    facts = pd.DataFrame(map(_describe, stacks.values()), list(stacks), _COLUMNS)
    rows = weighed.samples.join(facts, on="stack")
    rows = rows[~rows["idle"].astype(bool)]
    timed = (mode.runs.loc[rows["run"], "weight_unit"] != "cycles").to_numpy()
    in_code = timed & (rows["unmasks"].astype(bool) | (rows["top"] == CONTEXT_SWITCH))
    masked = np.select([in_code, rows["top"] != ""], ["code", "entry"], "")
    seen = [(masked == "") & rows[flag] for flag in ("after_return", "after_branch")]
    at_start = rows["after_branch"] & (rows["leaf_offset"] <= _LONGEST_INSTRUCTION)
    return pd.DataFrame(
        {
            "share": rows["weight"] / (rows["weight"].sum() or 1),
            "stack": rows["stack"],
            "process": rows["process"],
            "space": np.where(rows["kernel"] | (masked != ""), "kernel", "user"),
            "inside": rows["thunk"].where(masked == "", ""),
            "after": np.select(seen, ["rethunk", "retpoline"], ""),
            "one_further": rows["one_further"],
            "payer": rows["caller"].where(at_start | (rows["thunk"] != ""), rows["leaf"]),
            "masked": masked,
            "examined": rows["examined"],
        }
    )


def _describe(stack: Stack) -> tuple[str, str, str, str, bool, bool]:
    process = stack[0].name if stack[0].kind == "process" else UNKNOWN
    leaf = stack[-1]
    # Untraining happens once for each entry, and has a price of its own.
    thunk = "" if "untrain" in leaf.name else mitigation_of_frame(leaf) or ""
    unmasks = leaf.kind == "kernel" and bool(_UNMASKS.match(leaf.name))
    idle = process.startswith("swapper/") and not any("softirq" in frame.name for frame in stack)
    return process, leaf.name, caller_of_leaf(stack), thunk, unmasks, idle
