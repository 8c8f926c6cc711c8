"""What a workload hands to the worker, and what it is made from."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")
Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Job(Generic[Result]):
    """`work` does the same every time. `check` is timed too, so it must cost far less."""

    work: Callable[[], Result]
    check: Callable[[Result], bool | np.bool_]


@contextmanager
def without(*modules: str) -> Iterator[None]:
    """Hide libraries that an import would load if it could, and so slow the start of every run."""
    hidden = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def noise(*shape: int) -> Floats:
    """Normal numbers that depend on the shape alone."""
    return np.random.default_rng(shape).standard_normal(shape)


def two_classes(rows: int, columns: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Rows and their labels, which the first two columns decide."""
    features = noise(rows, columns)
    return features, features[:, 0] + features[:, 1] > 0
