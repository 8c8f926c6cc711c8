"""The time to read and compare a table of 3.1 million rows, against pandas.read_csv alone."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from kerntax.statistics import compare_series
from kerntax.timing import read_timing_sources

RUNS, TICKS = 1000, 1560


def timed(function, argument):
    start = time.process_time()
    return function(argument), time.process_time() - start


def main():
    rng = np.random.default_rng(0)
    work = rng.lognormal(14, 0.3, TICKS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ticks.csv")
        with path.open("w") as file:
            file.write("workload,mode,run,tick,time_ns\n")
            for mode in "off", "on":
                for run in range(RUNS):
                    times = (work * rng.lognormal(0, 0.05, TICKS)).astype(int).tolist()
                    file.writelines(f"map,{mode},{run},{n},{t}\n" for n, t in enumerate(times))
        _, floor = timed(pd.read_csv, path)
        series, reading = timed(read_timing_sources, [(None, path)])
    _, comparing = timed(compare_series, series)
    print(f"read: {reading:.1f} s of CPU, {reading / floor:.1f} times pandas.read_csv")
    print(f"compare: {comparing:.1f} s of CPU")


if __name__ == "__main__":
    main()
