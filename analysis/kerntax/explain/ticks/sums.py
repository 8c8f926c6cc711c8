"""Sums by key over millions of rows that are already nearly in order."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


def sum_by(key: Ints, *columns: Floats) -> tuple[Ints, list[Floats]]:
    """The distinct keys in order, and each column's sums for them.

    A stable sort makes use of the order that is there, which pandas' hash tables cannot.
    """
    if not len(key):
        return key, list(columns)
    order = np.argsort(key, kind="stable")
    key = key[order]
    fresh = np.r_[True, key[1:] != key[:-1]]
    group = np.empty(len(key), np.int64)
    group[order] = np.cumsum(fresh) - 1
    return key[fresh], [np.asarray(np.bincount(group, column), float) for column in columns]


def numbered(*codes: NDArray[np.integer] | NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """Number the rows' distinct combinations of small codes. Also gives a row of each number."""
    key = np.zeros(len(codes[0]), np.int64)
    for column in codes:
        key *= int(column.max(initial=0)) + 1
        key += column
    number, distinct = pd.factorize(key)
    example = np.empty(len(distinct), np.int64)
    example[number] = np.arange(len(key))
    return np.asarray(number, np.int64), example
