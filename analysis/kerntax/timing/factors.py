"""Find the columns that say which benchmark a row belongs to, whatever they are called.

Rows that only such a column tells apart would otherwise be added up as the ticks of one run.
"""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from kerntax.timing.numbers import Ints, is_number
from kerntax.timing.reading import MAX_SERIES, combined
from kerntax.timing.table import Table

_NAMES = ("benchmark", "benchmarkname", "bench", "test", "testname", "testcase", "case", "name")
_PARAMETERS = (
    *("threads", "nthreads", "jobs", "workers", "clients", "connections", "cpus", "cores"),
    *("size", "bs", "blocksize", "batch", "batchsize", "iodepth", "depth", "level", "param"),
)
_MOST_SETTINGS = 50
_ROWS_SAMPLED = 5_000
_CLOCK_TIME = re.compile(r"\d:\d\d|\d[-/.]\d\d?[-/.]\d")


def factor_columns(
    table: Table, roles: Mapping[str, int], values: Collection[int | None]
) -> list[int]:
    """The columns, other than `roles` and `values`, that split the table into workloads."""
    header = table.header
    taken = {*roles.values(), *values}
    spare = [
        column
        for column in range(header.width)
        if column not in taken and _may_split(table, column, ticks="tick" in roles)
    ]
    if not spare:
        return []
    labels = {role: table.labels(roles.get(role))[0] for role in ("workload", "mode", *roles)}
    run = combined(*(codes for role, codes in labels.items() if role != "tick"))
    row = combined(run, labels["tick"]) if "tick" in roles else run
    if "tick" in roles and row.max() + 1 == len(table):
        return []
    series = combined(labels["workload"], labels["mode"])
    found = []
    for column in sorted(spare, key=lambda column: header.keys[column] not in _NAMES):
        codes, texts = table.labels(column)
        split = combined(series, codes)
        if split.max() == series.max():
            continue  # it says no more than the columns before it
        if split.max() == row.max() == len(table) - 1:
            continue  # it gives each run a name
        if header.keys[column] in _NAMES or (
            combined(row, codes).max() > row.max()
            and _is_setting(header.keys[column], codes, texts, run)
        ):
            found.append(column)
            series = split
    return found


def _may_split(table: Table, column: int, *, ticks: bool) -> bool:
    """A quick look at some rows, which spares a large table's measurements a closer one."""
    rows = np.random.default_rng(0).choice(len(table), min(len(table), _ROWS_SAMPLED), False)
    texts = set(table.cells.iloc[:, column].iloc[rows].str.strip().unique())
    key = table.header.keys[column]
    if len(texts) < 2 or key in _NAMES:
        return len(texts) > 1
    if "" in texts or any(map(_CLOCK_TIME.search, texts)):
        return False
    if all(map(is_number, texts)):
        return len(texts) <= _MOST_SETTINGS and (key in _PARAMETERS or not ticks)
    return len(texts) <= MAX_SERIES


def _is_setting(key: str, codes: Ints, texts: list[str], run: Ints) -> bool:
    """Whether each value was run about as often as the others, as no note or outcome is."""
    counts = np.bincount(codes)
    if counts.min() < 2 or 2 * counts.min() < counts.max():
        return False
    if key in _PARAMETERS or not all(map(is_number, texts)):
        return True
    # Other numbers are settings if each run has each once, and they do not count the ticks.
    runs = int(run.max()) + 1
    if not len(codes) == runs * len(texts) == combined(run, codes).max() + 1:
        return False
    values = np.sort(pd.to_numeric(pd.Series(texts), errors="coerce").to_numpy(float))
    return bool((values % 1 == 0).all() and len(set(np.diff(values))) > 1)
