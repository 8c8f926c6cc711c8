"""NumPy. A product or a factorisation is checked by applying it to one vector."""

import numpy as np
from numpy.typing import NDArray

from kerntax.suites.shipped.ml.job import Floats, Job, noise


def dot(size: int) -> Job[Floats]:
    matrix, probe = noise(size, size), noise(size)
    other = matrix[::-1].copy()
    expected = matrix @ (other @ probe)
    return Job(lambda: np.dot(matrix, other), lambda found: np.allclose(found @ probe, expected))


def fft(size: int) -> Job[NDArray[np.complex128]]:
    signals = noise(size, size)
    sums = signals.sum(axis=1)
    return Job(lambda: np.fft.fft(signals), lambda spectra: np.allclose(spectra[:, 0], sums))


def svd(size: int) -> Job[tuple[Floats, Floats, Floats]]:
    matrix, probe = noise(size, size), noise(size)

    def check(factors: tuple[Floats, Floats, Floats]) -> bool:
        left, values, right = factors
        return np.allclose(left @ (values * (right @ probe)), matrix @ probe)

    return Job(lambda: np.linalg.svd(matrix), check)
