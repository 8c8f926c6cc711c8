"""The parts of a line, where the workload or the calibration has also run without it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from kerntax.explain.bill.results import BOTH_WAYS, Part
from kerntax.explain.causes.confounders import boot_differences, other_differences
from kerntax.explain.causes.whole_price import WholePrice
from kerntax.explain.estimate.change import cost_of_change
from kerntax.explain.guards import check_pair
from kerntax.explain.ledger.cpu_time import bare_cpu_times
from kerntax.explain.pair import Comparer
from kerntax.explain.prices.costs import Cost
from kerntax.explain.prices.events import EventPrice
from kerntax.machine.mitigations.changes import find_changes
from kerntax.model.errors import InputError
from kerntax.model.mitigations.table import MITIGATIONS, REQUESTS
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode

Parts = tuple[Part, ...]


@dataclass(frozen=True)
class Measurement:
    """A line's parts, which also hold the cost of the mitigations that it `covers`.

    It has no parts if an `obstacle` spoils it.
    """

    mitigation: str
    parts: Parts
    covers: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    obstacle: str = ""


def run_both_ways(
    mode: RecordedMode, comparer: Comparer, known: Mapping[str, Parts]
) -> Iterator[Measurement]:
    """From each pair of the workload's modes that sets one mitigation apart, the nearest first.

    `known` has the parts that one boot gives.
    """
    modes = [
        one
        for one in comparer.study.recorded
        if (one.workload, one.command_label) == (mode.workload, mode.command_label)
    ]
    pairs = sorted(permutations(modes, 2), key=lambda pair: -len(_in_force(pair[0])))
    found = set()
    for upper, lower in pairs:
        name, beside = _set_apart(upper, lower, known)
        if name is None or name in found or not (upper is mode or _is_step_down(mode, upper)):
            continue
        comparison = comparer.explain(comparer.measure(lower, upper))
        price = comparison.price
        if isinstance(price, str):
            reason = price.removesuffix(".")
            yield Measurement(name, (), obstacle=f"{lower.name} cannot measure it: {reason}")
        if not isinstance(price, WholePrice) or not price.whole.interval:
            continue
        # Runs of a fixed length do less in a slower mode, so another step's are not this mode's.
        if upper is not mode and comparison.effect.unit == "op":
            continue
        # The comparison may be of a run's ticks alone, or of another number of operations.
        cpu_ns = float(bare_cpu_times(upper)["cpu_ns"].mean())
        scale = cpu_ns / max(price.whole.baseline + price.whole.change, 1)
        low, high = (scale * end for end in price.whole.interval)
        cost = _less(Cost(scale * price.whole.change, (low, high)), beside, known)
        changes = comparison.attribution.groups
        weights = {g.name: max(g.delta_ns, 0) for g in changes if g.by == "process"}
        note = f"{upper.name} against {lower.name}" + _in_exchange(upper, lower)
        found.add(name)
        yield Measurement(
            name,
            (_measured(known[name][0], BOTH_WAYS, cost, note, weights),),
            tuple(other for other in beside if not _is_replica(known[other])),
            (*comparison.notices, *comparison.effect.notices),
        )


def calibrated_both_ways(
    mode: RecordedMode,
    calibrations: Sequence[RecordedMode],
    prices: Mapping[str, EventPrice],
    known: Mapping[str, Parts],
) -> Iterator[Measurement]:
    """For what runs on counted events and has no replica, from the loops of a mode without it."""
    if any(price.is_on_guests for price in prices.values()):  # no loop runs a guest
        return
    for other in calibrations:
        name, beside = _set_apart(mode, other, known)
        if name is None or name not in prices or prices[name].basis == "replica":
            continue
        if not all(_is_replica(known[one]) for one in beside):
            continue
        try:
            change = cost_of_change(mode, other, calibrations=calibrations)
        except InputError:  # a calibration that is not whole, or of another kind of core
            continue
        if name not in change.changes.mitigations:  # the workload asks for it in any mode
            continue
        source = f"the calibration of {other.name}"
        if others := boot_differences((mode, other), change.changes, change.notices):
            obstacle = f"{source} is not used, since it also differs in {', '.join(others)}"
            yield Measurement(name, (), obstacle=obstacle)
            continue
        like, note = known[name][0], source + _in_exchange(mode, other)
        parts = [_measured(like, like.name, _less(_saved(change.direct), beside, known), note)]
        for rest, cost in ("refill", change.refill), ("slower code", change.code):
            if any(cost.range_ns):
                parts.append(_measured(like, rest, _saved(cost)))
        notices = tuple(one for one in change.notices if one.code != "command-differs")
        yield Measurement(name, tuple(parts), notices=notices)


def _in_force(mode: RecordedMode) -> frozenset[str]:
    return frozenset(mode.conditions().in_force)


def _is_step_down(mode: RecordedMode, lower: RecordedMode) -> bool:
    """Whether `lower` is the same work on the same system, with fewer mitigations."""
    if not _in_force(lower) < _in_force(mode):
        return False
    return not other_differences((mode, lower), *check_pair(mode.conditions(), lower.conditions()))


def _is_replica(parts: Parts) -> bool:
    return all(part.basis == "replica" for part in parts)


def _set_apart(
    upper: RecordedMode, lower: RecordedMode, known: Mapping[str, Parts]
) -> tuple[str | None, list[str]]:
    """The one mitigation that `lower` shows the price of, and the others that go with it.

    Those must have a replica, by which they can be taken out, or be asked for by the same prctl.
    """
    before, after = _in_force(upper), _in_force(lower)
    gone = [name for name in MITIGATIONS if name in before - after]
    if not gone or not known.keys() >= {*gone}:
        return None, []
    name, *rivals = [one for one in gone if not _is_replica(known[one])] or gone
    brought = {other for switch in MITIGATIONS[name].switches for other in switch.brings}
    changed = find_changes(upper.conditions(), lower.conditions()).mitigations
    if any(REQUESTS.get(one) != name for one in rivals) or changed - {*gone} - brought:
        return None, []
    return name, [one for one in gone if one != name]


def _in_exchange(upper: RecordedMode, lower: RecordedMode) -> str:
    brought = sorted(_in_force(lower) - _in_force(upper))
    return f", which has {' and '.join(brought)} in its place" if brought else ""


def _saved(change: Cost) -> Cost:
    return Cost(-change.best_ns, (-change.range_ns[1], -change.range_ns[0]))


def _less(cost: Cost, others: Sequence[str], known: Mapping[str, Parts]) -> Cost:
    """Without what the replicas among `others` cost."""
    best_ns, (low_ns, high_ns) = cost.best_ns, cost.range_ns
    for part in (part for name in others if _is_replica(known[name]) for part in known[name]):
        least_ns, most_ns = part.cost_ns_ci or (0, 0)
        best_ns, low_ns, high_ns = (
            best_ns - (part.cost_ns or 0),
            low_ns - most_ns,
            high_ns - least_ns,
        )
    return Cost(best_ns, (low_ns, high_ns))


def _measured(
    like: Part, name: str, cost: Cost, note: str = "", weights: Mapping[str, float] | None = None
) -> Part:
    """A part that is paid where `like` is."""
    return replace(
        like,
        name=name,
        basis="measured",
        each_ns=cost.best_ns / like.count if like.count else None,
        cost_ns=cost.best_ns,
        cost_ns_ci=cost.range_ns,
        note=note,
        weights=weights or like.weights,
    )
