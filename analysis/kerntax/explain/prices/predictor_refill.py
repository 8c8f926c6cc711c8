"""What a workload loses when each switch of address space empties the branch predictors.

Every block of code is slow on its first pass after the barrier, and as fast as ever from then on.
So the loss goes with how much different code a process runs in one turn on the CPU, and with how
much of that the predictors would have kept until its next turn without any barrier.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kerntax.explain.prices.costs import NOTHING, Bracket, doubted
from kerntax.explain.prices.demand import Demand
from kerntax.explain.prices.loops import LIBRARY_BLOCKS, LoopTimes
from kerntax.model.states import Kind
from kerntax.statistics.intervals import Floats

# Branch target buffers hold 4,000 to 16,000 branches, and a block has about three that are taken.
_BLOCKS_HELD, _HELD_DOUBT = 2700, 1.4
_MOST_KEPT = _BLOCKS_HELD / 2  # where `_kept` times the number of blocks peaks
# One program's branches cost more to learn than another's, and its way to switch is no ping-pong's.
# The first factor is the scatter around the model of tests/bench/estimate.py's workloads, on a
# Zen 3. A workload's user and kernel code err in the same direction, so their errors do not cancel.
_CODE_DOUBT, _SWITCH_DOUBT = 2.3, 1.4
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
        processes = list(demand.processes.values()) or [demand]
        kept = self._kept(processes[0].company or processes)
        for process in processes:
            if turns := process.events["mm_switches"]:
                user += self._user(process, turns, kept) * turns
                kernel += self._kernel(process, turns, kept) * turns
        refill = (user + kernel) * doubted(_CODE_DOUBT, 0)
        # Starting a program runs more code than predictors hold, so they may be cold regardless.
        starts = demand.kernel_work.get(_EXEC, (0.0, 0.0))[0]
        fresh = min(_SWITCHES_PER_EXEC * starts / (demand.events["mm_switches"] or 1), 1)
        refill = Bracket(refill.least * (1 - fresh), refill.best * (1 - fresh / 2), refill.most)
        return refill.within(0).or_nothing() if demand.streams else refill

    def _kept(self, company: Sequence[Demand]) -> Floats:
        """The share of its branches that a process finds again, when all of these take turns."""
        switching = [(one, one.events["mm_switches"]) for one in company]
        most_turns = max(turns for _, turns in switching)
        user = kernel = np.zeros_like(self.library_ns)
        for process, turns in switching:
            if turns and process.user_code:
                blocks = process.user_code.blocks_per_turn(turns, self._pass_ns)
                user = user + blocks * turns / most_turns
            if turns and process.kernel_code:  # the kernel's code is much the same for all
                blocks = process.kernel_code.blocks_per_turn(turns, self._kernel_pass_ns)
                kernel = np.maximum(kernel, blocks * turns / most_turns)
        crowding = (user + kernel) / (_BLOCKS_HELD * doubted(_HELD_DOUBT, 5))
        return np.asarray(1 / (1 + crowding**2))

    def _of_blocks(self, blocks: Floats | float) -> Floats:
        return np.asarray(self.library_ns * blocks / LIBRARY_BLOCKS)

    @property
    def _kernel_pass_ns(self) -> Floats:
        """The time of a block of kernel code, if it costs as much to learn as a library's."""
        pass_ns = self._of_blocks(1) / self._kernel_share.clip(min=1e-3)
        return np.asarray(np.maximum(pass_ns, self._pass_ns))

    @property
    def _pass_ns(self) -> Floats:
        return np.asarray((self.loops("library") + self._cold("library")) / LIBRARY_BLOCKS)

    def _cold(self, loop: str) -> Floats:
        return self.loops(f"{loop}_refill").clip(min=0)

    def _user(self, process: Demand, turns: float, kept: Floats) -> Bracket:
        if process.user_code:
            blocks = process.user_code.blocks_per_turn(turns, self._pass_ns)
            return Bracket.exactly(kept * self._of_blocks(blocks))
        user_ns = process.cpu_ns if process.user_ns is None else process.user_ns
        blocks = np.minimum(user_ns / turns / self._pass_ns, _MOST_KEPT)
        return Bracket.between(0, self._of_blocks(blocks))

    def _kernel(self, process: Demand, turns: float, kept: Floats) -> Bracket:
        """Time overstates it where a call copies much, and samples where some code is rare."""
        share, doubt = self._kernel_share, doubted(_SWITCH_DOUBT, 2)
        switch_ns = self.loops.switch_in_kernel_ns("process_ping_pong")
        by_time = share * (kept * _first_pass_ns(process, turns) - switch_ns * doubt)
        if not process.kernel_code:
            return Bracket.between(0, np.minimum(by_time, self._of_blocks(_MOST_KEPT)))
        blocks = process.kernel_code.blocks_per_turn(turns, self._kernel_pass_ns)
        # Samples see all of a ping-pong's calls, but of its scheduling only what is not masked.
        seen_ns = (switch_ns + self.loops.in_kernel_ns("pipe")) / 2
        by_samples = kept * self._of_blocks(blocks) - share * seen_ns * doubt
        return Bracket.exactly(np.minimum(by_time, by_samples))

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
