"""Which of the functions that changed lead each cause."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kerntax.explain.causes.results import Attribution, Cause
from kerntax.explain.functions.columns import Columns
from kerntax.explain.functions.results import FunctionPart
from kerntax.explain.functions.sampled import NOWHERE
from kerntax.explain.functions.table import FunctionTable
from kerntax.model.states import State
from kerntax.stacks.stack_states import sampled_as, state_of

_MOST_FUNCTIONS = 3
_LEAST_PART = 0.05


def with_leading_functions(found: Attribution, table: FunctionTable | None) -> Attribution:
    """Stacks cannot tell some states apart, such as kinds of fault. The largest cause has those."""
    if table is None or not table.listed or not found.causes:
        return found
    by_size = sorted(found.causes, key=lambda cause: abs(cause.delta_ns))
    causes = {sampled_as(State(cause.kind, cause.name)): cause for cause in by_size}
    parts: dict[State, list[FunctionPart]] = {}
    for state, part in _parts(table):
        parts.setdefault(state, []).append(part)
    led = {
        causes[state]: _leading(causes[state], own)
        for state, own in parts.items()
        if state in causes
    }
    return replace(found, causes=tuple(replace(c, functions=led.get(c, ())) for c in found.causes))


def _leading(cause: Cause, parts: list[FunctionPart]) -> tuple[FunctionPart, ...]:
    least = _LEAST_PART * cause.delta_ns**2
    alike = [part for part in parts if part.delta_ns * cause.delta_ns > least]
    return tuple(sorted(alike, key=lambda part: -abs(part.delta_ns))[:_MOST_FUNCTIONS])


def _parts(table: FunctionTable) -> Iterator[tuple[State, FunctionPart]]:
    """Each listed function's sure change within each state."""
    places = [_places(side, list(table.listed)) for side in table.sides]
    pairs = list(dict.fromkeys(pair for own in places for pair in own.values()))
    numbers = {pair: number for number, pair in enumerate(pairs)}
    sums = (
        side.summed(
            np.fromiter(own, np.int64),
            np.fromiter(map(numbers.get, own.values()), np.int64),
            len(pairs),
        )
        for side, own in zip(table.sides, places, strict=True)
    )
    changes = table.yardstick.between(*sums)
    # The functions were chosen for their changes, so these intervals are widened as theirs are.
    chances = np.array([table.listed[function] for _, function in pairs])
    for number in np.flatnonzero(np.abs(changes.change) > changes.margins(chances)).tolist():
        state, function = pairs[number]
        figures = float(changes.change[number]), changes.interval(number, chances[number])
        yield state, FunctionPart(*table.catalogue.functions[function], *figures)


def _places(side: Columns, listed: list[int]) -> dict[int, tuple[State, int]]:
    """The state and the running function of each path that ends in a listed one."""
    kernel, paths = side.owners["kernel"], side.sampled.paths
    user = np.where(
        np.isin(side.owners["python"], listed), side.owners["python"], side.owners["user"]
    )
    running = np.where(kernel == NOWHERE, user, kernel)
    return {
        path: (state_of(paths.stacks[path], paths.syscalls[path]), int(running[path]))
        for path in np.flatnonzero(np.isin(running, listed)).tolist()
    }
