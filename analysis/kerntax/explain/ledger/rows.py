"""Select, number and sum a ledger's rows, of which there may be millions."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.model.states import State
from kerntax.statistics.intervals import Floats

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def in_state(rows: pd.DataFrame, *states: State) -> Mask:
    """Which rows are of any of these states."""
    found = [(rows["kind"] == kind) & (rows["name"] == name) for kind, name in states]
    return np.asarray(np.any(found, axis=0))


def numbered(*columns: "pd.Series[Any]") -> tuple[Ints, Ints]:
    """Number the rows' distinct combinations in order of appearance. Also gives a row of each.

    One key made of all the columns is grouped in half the time that pandas takes over them apart.
    """
    key, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        codes = column.cat.codes.to_numpy() if categorical else pd.factorize(column)[0]
        width = int(codes.max(initial=0)) + 1
        if size * width >= 2**63:
            key, size = pd.factorize(key)[0], len(key)
        key *= width
        key += codes
        size *= width
    number, distinct = pd.factorize(key)
    example = np.empty(len(distinct), np.int64)
    example[number] = np.arange(len(key))
    return number, example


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


def group_ratio(groups: Ints, above: Floats, below: Floats) -> Floats:
    """For each row, the ratio of its group's two sums, or 0 where nothing is `below`."""
    divisors = np.bincount(groups, below)
    ratios = np.bincount(groups, above) / np.where(divisors == 0, np.inf, divisors)
    return np.asarray(ratios[groups])
