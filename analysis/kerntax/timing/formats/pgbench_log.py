"""The logs of `pgbench -l`: a line for each transaction, or with --aggregate-interval for many."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kerntax.timing.header import Header
from kerntax.timing.numbers import Floats, Ints
from kerntax.timing.options import UNIT_NS, TimingOptions
from kerntax.timing.reading import TimingFile, one_run, whole_runs
from kerntax.timing.results.output import LATENCY, MOST_FAILED
from kerntax.timing.table import Table

FORMATS = ("pgbench log", "pgbench intervals")
# The process id, and for each thread but the first its number.
LOG_NAME = re.compile(r"(?P<run>.+?\.\d+)(?:\.\d+)?")

_FAILURES = ("failed", "skipped", "serialization", "deadlock")
_EPOCH = r"[12]\d{9}"
_TRANSACTION = re.compile(
    rf"\d+ \d+ (?:\d+|{'|'.join(_FAILURES)}) \d{{1,3}} {_EPOCH} \d{{1,6}}(?: \d+){{0,2}}"
)
_INTERVAL = re.compile(rf"{_EPOCH}(?: \d+){{5,14}}")
_COLUMNS = ("client", "transaction", "latency", "script", "seconds", "microseconds")
_INTERVAL_COLUMNS = ("seconds", "transactions", "latency")
# Where skipped and failed transactions are counted, for each number of columns.
_LOSSES = {7: [6], 11: [10], 15: [10, 13, 14]}


def recognises(row: Header) -> bool:
    """Whether a row is one of pgbench's."""
    cells = " ".join(row.names[: row.width])
    return row.width > 1 and bool(_TRANSACTION.fullmatch(cells) or _is_interval(cells))


def _is_interval(cells: str) -> bool:
    """Its sum of latencies, and of their squares, must fit its count, least and most."""
    if not _INTERVAL.fullmatch(cells):
        return False
    count, total, squares, least, most = map(float, cells.split()[1:6])
    return count * least <= total <= count * most and most**2 <= squares * 1.001 <= 1.01 * total**2


def read(row: Header, options: TimingOptions) -> TimingFile:
    """One run of transactions, with their latencies."""
    if _is_interval(" ".join(row.names[: row.width])):
        return _read_intervals(Table(row.as_first_row(_INTERVAL_COLUMNS), options, range(3)))
    table = Table(row.as_first_row(_COLUMNS), options, range(6))
    failed = table.strings(2).isin(_FAILURES).to_numpy(bool)
    _check_losses(table, int(failed.sum()), len(table))
    table.keep(~failed)
    times = table.to_ns(table.whole_numbers(2), 2, UNIT_NS[table.unit(2, "us")])
    return _in_order(table.whole_numbers(4) * 10**6 + table.whole_numbers(5), times)


def join(threads: Sequence[TimingFile]) -> TimingFile:
    """The logs of one run's threads, as if they were one file, but without their notices."""
    series = [thread.series[0] for thread in threads]
    times = np.concatenate([one.ticks["time_ns"] for one in series])
    if all(thread.clocks for thread in threads):
        return _in_order(np.concatenate([thread.clocks[0] for thread in threads]), times)
    counts = np.concatenate([one.runs["transactions"] for one in series if one.runs is not None])
    return _in_sum(float(times @ counts), float(counts.sum()))


def _read_intervals(table: Table) -> TimingFile:
    done = float(table.numbers(1).sum())
    lost = sum(table.numbers(column).sum() for column in _LOSSES.get(table.header.width, ()))
    _check_losses(table, int(lost), int(done + lost))
    table.text.warn("averaged", "each row sums up an interval, so there are no percentiles.")
    return _in_sum(float(table.times(2, table.unit(2, "us")).sum()), done)


def _check_losses(table: Table, lost: int, tried: int) -> None:
    words = f"{lost:,} of {tried:,} transactions failed or were skipped"
    if lost > MOST_FAILED * tried or not tried:
        raise table.text.error(f"{words}, so the others' times are not those of the workload.")
    if lost:
        table.text.warn("failed-runs", f"{words}, and are left out.")


def _in_order(clock_us: Ints, times: Floats) -> TimingFile:
    order = np.argsort(clock_us, kind="stable")
    series = one_run("", times[order], timed=True)
    return TimingFile(FORMATS[0], (series,), subject="transactions", clocks=(clock_us[order],))


def _in_sum(total_ns: float, transactions: float) -> TimingFile:
    runs = pd.DataFrame({"ops": [1.0], "transactions": transactions}).rename_axis("run")
    series = replace(whole_runs("", [total_ns / transactions]), runs=runs, measure=LATENCY)
    return TimingFile(FORMATS[1], (series,), subject="transactions")
