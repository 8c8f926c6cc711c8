"""How much code a process runs from one switch to the next, going by where its samples fall."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.prices.loops import REPLICATES
from kerntax.explain.samples import cpu_samples
from kerntax.recording import RecordedMode
from kerntax.stacks.profile import Frame
from kerntax.statistics.intervals import Floats
from kerntax.statistics.resampling import SEED

BLOCK_BYTES = 256
_LEAST_SAMPLES = 40
_NEIGHBOURS = 4  # on each side of a sample
# Samples gather where the CPU stalls, so Chao's estimator falls short. From 200 to 800 samples of
# the calibration's `library` loop, it found 60 to 80% of the blocks that single steps count.
_SHARE_FOUND = 0.7
_LEAST_PLACED = 1 / 3


@dataclass(frozen=True, eq=False)
class Footprint:
    """The `samples` in each block of code that has any, and the CPU time per run that one is.

    `placed` is the share of the samples that name a block. Those in a JIT's code do not.
    """

    samples: Floats
    sample_ns: float
    placed: float = 1

    def blocks_per_turn(self, turns: float, pass_ns: Floats) -> Floats:
        """How many blocks one of `turns` on the CPU runs, if a pass through one takes `pass_ns`.

        Most blocks have one sample or none. Chao's estimator of unseen species tells how many
        have none. No block runs in more turns than it has time for, which leaves out rare code.
        """
        passes = self.sample_ns / (turns * pass_ns)  # in one turn, for each sample
        sizes, blocks = np.unique(self.samples[self.samples > 1], return_counts=True)
        often = blocks @ np.minimum(np.outer(sizes, passes), 1)
        once, twice = (_replicated(int((self.samples == size).sum()), size) for size in (1, 2))
        unseen = once * (once - 1) / (2 * (twice + 1))
        found = often + np.minimum(once + unseen, once * passes)
        return np.asarray(found / _SHARE_FOUND / self.placed)


@cache
def _replicated(count: int, stream: int) -> Floats:
    draws = np.random.default_rng([SEED, stream]).poisson(count, REPLICATES)
    return np.array([count, *draws], float)


@once_per_mode
def footprints(mode: RecordedMode) -> dict[tuple[str, bool], Footprint]:
    """By process name and by whether the code is the kernel's, where there are enough samples."""
    runs = len(mode.runs_of("sample"))
    if not runs:
        return {}
    weighed, stacks = cpu_samples(mode)
    # These stand for the way out of the kernel, not for the code that they fell on.
    samples = weighed.samples.query("not after_syscall and not after_fault")
    if samples.empty:
        return {}
    numbers: dict[Frame, int] = {}
    functions = {row: numbers.setdefault(stack[-1], len(numbers)) for row, stack in stacks.items()}
    samples = samples.assign(
        process=samples["stack"].map({row: stack[0].name for row, stack in stacks.items()}),
        function=samples["stack"].map(functions),
        block=samples["leaf_offset"] // BLOCK_BYTES,
        near_switch=_near_switches(samples),
    )
    found = {}
    for (process, kernel), own in samples.groupby(["process", "kernel"]):
        # Start-up code is large, and no barrier comes between it and a second use.
        steady = own[own["near_switch"]]
        kept = steady if len(steady) >= _LEAST_SAMPLES else own
        placed = kept[kept["leaf_offset"] > 0]
        if len(placed) >= max(_LEAST_SAMPLES, _LEAST_PLACED * len(kept)):
            found[str(process), bool(kernel)] = Footprint(
                np.asarray(placed.groupby(["function", "block"]).size(), float),
                own["weight"].sum() / runs / len(kept),
                len(placed) / len(kept),
            )
    return found


def _near_switches(samples: pd.DataFrame) -> "pd.Series[bool]":
    """Whether one of a sample's neighbours on its CPU is of another thread."""
    threads = samples.sort_values("time_ns").groupby(["run", "cpu"])["own_tid"]
    window = threads.rolling(2 * _NEIGHBOURS + 1, center=True, min_periods=1)
    return (window.max() != window.min()).droplevel(["run", "cpu"])
