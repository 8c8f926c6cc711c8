"""The logs of `fio --write_lat_log`: time in ms, latency, direction, block size, and maybe more."""

import re

import numpy as np

from kerntax.timing.cells import Ints
from kerntax.timing.header import Header, is_number
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import Reading, one_run
from kerntax.timing.table import Table

_COLUMNS = ("time", "latency", "direction", "block size")
_DIRECTIONS = ("read", "write", "trim", "sync")


def recognises(row: Header) -> bool:
    """Whether a row is one of fio's."""
    cells = row.names[: row.width]
    return (
        4 <= len(cells) <= 7
        and all(is_number(cell) or cell.lower().startswith("0x") for cell in cells)
        and cells[2] in ("0", "1", "2", "3")
    )


def read(row: Header, options: TimingOptions) -> Reading:
    """One series for each direction."""
    header = row.as_first_row(_COLUMNS)
    if kind := re.search(r"_(bw|iops)(\.\d+)?\.log$", header.text.name):
        raise header.text.error(f"this is fio's {kind[1]} log. Pass the one from --write_lat_log.")
    if options.column not in (None, "2", "latency"):
        raise header.text.error("a fio log has only one latency column. Leave out --column.")
    table = Table(header, options, range(4))
    clock_ms, latency, direction, size = map(table.whole_numbers, range(4))
    table.refuse(direction >= len(_DIRECTIONS), 2, "is not one of fio's directions")
    unit = options.unit or _unit(table, clock_ms, latency)
    times = table.to_ns(latency.astype(float), 1, unit)
    if not size.any():
        table.warn(
            "averaged",
            "each row stands for a window of I/Os, so percentiles are not those of single I/Os. "
            "Run fio without log_avg_msec to log each one.",
        )
    order = np.argsort(clock_ms, kind="stable")  # jobs that share a file follow each other
    series = tuple(
        one_run(_DIRECTIONS[code], times[order][direction[order] == code], timed=True)
        for code in np.unique(direction)
    )
    return Reading("fio", series, tuple(table.notices))


def _unit(table: Table, clock_ms: Ints, latency: Ints) -> str:
    """fio 3 writes ns and fio 2 wrote us, and neither says which."""
    width = len(table.header.names)
    # Only fio 3 logs a priority. A fifth column alone could also be fio 2's offset.
    if width > 5 or (width == 5 and all(map(_is_priority, table.labels(4)[1]))):
        return "ns"
    if (latency > (clock_ms + 1000) * 2000).any():
        return "ns"  # in us, an I/O would have taken much longer than the job had run
    if np.median(latency) < 1000 or (np.diff(clock_ms) < 0).any():
        # No device answers within 1 us, and it was old versions that put all jobs in one file.
        raise table.header.text.error(
            "this log may be from fio 2, which wrote us where fio 3 writes ns. Pass --unit us or "
            "--unit ns."
        )
    table.warn("unit-assumed", "read as ns, as fio 3 writes. For fio 2, pass --unit us.")
    return "ns"


def _is_priority(cell: str) -> bool:
    return cell in ("0", "1") or cell.lower().startswith("0x")
