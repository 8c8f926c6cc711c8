"""The file that ApacheBench writes with `-g`: whole milliseconds, sorted by latency."""

import numpy as np

from kerntax.timing.header import Header
from kerntax.timing.options import UNIT_NS, TimingOptions
from kerntax.timing.reading import TimingFile, one_run, time_column
from kerntax.timing.table import Table

_COARSE_BELOW_NS = 10e6


def recognises(header: Header) -> bool:
    """Whether this is ab's header."""
    return header.has("seconds", "ctime", "dtime", "ttime")


def read(header: Header, options: TimingOptions) -> TimingFile:
    """One run of requests, in the order they started."""
    column, seconds = time_column(header, options, "ttime"), header.position("seconds")
    table = Table(header, options, [column, seconds])
    if any(notice.code == "incomplete" for notice in header.text.notices):
        header.text.warn("incomplete", "ab writes the slowest requests last, so those are missing.")
    if table.sections.any():
        raise header.text.error(
            "the output of several ab runs is joined here. Pass each file, with the same label.",
            int(table.lines[table.sections.argmax()]),
        )
    times = table.to_ns(table.whole_numbers(column), column, UNIT_NS[table.unit(column, "ms")])
    if np.median(times) < _COARSE_BELOW_NS:
        header.text.warn(
            "coarse-times",
            "ab rounds to whole milliseconds and most of these requests took under 10, so small "
            "changes are lost or exaggerated.",
        )
    # Start times are whole seconds. Shuffling within one keeps --skip-ticks from dropping just
    # its fastest requests.
    shuffle = np.random.default_rng(0).random(len(times))
    order = np.lexsort((shuffle, table.numbers(seconds)))
    series = one_run("", times[order], timed=False)
    return TimingFile("ab", (series,), subject="requests")
