"""Turn the change in each state of the ledger into a cause: more events, or costlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kerntax.explain.causes.results import Basis, Cause
from kerntax.explain.causes.suspects import Suspects
from kerntax.explain.ledger.corrections import StateTotals
from kerntax.explain.ledger.rows import in_state
from kerntax.explain.matched_modes import MatchedModes
from kerntax.model import states
from kerntax.model.states import SCHEDULER, WAIT_KINDS, Kind, State, Trait, kinds
from kerntax.recording import RecordedMode
from kerntax.recording.seccomp import SECCOMP
from kerntax.statistics.deltas import Delta, RunFigures
from kerntax.statistics.verdicts import stand_out


@dataclass(frozen=True, eq=False)
class StateChange:
    """The change in one state's time, in its number of events, and in the server's time."""

    state: State
    time: Delta
    count: Delta
    server_time: Delta

    @property
    def before(self) -> float:
        return self.count.baseline

    @property
    def after(self) -> float:
        return max(self.count.baseline + self.count.change, 0)

    @property
    def costlier(self) -> Delta:
        """The part of the time's change that is not due to the number of events."""
        time, before, after = self.time, self.before, self.after
        if not before or not after:
            return replace(time, change=0.0) if before or after else time
        # The events that only one side has are priced as on that side, which has seen more of them.
        busier_ns = time.baseline + (time.change if after > before else 0)
        return time.less(self.count, max(busier_ns, 0) / max(before, after))


def ledger_figures(
    both: MatchedModes, mode: RecordedMode, totals: StateTotals, listed: Sequence[State]
) -> RunFigures:
    """Three blocks of columns: the `listed` states' times, their counts, and the server's times."""
    place = {state: number for number, state in enumerate(listed)}
    own = zip(totals.states["kind"], totals.states["name"], strict=True)
    merge = np.eye(len(listed))[[place[State(*state)] for state in own]]
    serving = (totals.states["role"] == "server").to_numpy()[:, None]
    # The scheduler's time has no count of its own: its events are the switches.
    counting = merge.copy()
    counting[in_state(totals.states, *states.SWITCHES)] += [one == SCHEDULER for one in listed]
    times = np.hstack([merge, 0 * merge, merge * serving])
    values = totals.time_ns @ times + totals.count @ np.hstack([0 * merge, counting, 0 * merge])
    counts = totals.count @ np.hstack([counting, counting, counting * serving])
    events = np.einsum("rsp,sq->rqp", totals.events, times, optimize=True)
    return both.traced_figures(mode, values, counts, events, totals.prices)


def causes_among(
    changes: Sequence[StateChange], both: MatchedModes, suspects: Suspects
) -> list[Cause]:
    """Among dozens of states a few pass their margin by chance, so all are judged together."""
    changes = [one for one in changes if one.time.baseline or one.time.change]
    same_command = both.baseline.conditions().command == both.other.conditions().command
    # Without a count, another command's extra work cannot be told from slower work.
    costs = [one.costlier if one.before or one.after or same_command else None for one in changes]
    clear = stand_out([one.time.p_value for one in changes])
    costlier = stand_out(
        [
            cost.p_value if cost and one.state.kind not in WAIT_KINDS else None
            for one, cost in zip(changes, costs, strict=True)
        ]
    )
    causes = []
    for one, cost, is_clear, is_costlier in zip(changes, costs, clear, costlier, strict=True):
        counted = one.state.kind not in kinds(Trait.UNCOUNTED)
        fewest = min(one.before, one.after)
        cause = Cause(
            *one.state,
            mitigations=suspects.of(one.state, cost.change) if cost and is_costlier else (),
            basis=_basis(one.state, both.other.observes("mm_switch_time")),
            baseline_count=one.before if counted else None,
            count=one.after if counted else None,
            delta_ns=one.time.change,
            delta_ns_ci=one.time.interval,
            more_events_ns=one.time.change - cost.change if cost else None,
            costlier_events_ns=cost.change if cost else None,
            each_ns=cost.change / fewest if cost and fewest else None,
            server_delta_ns=one.server_time.change if both.other.first.manifest.server else None,
            likely=suspects.likely(one.state, cost.change) if cost and is_costlier else (),
            clear=is_clear,
        )
        causes.append(cause)
    return causes


def _basis(state: State, times_mm_switches: bool) -> Basis:
    if state.kind == Kind.USER:
        return "residual"
    if state == SECCOMP:
        return "estimated"
    priced = state.kind == Kind.ENTRY or state in (states.THREAD_SWITCH, states.SHOOTDOWN_SENT)
    priced |= state == states.MM_SWITCH and not times_mm_switches
    return "calibrated" if priced else "measured"
