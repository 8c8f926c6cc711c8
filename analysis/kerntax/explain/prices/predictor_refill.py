"""What a workload loses when each switch of address space empties the branch predictors.

Every block of code is slow on its first pass after the barrier, and as fast as ever from then on.
So the loss goes with how much different code a process runs in one turn on the CPU.
"""

from dataclasses import dataclass

import numpy as np

from kerntax.explain.prices.costs import NOTHING, Bracket, doubted
from kerntax.explain.prices.demand import Demand
from kerntax.explain.prices.loops import LIBRARY_BLOCKS, LoopTimes
from kerntax.model.states import Kind
from kerntax.statistics.intervals import Floats

# Branch target buffers hold 4,000 to 16,000 branches, and a block has about three that are taken.
_BLOCKS_HELD = 2700
# One program's branches cost more to learn than another's, and its way to switch is no ping-pong's.
# These factors are the scatter of 13 workloads around the model, on a Zen 3.
_USER_DOUBT, _KERNEL_DOUBT, _SWITCH_DOUBT = 1.5, 1.3, 1.4
_EXEC = Kind.SYSCALL.state("execve")
_SWITCHES_PER_EXEC = 4  # to the child, to its new address space, and twice to the parent


@dataclass(frozen=True, eq=False)
class PredictorRefill:
    """The `loops` of the workload's mode, and what a barrier adds to the two of everyday code."""

    loops: LoopTimes
    calls_ns: Floats
    library_ns: Floats

    def beyond_ping_pong(self, demand: Demand) -> Bracket:
        """The refill per run, less that of the few calls with which a pipe ping-pong switches."""
        user = kernel = NOTHING
        for process in demand.processes.values() or [demand]:
            if turns := process.events["mm_switches"]:
                user += self._user(process, turns) * turns
                kernel += self._kernel(process, turns) * turns
        refill = user * doubted(_USER_DOUBT, 0) + kernel * doubted(_KERNEL_DOUBT, 1)
        # Starting a program runs more code than predictors hold, so they may be cold regardless.
        starts = demand.kernel_work.get(_EXEC, (0.0, 0.0))[0]
        fresh = min(_SWITCHES_PER_EXEC * starts / (demand.events["mm_switches"] or 1), 1)
        return Bracket(refill.least * (1 - fresh), refill.best * (1 - fresh / 2), refill.most)

    def _of_blocks(self, blocks: Floats | float) -> Floats:
        """A predictor has lost some branches to each other before any barrier."""

        def held(count: Floats | float) -> Floats:
            return np.asarray(-np.expm1(-count / _BLOCKS_HELD))

        return np.asarray(self.library_ns * held(blocks) / held(LIBRARY_BLOCKS))

    @property
    def _pass_ns(self) -> Floats:
        return np.asarray((self.loops("library") + self._cold("library")) / LIBRARY_BLOCKS)

    def _cold(self, loop: str) -> Floats:
        return self.loops(f"{loop}_refill").clip(min=0)

    def _user(self, process: Demand, turns: float) -> Bracket:
        if process.user_code:
            blocks = process.user_code.blocks_per_turn(turns, self._pass_ns)
            return Bracket.exactly(self._of_blocks(blocks))
        user_ns = process.cpu_ns if process.user_ns is None else process.user_ns
        return Bracket.between(0, self._of_blocks(user_ns / turns / self._pass_ns))

    def _kernel(self, process: Demand, turns: float) -> Bracket:
        """Time overstates it where a call copies much, and samples where some code is rare."""
        share, doubt = self._kernel_share, doubted(_SWITCH_DOUBT, 2)
        switch_ns = self.loops.switch_in_kernel_ns("process_ping_pong")
        by_time = share * (_first_pass_ns(process, turns) - switch_ns * doubt)
        by_time = np.minimum(by_time, self._of_blocks(np.inf))
        if not process.kernel_code:
            return Bracket.between(0, by_time)
        # The time of a block of kernel code, if it takes as long to learn as one of the library.
        pass_ns = np.maximum(self.library_ns / LIBRARY_BLOCKS / share.clip(min=1e-3), self._pass_ns)
        by_samples = self._of_blocks(process.kernel_code.blocks_per_turn(turns, pass_ns))
        # Samples see all of a ping-pong's calls, but of its scheduling only what is not masked.
        seen_ns = (switch_ns + self.loops.in_kernel_ns("pipe")) / 2
        return Bracket.exactly(np.minimum(by_time, by_samples - share * seen_ns * doubt))

    @property
    def _kernel_share(self) -> Floats:
        """What a barrier adds to kernel code on its first pass, as a share of its time."""
        return np.asarray(self.calls_ns / (self.loops.in_kernel_ns("calls") + self._cold("calls")))


def _first_pass_ns(process: Demand, turns: float) -> float:
    """The kernel's time in one turn, with only the first of each kind of call, fault or softirq."""
    if process.kernel_ns is None:
        return process.cpu_ns / turns
    work = process.kernel_work.values()
    return sum(time_ns / max(count, turns) for count, time_ns in work) + process.switch_ns / turns
