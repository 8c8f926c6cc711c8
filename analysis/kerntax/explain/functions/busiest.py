"""The functions that take most of one mode's time."""

import numpy as np

from kerntax.explain.caching import once_per_mode
from kerntax.explain.functions.catalogue import catalogue_of
from kerntax.explain.functions.columns import columns_of
from kerntax.explain.functions.results import SPACES, FunctionTime
from kerntax.explain.functions.sampled import MOST_CUT_SHORT, NOWHERE, sampled_pass
from kerntax.recording import RecordedMode
from kerntax.statistics.sampled_times import mean_times

_MOST_FUNCTIONS = 100


@once_per_mode
def busiest_functions(mode: RecordedMode) -> tuple[FunctionTime, ...]:
    """By own time in a sample run, as the flame graph has it. Empty without samples."""
    sampled = sampled_pass(mode)
    if sampled is None or sampled.samples.empty:
        return ()
    catalogue = catalogue_of([sampled])
    scales = np.ones(len(sampled.runs))
    side = columns_of(sampled, catalogue.numbers[0], len(catalogue.functions), scales, None)
    sums = side.own(), side.own(side.owners["kernel"] != NOWHERE), side.totals()
    own, in_kernel, totals = (mean_times(one).tolist() for one in sums)
    whole = {space: sampled.cut_short(space) <= MOST_CUT_SHORT for space in SPACES}
    all_ns = float(side.runs["cpu_ns"].mean())
    busiest = sorted(range(side.count), key=lambda n: (-own[n], catalogue.functions[n]))
    return tuple(
        FunctionTime(
            *(function := catalogue.functions[n]),
            time_ns=own[n],
            share=own[n] / all_ns,
            kernel_ns=in_kernel[n] if function.space == "user" else None,
            total_ns=totals[n] if whole[function.space] else None,
        )
        for n in busiest[:_MOST_FUNCTIONS]
        if own[n]
    )
