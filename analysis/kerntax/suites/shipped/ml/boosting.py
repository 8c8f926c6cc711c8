"""XGBoost, on exactly as many threads as it is asked for."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from kerntax.suites.shipped.ml.job import Job, two_classes, without

COLUMNS = 32
TREES = 4
CHECKED_ROWS = 200


def _train(method: str, rows: int, threads: int) -> Job[Any]:
    # These must precede the import.
    os.environ["OMP_NUM_THREADS"] = str(threads)
    ctypes.CDLL(os.environ["MANY_CPUS_LIBRARY"], ctypes.RTLD_GLOBAL)
    with without("pandas", "sklearn"):
        import xgboost

    features, labels = two_classes(rows, COLUMNS)
    data = xgboost.DMatrix(features, labels, nthread=threads)
    sample = xgboost.DMatrix(features[:CHECKED_ROWS], nthread=threads)
    settings = {"tree_method": method, "nthread": threads, "objective": "binary:logistic"}

    def check(model: Any) -> np.bool_:
        started = len(list(Path("/proc/self/task").iterdir()))
        if started < threads:
            sys.exit(f"XGBoost ran {started} threads, not {threads}. Is OMP_THREAD_LIMIT set?")
        right = (model.predict(sample) > 0.5) == labels[:CHECKED_ROWS]
        return np.bool_(right.mean() > 0.9)

    return Job(lambda: xgboost.train(settings, data, TREES), check)


def exact(rows: int, threads: int) -> Job[Any]:
    return _train("exact", rows, threads)


def hist(rows: int, threads: int) -> Job[Any]:
    return _train("hist", rows, threads)
