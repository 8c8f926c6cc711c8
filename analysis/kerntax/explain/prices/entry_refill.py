"""What a workload loses when each kernel entry and exit leaves the TLB or the predictors cold."""

from dataclasses import dataclass

import numpy as np

from kerntax.explain.prices.costs import Bracket, doubted
from kerntax.explain.prices.demand import Demand
from kerntax.explain.prices.loops import ENTRIES, LoopTimes
from kerntax.explain.prices.refill_bound import bounded_refill
from kerntax.model.states import Kind
from kerntax.statistics.intervals import Floats

# A longer call comes back to pages that it has used, so refill grows as a power of its time: not at
# all for a tight loop. From `close` to `execve` the power was 0.6 to 0.7 under emulated KPTI.
_LEAST_POWER, _BEST_POWER, _MOST_POWER = 0.0, 0.65, 0.8
_DOUBT = 1.4
_HALVINGS = 30


@dataclass(frozen=True, eq=False)
class EntryRefill:
    """`loops` are of the workload's mode, and `cold` says whether that has the refill already.

    `call` is the refill in a call of the `calls` loop. `between_ns` and `refill_ns` are those of
    the working sets, as `most_refill` takes them.
    """

    loops: LoopTimes
    cold: bool
    call: Bracket
    between_ns: Floats
    refill_ns: Floats

    def of(self, demand: Demand) -> Bracket:
        """Per run, beyond what the loops of a null call and a fault have. Needs a timed ledger."""
        user_ns = np.full(self.refill_ns.shape[1], demand.user_ns)
        user = bounded_refill(self.between_ns, self.refill_ns, user_ns, demand.entries)
        work = [(state, *own) for state, own in demand.kernel_work.items() if own[0]]
        if not work:
            return user
        counts = np.array([count for _, count, _ in work])
        fault_ns = self.loops.in_kernel_ns("fault")
        each_ns = np.array(
            [ns / count - fault_ns * (state.kind == Kind.FAULT) for state, count, ns in work]
        ).clip(min=0)
        kernel = Bracket(
            counts @ self._in_calls(each_ns, self.call.least, _LEAST_POWER),
            counts @ self._in_calls(each_ns, self.call.best, _BEST_POWER),
            counts @ self._in_calls(each_ns, self.call.most, _MOST_POWER),
        )
        return user + kernel * doubted(_DOUBT, 3)

    def _in_calls(self, each_ns: Floats, call_ns: Floats, power: float) -> Floats:
        """The refill in calls of these lengths, if that in one of the loop's is `call_ns`."""
        usual_ns = np.maximum(usual_call_ns(self.loops) - self.cold * call_ns, 1)

        def refill(warm_ns: Floats) -> Floats:
            length = warm_ns / usual_ns
            return np.asarray(call_ns * np.minimum(length, length**power))

        if not self.cold:
            return refill(each_ns)
        # Find the time without refill that gives the time with it.
        low, high = np.zeros_like(each_ns), each_ns
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            too_long = middle + refill(middle) > each_ns
            low, high = np.where(too_long, low, middle), np.where(too_long, middle, high)
        return refill(low)


def usual_call_ns(loops: LoopTimes) -> Floats:
    """The kernel's time in one call of the `calls` loop."""
    return loops.in_kernel_ns("calls") / ENTRIES["calls"]
