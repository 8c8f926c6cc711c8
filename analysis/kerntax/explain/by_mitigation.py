"""The price of each mitigation that differs in a comparison.

Two modes give only the price of all their differences together. The study's other modes can part
it: either each has some of the differences, or they lead from one mode to the other in steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from kerntax.explain.causes.results import COMBINATION, MitigationPrice
from kerntax.explain.causes.whole_price import WholePrice
from kerntax.explain.pair import Comparer, Comparison
from kerntax.model.mitigations.table import MITIGATIONS
from kerntax.recording import RecordedMode
from kerntax.statistics.deltas import Delta
from kerntax.statistics.verdicts import stand_out

_DRIFT = "the modes were recorded apart, and the machine's drift could explain the change."


@dataclass(frozen=True, eq=False)
class _Line:
    """A price before it is written out, and the comparison that measured it."""

    source: Comparison
    whole: Delta
    direct: Delta | None
    negligible: tuple[str, ...] = ()
    is_combination: bool = False


def with_prices(
    comparison: Comparison,
    comparer: Comparer,
    siblings: Sequence[Comparison] = (),
    rungs: Sequence[RecordedMode] = (),
) -> Comparison:
    """With `by_mitigation`, or with the reason why it is withheld.

    `siblings` are the study's comparisons, and `rungs` are its ladder's.
    """
    price = comparison.price
    if price is None or not _differing(comparison):
        return comparison
    if isinstance(price, str):
        return replace(comparison, by_mitigation_withheld=price)
    between = [one for one in siblings if _is_between(one, comparison)]
    ways = (
        _side_by_side(comparison, price, between),
        _in_steps(comparison, price, comparer, _route(comparison, between)),
        _in_steps(comparison, price, comparer, _along(comparison, rungs)),
        _lines([comparison], comparison, price),
    )
    lines = max(ways, key=lambda way: sum(not line.is_combination for line in way))
    if price.apart and not price.whole.sure and not any(line.whole.sure for line in lines):
        remedy = "them with one command" if price.same_boots else "more boots of each (--boots N)"
        return replace(comparison, by_mitigation_withheld=f"{_DRIFT} Record {remedy}.")
    clear = stand_out([line.whole.p_value for line in lines])
    found = (_written(*judged, price.whole.baseline) for judged in zip(lines, clear, strict=True))
    return replace(comparison, by_mitigation=tuple(found))


def _differing(comparison: Comparison) -> frozenset[str]:
    return comparison.changes.mitigations if comparison.changes else frozenset()


def _is_between(middle: Comparison, end: Comparison) -> bool:
    """Whether `middle` has some of the changes of `end`, in the same form, and nothing else."""
    starts = {(one.effect.workload, one.effect.baseline) for one in (middle, end)}
    if len(starts) > 1 or not middle.changes or not end.changes:
        return False
    same_form = set(middle.changes.changes) <= set(end.changes.changes)
    fewer = frozenset() < _differing(middle) < _differing(end)
    return same_form and fewer and _is_priced_like(middle, end)


def _is_priced_like(part: Comparison, whole: Comparison) -> bool:
    measures = {(one.effect.unit, one.attribution.stretch) for one in (part, whole)}
    if not isinstance(part.price, WholePrice) or not isinstance(whole.price, WholePrice):
        return False
    # Runs are cut to the ticks that both modes have, and other ticks may be other work.
    same_ticks = whole.effect.unit != "run" or part.price.amount == whole.price.amount
    return same_ticks and len(measures) == 1


def _lines(parts: Sequence[Comparison], whole: Comparison, price: WholePrice) -> list[_Line]:
    """One for each of the `parts`, for as much work as `price` is. None unless all have a price."""
    lines = []
    for part in parts:
        own = part.price
        if not isinstance(own, WholePrice) or not _is_priced_like(part, whole):
            return []
        scale = price.amount / own.amount
        direct = own.direct and own.direct.scaled(scale)
        lines.append(_Line(part, own.whole.scaled(scale), direct, own.negligible))
    return lines


def _side_by_side(
    comparison: Comparison, price: WholePrice, between: Sequence[Comparison]
) -> list[_Line]:
    """Each part by itself, and what is left for their combination."""
    parts, left = [], _differing(comparison)
    for one in sorted(between, key=lambda one: (len(_differing(one)), _named(one))):
        if _differing(one) <= left:
            parts.append(one)
            left -= _differing(one)
    if left:
        return []
    lines = _lines(parts, comparison, price)
    beyond = price.whole.plus(*(line.whole.scaled(-1) for line in lines))
    # The combination runs no code of its own.
    direct = price.direct and price.direct.scaled(0)
    return [*lines, _Line(comparison, beyond, direct, is_combination=True)]


def _route(comparison: Comparison, between: Sequence[Comparison]) -> list[str]:
    """The longest row of modes in which each has the changes of the one before, and more."""
    routes: list[list[Comparison]] = []
    for one in sorted([*between, comparison], key=lambda one: len(_differing(one))):
        earlier = (route for route in routes if _differing(route[-1]) < _differing(one))
        routes.append([*max(earlier, key=len, default=[]), one])
    return [comparison.effect.baseline, *(one.effect.mode for one in routes[-1])]


def _along(comparison: Comparison, rungs: Sequence[RecordedMode]) -> list[str]:
    """The rungs from the baseline to the mode. They may have stand-ins that both ends lack."""
    names, effect = [rung.name for rung in rungs], comparison.effect
    if effect.baseline not in names or effect.mode not in names or len(_differing(comparison)) < 2:
        return []
    if names.index(effect.baseline) > names.index(effect.mode):
        names.reverse()
    return names[names.index(effect.baseline) : names.index(effect.mode) + 1]


def _in_steps(
    comparison: Comparison, price: WholePrice, comparer: Comparer, route: Sequence[str]
) -> list[_Line]:
    """Each step of a `route` of modes against the one before."""
    found = (comparer.study.find(comparison.effect.workload, name) for name in route)
    modes = list(filter(None, found))
    # A rung that changes no mitigation is no step, and its noise goes to the next that does.
    stops = [after for before, after in pairwise(modes) if _in_force(before) != _in_force(after)]
    if len(stops) < 2:
        return []
    pairs = pairwise([modes[0], *stops[:-1], modes[-1]])
    steps = [comparer.explain(comparer.measure(*pair)) for pair in pairs]
    return _lines(steps, comparison, price)


def _in_force(mode: RecordedMode) -> dict[str, tuple[str, ...]]:
    return mode.conditions().in_force


def _named(comparison: Comparison) -> tuple[str, ...]:
    return tuple(name for name in MITIGATIONS if name in _differing(comparison))


def _written(line: _Line, clear: bool, baseline_cpu_ns: float) -> MitigationPrice:
    source, whole, direct = line.source, line.whole, line.direct
    names = tuple(name for name in _named(source) if name not in line.negligible)
    changes = [c for c in source.changes.changes if c.name in names] if source.changes else []
    indirect = direct and whole.less(direct)
    return MitigationPrice(
        mitigation=COMBINATION if line.is_combination else "+".join(names),
        mitigations=names,
        turned_on=tuple(change.name for change in changes if not change.baseline),
        turned_off=tuple(change.name for change in changes if not change.other),
        negligible=line.negligible,
        from_mode=source.effect.baseline,
        to_mode=source.effect.mode,
        delta_ns=whole.change,
        delta_ns_ci=whole.interval,
        cpu_pct=100 * whole.change / baseline_cpu_ns if baseline_cpu_ns else None,
        direct_ns=direct.change if direct else None,
        direct_ns_ci=direct.interval if direct else None,
        indirect_ns=indirect.change if indirect else None,
        clear=clear,
    )
