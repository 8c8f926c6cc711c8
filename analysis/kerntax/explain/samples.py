"""A mode's samples, with their stacks and the time that each stands for."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.frames import frame_tree
from kerntax.model.errors import InputError
from kerntax.model.states import Kind
from kerntax.recording import RecordedMode, Recording
from kerntax.recording.manifest import Manifest
from kerntax.stacks.kernel_names import add_rightly_named
from kerntax.stacks.limits import MAX_DEPTH, check_stacks
from kerntax.stacks.own_probes import without_own_probes
from kerntax.stacks.profile import GUEST, Stack
from kerntax.stacks.transitions import find_transitions, is_in_interrupt

_STACKS_PER_PART = 2**32
_NOTABLE_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class Weighed:
    """Samples with a `weight` in ns and the name of a frame to put on `top`, or ""."""

    title: str
    samples: pd.DataFrame
    notes: tuple[str, ...] = ()
    in_probes_ns: Mapping[Hashable, float] = field(default_factory=dict)  # left out, by run


def samples_and_stacks(mode: RecordedMode, pass_name: str) -> tuple[pd.DataFrame, dict[int, Stack]]:
    """One pass's samples, and the stacks that their `stack` refers to."""
    runs = mode.runs_of(pass_name)
    samples = mode.samples(pass_name)
    # Each part numbers its own stacks from 0.
    part = runs["part"].loc[samples["run"]].to_numpy()
    samples = samples.assign(part=part, stack=samples["stack"] + part * _STACKS_PER_PART, top="")
    stacks: dict[int, Stack] = {}
    for number, one in enumerate(mode.parts):
        stacks |= _stacks(one.recording, samples["stack"][part == number].unique())
    return samples, stacks


@once_per_mode
def cpu_samples(mode: RecordedMode) -> tuple[Weighed, dict[int, Stack]]:
    """The sample pass, without what fell in kerntax's own probes."""
    samples, stacks = samples_and_stacks(mode, "sample")
    weighed = _cpu(mode, samples, stacks)
    stacks = without_own_probes(stacks, uprobes=mode.first.manifest.tick_type in ("uprobe", "usdt"))
    return _outside_probes(stacks, weighed), stacks


def _stacks(recording: Recording, wanted: np.ndarray) -> dict[int, Stack]:
    if not len(wanted):
        return {}
    check_stacks(len(wanted), str(recording.path))
    frames, parents = frame_tree(recording)
    # Stacks that branch off one place share the work of getting there.
    branching = (np.bincount([0, *parents[1:]], minlength=len(parents)) > 1).tolist()
    known: dict[int, Stack] = {0: ()}
    stacks = {}
    for leaf in wanted.tolist():
        row, rows = leaf % _STACKS_PER_PART, list[int]()
        while row not in known and len(rows) <= MAX_DEPTH:
            rows.append(row)
            row = parents[row]
        if row not in known or len(known[row]) + len(rows) > MAX_DEPTH:
            raise InputError(
                f"{recording.path} is damaged: a stack is over {MAX_DEPTH:,} frames deep."
            )
        stack = list(known[row])
        for row in reversed(rows):
            add_rightly_named(stack, frames[row])
            if branching[row]:
                known[row] = tuple(stack)
        stacks[leaf] = tuple(stack)
    return stacks


def _cpu(mode: RecordedMode, samples: pd.DataFrame, stacks: dict[int, Stack]) -> Weighed:
    runs = mode.runs.loc[samples["run"]]
    in_cycles = (runs["weight_unit"] == "cycles").to_numpy()
    weight = samples["weight"].astype(float)
    as_time = weight * runs["cpu_ns"].to_numpy() / weight.groupby(samples["run"]).transform("sum")
    samples = samples.assign(weight=weight.mask(in_cycles, as_time))
    # Each part may have its own kernel, and so its own offsets.
    for number, part in enumerate(mode.parts):
        timed = samples[(samples["part"] == number) & ~in_cycles]
        if len(timed):
            found = _transitions(timed, stacks, part.recording.manifest)
            samples.loc[timed.index, "top"] = found
    # A sample's interrupt ends the guest's turn, and so shows the host's code that takes it.
    named = samples[samples["name"] == Kind.GUEST]
    nested = named["stack"].map(lambda row: is_in_interrupt(stacks[row])).astype(bool)
    samples.loc[named.index[~nested], "top"] = GUEST
    note = "Sampled on the cycle counter, and brought to time with each run's own CPU time."
    notes = [note] if in_cycles.any() else []
    if mode.first.manifest.guests and sampled_by_perf(mode.first.manifest):
        notes.append("perf's samples do not tell a guest from its exits: KVM's stacks hold both.")
    return Weighed("CPU time", samples, tuple(notes))


def _outside_probes(stacks: dict[int, Stack], cpu: Weighed) -> Weighed:
    """Without the samples in kerntax's probes, whose stacks are no longer among `stacks`."""
    kept, weight = cpu.samples["stack"].isin(list(stacks)), cpu.samples["weight"]
    share = weight[~kept].sum() / (weight.sum() or 1)
    note = f"{share:.1%} of the samples were in kerntax's probes, and are left out."
    notes = (*cpu.notes, note) if share > _NOTABLE_SHARE else cpu.notes
    in_probes_ns = weight[~kept].groupby(cpu.samples["run"][~kept]).sum().to_dict()
    return Weighed(cpu.title, cpu.samples[kept], notes, in_probes_ns)


def _transitions(
    samples: pd.DataFrame, stacks: dict[int, Stack], manifest: Manifest
) -> "pd.Series[str]":
    which = pd.Index(list(stacks)).get_indexer(pd.Index(samples["stack"]))
    rows = samples[["kernel", "after_syscall", "after_fault"]].assign(
        symbol=pd.Categorical([stack[-1].name for stack in stacks.values()]).take(which),
        offset=samples["leaf_offset"],
        in_interrupt=samples["stack"].map({row: is_in_interrupt(s) for row, s in stacks.items()}),
    )
    # Code without a symbol is named after its file, and all of it has offset 0.
    rows["offset"] = rows["offset"].astype("Int64").mask(rows["symbol"].str.startswith("["))
    if sampled_by_perf(manifest):
        unknown = pd.Series(pd.NA, index=rows.index, dtype="boolean")
        rows = rows.assign(after_syscall=unknown, after_fault=unknown)
    return find_transitions(rows)


def sampled_by_perf(manifest: Manifest) -> bool:
    words = " ".join(takewhile("--".__ne__, manifest.arguments)).replace("=", " ").split(" ")
    return any(
        len(option) > 3 and "--sampler".startswith(option) and value == "perf"
        for option, value in pairwise(words)
    )
