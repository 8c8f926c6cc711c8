"""A mode's sample pass as arrays, with each run's profile kept apart."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from kerntax.explain.caching import once_per_mode
from kerntax.explain.functions.results import PYTHON, Space
from kerntax.explain.ledger.rows import Ints, Mask
from kerntax.explain.samples import cpu_samples
from kerntax.model.architectures import ARCHITECTURES
from kerntax.recording import RecordedMode
from kerntax.stacks.profile import UNKNOWN, Frame, Stack

Owner = Space | Literal["python"]

NOWHERE = -1
MOST_CUT_SHORT = 0.1
"""Totals are withheld where more of the stacks than this are cut short."""

_INTERRUPT = tuple(start for arch in ARCHITECTURES for start in arch.interrupt_entries)
_IDLE = re.compile(r"(?:do_idle|cpu_startup_entry)\b")
_KERNEL_ROOT = re.compile("|".join((*(a.kernel_root for a in ARCHITECTURES), "ret_from_fork")))


@dataclass(frozen=True, eq=False)
class Paths:
    """The distinct stacks, laid end to end in `flat` as places in `frames`, each from its root.

    `stacks` are the same with their process and transition frames, and `syscalls` say which one
    each was in, where that was recorded.
    """

    stacks: list[Stack]
    syscalls: list[str]
    frames: list[Frame]
    flat: Ints
    starts: Ints

    @cached_property
    def path_at(self) -> Ints:
        """The path of each place in `flat`."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(self.flat)))

    @cached_property
    def in_kernel(self) -> Mask:
        """For each place in `flat`."""
        return np.array([frame.kind != "user" for frame in self.frames], bool)[self.flat]

    @cached_property
    def interrupted(self) -> Mask:
        """An interrupt is no work of the function that it happens to stop."""
        return self.having(
            [f.kind == "kernel" and f.name.startswith(_INTERRUPT) for f in self.frames]
        )

    @cached_property
    def owners(self) -> dict[Owner, Ints]:
        """The places of the frames whose own time each path is, or `NOWHERE`.

        A Python function is never the leaf, so the native code that it runs is its own time.
        """
        user = np.where(self.interrupted, NOWHERE, self._innermost(~self.in_kernel))
        scripted = np.array([frame.name.startswith(PYTHON) for frame in self.frames])
        python = self._innermost(scripted[self.flat])
        python[(user == NOWHERE) | (user == python)] = NOWHERE
        return {"user": user, "kernel": self._innermost(self.in_kernel), "python": python}

    @cached_property
    def kernel_cut_short(self) -> Mask:
        roots = [f.kind == "transition" or bool(_KERNEL_ROOT.match(f.name)) for f in self.frames]
        return np.asarray((self.owners["kernel"] != NOWHERE) & ~self.having(roots))

    def having(self, chosen: list[bool]) -> Mask:
        """The paths with any of the `chosen` frames."""
        return np.asarray(self._innermost(np.array(chosen, bool)[self.flat]) != NOWHERE)

    def _innermost(self, chosen: Mask) -> Ints:
        places = np.where(chosen, np.arange(len(self.flat)), NOWHERE)
        return np.asarray(np.maximum.reduceat(places, self.starts))


@dataclass(frozen=True, eq=False)
class SampledPass:
    """`samples` have `run`, `path`, `weight`, `time_ns`, `own_tid` and `cut_short`.

    The `cpu_ns` of `runs` is without the time in kerntax's probes, as the samples are. Their
    `for_lost` is the factor that makes up for the samples that were lost.
    """

    runs: pd.DataFrame
    samples: pd.DataFrame
    paths: Paths

    def with_lost_samples(self) -> "SampledPass":
        """Else a side that lost more would seem faster in every function."""
        factors = self.samples["run"].map(self.runs["for_lost"])
        return replace(self, samples=self.samples.assign(weight=self.samples["weight"] * factors))

    def summed(self, weights: "pd.Series[float]") -> sparse.csr_array:
        """A row for each run, and a column for each path."""
        rows = self.runs.index.get_indexer(pd.Index(self.samples["run"]))
        shape = len(self.runs), len(self.paths.starts)
        return sparse.csr_array((weights.to_numpy(float), (rows, self.samples["path"])), shape)

    @cached_property
    def counts(self) -> Ints:
        """The number of samples of each path."""
        return np.bincount(self.samples["path"], minlength=len(self.paths.starts))

    def cut_short(self, space: Space) -> float:
        """The share of the time in that space whose stacks do not reach their first function."""
        path, weight = self.samples["path"].to_numpy(), self.samples["weight"].to_numpy()
        cut = self.samples["cut_short"] if space == "user" else self.paths.kernel_cut_short[path]
        inside = (self.paths.owners[space] != NOWHERE)[path]
        return float(weight[inside & np.asarray(cut)].sum() / (weight[inside].sum() or 1))


