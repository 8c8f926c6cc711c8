"""How much slower code runs throughout, under thunks and CPU modes such as SSBD."""

from collections.abc import Iterator

import numpy as np

from kerntax.explain.estimate.terms import Move, Term, term_of
from kerntax.explain.prices.costs import NOTHING, Bracket
from kerntax.model.states import USER_CODE
from kerntax.statistics.intervals import Floats


def code_terms(move: Move) -> Iterator[tuple[Term, Bracket]]:
    """Nothing counts loads or branches, so most of these are bounds."""
    # If the split is not known, either side may have had all of the time.
    kernel_ns = user_ns = move.own_ns()
    if move.demand.kernel_ns is not None:
        kernel_ns = np.minimum(move.demand.kernel_ns, kernel_ns)
        user_ns = user_ns - kernel_ns
    if kernel := move.acting_on_kernel_code():
        yield _kernel_code(move, kernel, kernel_ns)
    user, likely = move.acting(USER_CODE), _slowed(move, "library") if move.everyday else None
    if "ssbd" in user:
        stalls = _up_to(_slowed(move, "store_load"), likely)
        yield term_of("user_code", "bound", ("ssbd",), None, stalls * user_ns)
    if "stibp" in user and "stibp" not in unbounded(move):
        # Half way to this loop would rank all that computes above the rest.
        misses = _up_to(_slowed(move, "indirect_call"), 0 if likely is None else likely)
        yield term_of("indirect_branches", "bound", ("stibp",), None, misses * user_ns)


def unbounded(move: Move) -> list[str]:
    """The differing mitigations that act on user code, and that no loop has met."""
    met = {"ssbd"}
    if all((one("indirect_call") > 0).all() for one in (move.before, move.after)):
        met.add("stibp")
    return [name for name in move.acting(USER_CODE) if name not in met]


def _kernel_code(move: Move, acting: tuple[str, ...], kernel_ns: Floats) -> tuple[Term, Bracket]:
    gone = {change.name for change in move.changes.changes if not change.other}
    sampled = [move.thunks[name] for name in acting if name in gone and name in move.thunks]
    saved = (sum(sampled, NOTHING) + _in_direct_terms(move)).within(0) * -1
    if len(sampled) == len(acting):
        return term_of("kernel_code", "sampled", acting, None, saved)
    loops = ["pipe", "thread_ping_pong", "fault", *(["calls"] if move.everyday else [])]
    ratios = [_slowed_in_kernel(move, loop) for loop in loops]
    likely = ratios[-1] if move.everyday else None
    ratios += [_slowed(move, "store_load")] if "ssbd" in acting else []
    bound = _up_to(max(ratios, key=lambda ratio: abs(ratio[0])), likely) * kernel_ns
    if sampled and gone >= set(acting):  # the others can only add to what the thunks save
        least, best = np.minimum(bound.least, saved.least), np.minimum(bound.best, saved.best)
        bound = Bracket(least, best, saved.most)
    return term_of("kernel_code", "bound", acting, None, bound)


def _in_direct_terms(move: Move) -> Bracket:
    """What the bodies of `getppid` and a fault save, which is negative. It may all be thunks."""
    events = move.demand.events
    bodies = (
        count * (move.after.in_kernel_ns(loop) - move.before.in_kernel_ns(loop))
        for loop, count in (("syscall", events["syscalls"]), ("fault", events["faults"]))
    )
    return Bracket.between(0, np.minimum(sum(bodies), 0))


def _slowed(move: Move, loop: str) -> Floats:
    return move.after(loop) / move.before(loop) - 1


def _slowed_in_kernel(move: Move, loop: str) -> Floats:
    before, after = move.before.in_kernel_ns(loop), move.after.in_kernel_ns(loop)
    return np.where((before > 1) & (after > 1), after / before - 1, 0)


def _up_to(worst: Floats, likely: Floats | float | None) -> Bracket:
    """From nothing to the worst loop's change. That of everyday code is the most likely."""
    ends = Bracket.between(0, worst)
    if likely is None:
        return ends
    return Bracket(ends.least, np.clip(likely, ends.least, ends.most), ends.most)
