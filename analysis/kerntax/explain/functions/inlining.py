"""Find time that a compiler moved between a caller and its callees, and count it in the caller.

A call that one side has and the other never makes is either inlined there or new work. It is
inlined if the caller's own time makes up for it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.explain.functions.columns import Columns
from kerntax.explain.functions.results import Space
from kerntax.explain.functions.sampled import NOWHERE, Owner
from kerntax.explain.ledger.rows import Ints
from kerntax.statistics.sampled_times import TimeChanges

_DEEPEST_INLINING = 4
_LEAST_SAMPLES = 8  # by chance, so many all fall on one side once in 128 times
_NOTABLE_PART = 0.25


@dataclass(frozen=True)
class Move:
    """By function number. `moved_ns` is positive where the baseline has the callees inlined."""

    caller: int
    by_side: list[list[int]]  # the callees that only the baseline has, and only the mode
    moved_ns: float
    sure: bool

    @property
    def callees(self) -> list[int]:
        return sorted({*self.by_side[0], *self.by_side[1]})


def undo_inlining(
    sides: Sequence[Columns],
    apart: TimeChanges,
    spaces: Collection[Space],
    measure: Callable[[Sequence[Columns]], TimeChanges],
) -> tuple[Sequence[Columns], list[Move]]:
    """The sides with such time in the callers. `apart` is what `measure` gave for them before.

    Only the `spaces` whose code may differ are searched, and only where a row would have misled.
    """
    listed = apart.discoveries()
    if not listed or not spaces:
        return sides, []
    hosts = [_hosts(own, other, spaces) for own, other in (sides, sides[::-1])]
    callees: dict[int, list[list[int]]] = {}
    for number, (side, own) in enumerate(zip(sides, hosts, strict=True)):
        for space, callers in own.items():
            moved = callers != NOWHERE
            calls = zip(callers[moved].tolist(), side.owners[space][moved].tolist(), strict=True)
            for caller, callee in sorted(set(calls)):
                callees.setdefault(caller, [[], []])[number].append(callee)
    callees = {one: own for one, own in callees.items() if listed.keys() & {one, *own[0], *own[1]}}
    if not callees:
        return sides, []
    moves = list(_moves(callees, apart, measure(_merged(sides, hosts, callees)), listed))
    return _merged(sides, hosts, [move.caller for move in moves]), moves


def _moves(
    callees: dict[int, list[list[int]]],
    apart: TimeChanges,
    merged: TimeChanges,
    listed: Collection[int],
) -> Iterator[Move]:
    for caller, own in callees.items():
        at = np.array([caller])
        alone, together = float(apart.change[caller]), float(merged.change[caller])
        moved = together - alone
        if {*own[0], *own[1]}.isdisjoint(listed) and abs(moved) < _NOTABLE_PART * abs(alone):
            continue
        opposed = alone * moved < 0
        sure = opposed and abs(alone) > apart.margins(at=at)[0]
        evened = abs(together) <= merged.margins(at=at)[0]
        if sure or evened or (opposed and abs(alone) > abs(moved) / 2):
            yield Move(caller, own, moved, bool(sure))


def _merged(
    sides: Sequence[Columns], hosts: Sequence[dict[Owner, Ints]], callers: Collection[int]
) -> list[Columns]:
    return [
        side.with_owners(
            side.owners
            | {s: np.where(np.isin(h, list(callers)), h, side.owners[s]) for s, h in own.items()}
        )
        for side, own in zip(sides, hosts, strict=True)
    ]


def _hosts(side: Columns, other: Columns, spaces: Collection[Space]) -> dict[Owner, Ints]:
    """For each path, the nearest caller that the other side has, if it never makes that call."""
    paths, known = side.sampled.paths, _calls(other)
    found: dict[Owner, Ints] = {}
    for space in spaces:
        places, callee = paths.owners[space], side.owners[space]
        caller = np.full(len(places), NOWHERE)
        for distance in range(_DEEPEST_INLINING, 0, -1):
            below = (places - distance).clip(min=0)
            function = side.functions[below]
            fits = (places - distance >= paths.starts) & (function != callee)
            fits &= other.present[function] & (paths.in_kernel[below] == (space == "kernel"))
            caller = np.where(fits, function, caller)
        calls = pd.Series(caller * side.count + callee)
        often = pd.Series(side.sampled.counts).groupby(calls).transform("sum") >= _LEAST_SAMPLES
        found[space] = np.where(often & ~calls.isin(known), caller, NOWHERE)
    return found


def _calls(side: Columns) -> Ints:
    """Each function with each that it calls, directly or through a few others, as one number."""
    path, functions = side.sampled.paths.path_at, side.functions
    pairs = (
        pd.unique((functions[:-n] * side.count + functions[n:])[path[:-n] == path[n:]])
        for n in range(1, _DEEPEST_INLINING + 1)
    )
    return np.concatenate(list(pairs))
