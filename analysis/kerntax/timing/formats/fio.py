"""The logs of `fio --write_lat_log`: time in ms, latency, direction, block size, and maybe more."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from kerntax.timing.header import SPACES, Header
from kerntax.timing.numbers import Floats, Ints, is_number
from kerntax.timing.options import UNIT_NS, TimingOptions
from kerntax.timing.reading import TimingFile, one_run
from kerntax.timing.table import Table

_COLUMNS = ("time", "latency", "direction", "block size")
_DIRECTIONS = ("read", "write", "trim", "sync")
# fio adds the job's number unless per_job_logs is off, and in client mode the server's name.
LOG_NAME = re.compile(r"(?<![^\W_])(?P<kind>bw|iops|[cs]?lat)(?P<job>\.\d+)?\.log(?![^\W_])")
_KIND_IN_NAME = re.compile(r"(?<![a-z])(bw|iops|[cs]?lat)(?:ency)?[\W\d_]*(?:\.\w+)*$")


def recognises(row: Header) -> bool:
    """Whether a row is one of fio's."""
    cells = row.names[: row.width]
    return (
        row.delimiter != SPACES
        and 4 <= len(cells) <= 7
        and all(is_number(cell) or cell.lower().startswith("0x") for cell in cells)
        and cells[2] in ("0", "1", "2", "3")
    )


def read(row: Header, options: TimingOptions) -> TimingFile:
    """One series for each direction."""
    header = row.as_first_row(_COLUMNS)
    name = PurePath(header.text.name).name
    kind = LOG_NAME.search(name) or _KIND_IN_NAME.search(name.lower())
    if kind and not kind[1].endswith("lat"):
        raise header.text.error(f"this is fio's {kind[1]} log. Pass the one from --write_lat_log.")
    if options.column not in (None, "2", "latency"):
        raise header.text.error("a fio log has only one latency column. Leave out --column.")
    table = Table(header, options, range(4))
    clock_ms, latency, direction, size = map(table.whole_numbers, range(4))
    table.refuse(direction >= len(_DIRECTIONS), 2, "is not one of fio's directions")
    if size.all() and (latency == 1).all():  # without log_avg_msec, each I/O is logged as one
        raise header.text.error("this is fio's iops log. Pass the one from --write_lat_log.")
    if not kind and not options.column and _may_be_rates(latency, size):
        raise header.text.error(
            "neither its name nor its values show whether this is fio's log of latency, bandwidth "
            "or IOPS. If it is from --write_lat_log, pass --column latency."
        )
    shown = _unit_shown(table, clock_ms, latency)
    if not shown and not options.unit:
        # One I/O at a time in ns looks just like a thousand at a time in us.
        raise header.text.error(
            "nothing in this log shows whether fio 2 wrote it, in us, or an early fio 3, in ns. "
            "Pass --unit us or --unit ns."
        )
    times = table.to_ns(latency, 1, UNIT_NS[table.unit(1, shown)])
    if not size.any():
        header.text.warn(
            "averaged",
            "each row stands for a window of I/Os, so percentiles are not those of single I/Os. "
            "Run fio without log_avg_msec to log each one.",
        )
    return _by_direction(clock_ms, direction, times)


def join(jobs: Sequence[TimingFile]) -> TimingFile:
    """The logs of one run's jobs, as if they were one file, but without their notices."""
    series = [one for job in jobs for one in job.series]
    return _by_direction(
        np.concatenate([clock for job in jobs for clock in job.clocks]),
        np.repeat([_DIRECTIONS.index(s.workload) for s in series], [len(s.ticks) for s in series]),
        np.concatenate([one.ticks["time_ns"] for one in series]),
    )


def _by_direction(clock_ms: Ints, direction: Ints, times: Floats) -> TimingFile:
    order = np.argsort(clock_ms, kind="stable")  # jobs that share a file follow each other
    rows = {_DIRECTIONS[code]: order[direction[order] == code] for code in np.unique(direction)}
    series = tuple(one_run(name, times[own], timed=True) for name, own in rows.items())
    return TimingFile("fio", series, clocks=tuple(clock_ms[own] for own in rows.values()))


def _may_be_rates(values: Ints, size: Ints) -> bool:
    """Whether each value could be a bandwidth, as that of a window, which has no size, always can.

    For one I/O, fio divides a million times its size by whole nanoseconds. That leaves wide gaps
    between the large values, and latencies fall into them.
    """
    single = (size > 0) & (values > 0)
    scaled, rates = size[single] * 1e6, values[single]
    return bool((scaled // np.maximum(scaled // rates, 1) == rates).all())


def _unit_shown(table: Table, clock_ms: Ints, latency: Ints) -> str | None:
    """fio 3 writes ns and fio 2 wrote us, and neither says which."""
    width = len(table.header.names)
    # Only fio 3 logs a priority. A fifth column alone could also be fio 2's offset.
    if width > 5 or (width == 5 and all(map(_is_priority, table.labels(4)[1]))):
        return "ns"
    if (latency > (clock_ms + 1000) * 2000).any():
        return "ns"  # in us, an I/O would have taken much longer than the job had run
    return None


def _is_priority(cell: str) -> bool:
    return cell in ("0", "1") or cell.lower().startswith("0x")
