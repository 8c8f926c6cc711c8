"""The stacks that make up a row of a table of functions."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from kerntax.explain.functions.catalogue import Function, catalogue_of
from kerntax.explain.functions.sampled import NOWHERE, sampled_pass
from kerntax.recording import RecordedMode
from kerntax.stacks.profile import Stack

StacksOf = dict[tuple[Function, bool], list[Stack]]
"""By function, and by whether they are those of its total time, and not of its own."""


def function_stacks(
    modes: Sequence[RecordedMode], own: Collection[Function], totals: Collection[Function]
) -> Iterator[StacksOf]:
    """For each of one mode, or of a baseline and a mode. Functions are named as in their table."""
    sides = [side for side in map(sampled_pass, modes) if side]
    if len(sides) < len(modes):
        yield from ({} for _ in modes)
        return
    catalogue = catalogue_of(sides)
    own_numbers = [n for n, function in enumerate(catalogue.functions) if function in own]
    for side, numbers in zip(sides, catalogue.numbers, strict=True):
        paths, sampled = side.paths, side.counts > 0
        found: StacksOf = defaultdict(list)
        for places in paths.owners.values():
            owners = np.where(places == NOWHERE, NOWHERE, numbers[paths.flat[places]])
            for path in np.flatnonzero(sampled & np.isin(owners, own_numbers)).tolist():
                found[catalogue.functions[owners[path]], False].append(paths.stacks[path])
        for number, function in enumerate(catalogue.functions):
            if function in totals:
                inside = sampled & paths.having((numbers == number).tolist())
                inside &= paths.owners[function.space] != NOWHERE
                found[function, True] = [paths.stacks[path] for path in np.flatnonzero(inside)]
        yield dict(found)