@once_per_mode
def sampled_pass(mode: RecordedMode) -> SampledPass | None:
    """None if it has no samples. Those of an idle CPU are left out."""
    runs = mode.runs_of("sample")
    if runs.empty:
        return None
    weighed, stacks = cpu_samples(mode)
    samples = weighed.samples[weighed.samples["weight"] > 0]
    if samples.empty:
        return None
    keys = samples[["stack", "top", "name"]]
    path = keys.groupby(list(keys), observed=True, sort=False).ngroup().to_numpy()
    firsts = keys[~pd.Index(path).duplicated()]
    distinct = list(zip(*(firsts[column].tolist() for column in keys), strict=True))
    topped = [stacks[s] + (Frame(top, "", "transition"),) * bool(top) for s, top, _ in distinct]
    paths = _paths(topped, [syscall for _, _, syscall in distinct])
    idle = paths.having([f.kind == "kernel" and bool(_IDLE.match(f.name)) for f in paths.frames])
    samples = samples[["run", "weight", "time_ns", "own_tid", "cut_short"]].assign(path=path)
    in_probes_ns = [weighed.in_probes_ns.get(run, 0) for run in runs.index]
    runs = runs.assign(cpu_ns=(runs["cpu_ns"] - np.array(in_probes_ns)).clip(lower=0))
    runs = runs.assign(for_lost=_for_lost(runs, samples))
    return SampledPass(runs, samples[~(idle & ~paths.interrupted)[path]], paths)


def _for_lost(runs: pd.DataFrame, samples: pd.DataFrame) -> "pd.Series[float]":
    """Not every lost record was a sample, so they make up no more than the run's CPU time."""
    weights = samples.groupby("run")["weight"]
    lost = runs["losses"].map(lambda losses: losses.get("records", 0))
    most = (runs["cpu_ns"] / weights.sum()).where(runs["cpu_ns"] > 0)
    return (1 + lost / weights.size()).clip(upper=most).clip(lower=1).fillna(1)


def in_ticks(samples: pd.DataFrame, ticks: pd.DataFrame, counted: range) -> pd.DataFrame:
    """A ticking thread's samples within its own ticks, and any other's within any tick."""
    threads = ["run", "own_tid"]
    ticking = pd.MultiIndex.from_frame(samples[threads]).isin(
        pd.MultiIndex.from_frame(ticks[threads])
    )
    ticks = ticks[ticks["tick"].between(counted.start, counted.stop, inclusive="left")]
    ticks = ticks.sort_values("start_ns", kind="stable")
    kept = []
    for own, lane in (samples[ticking], threads), (samples[~ticking], ["run"]):
        opened = ticks[[*lane, "start_ns"]].assign(until_ns=ticks.groupby(lane)["end_ns"].cummax())
        own = own.sort_values("time_ns", kind="stable")
        met = pd.merge_asof(own, opened, left_on="time_ns", right_on="start_ns", by=lane)
        kept.append(own[(met["time_ns"] <= met["until_ns"]).to_numpy()])
    return pd.concat(kept)


def _paths(stacks: list[Stack], syscalls: list[str]) -> Paths:
    code = list(map(_code, stacks))
    numbers: defaultdict[Frame, int] = defaultdict(count().__next__)
    lengths = np.fromiter(map(len, code), np.int64)
    flat = np.fromiter(map(numbers.__getitem__, chain.from_iterable(code)), np.int64)
    return Paths(stacks, syscalls, list(numbers), flat, np.cumsum(lengths) - lengths)


def _code(stack: Stack) -> Stack:
    """A transition stands in for the kernel's exit code. Entry code ends in a real function."""
    if len(stack) > 1 and stack[-1].kind == "transition" and stack[-2].kind == "kernel":
        stack = stack[:-1]
    return (stack[1:] if stack and stack[0].kind == "process" else stack) or (Frame(UNKNOWN),)
