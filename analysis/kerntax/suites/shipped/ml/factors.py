"""SciPy. A factorisation is checked by applying it to one vector."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from kerntax.suites.shipped.ml.job import Floats, Job, noise

Pair = tuple[Floats, Floats]


def _factorise(size: int, method: Callable[[Floats], Pair]) -> Job[Pair]:
    matrix, probe = noise(size, size), noise(size)
    expected = matrix @ probe
    return Job(
        lambda: method(matrix), lambda pair: np.allclose(pair[0] @ (pair[1] @ probe), expected)
    )


def lu(size: int) -> Job[Pair]:
    return _factorise(size, lambda matrix: scipy.linalg.lu(matrix, permute_l=True))


def qr(size: int) -> Job[Pair]:
    return _factorise(size, lambda matrix: scipy.linalg.qr(matrix))
