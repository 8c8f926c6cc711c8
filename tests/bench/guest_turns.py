"""What guests gain by taking turns: the spread of one round's ratio between two equal guests.

Usage: guest_turns.py [ROUNDS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from kerntax.recording import load_modes
from tests.conftest import ROOT
from tests.guest.kernels import unpacked

ROUNDS = 16
WAYS = {"auto": "one after another", "rounds": "run by run", "slices": "in slices"}


def log_ratios(pairing, rounds, folder):
    command = [
        *(Path(sys.executable).with_name("kerntax"), "run", "--kernel", unpacked()[0].image),
        *("--accel=tcg", "--guest-cpus=1", "--guest-memory=512M", "--passes=bare", "--boots=1"),
        *("--mode=a=cryptomgr.notests+nopti", "--mode=b=cryptomgr.notests loglevel=4+nopti"),
        *("--pairing", pairing, "--runs", rounds, "-o", folder),
        *("--", ROOT / "build/workloads/syscalls", "60000"),
    ]
    subprocess.run(command, check=True, capture_output=True)
    first, second = (mode.runs["time_ns"].to_numpy() for mode in load_modes([(None, folder)]))
    return 100 * np.log(second / first)


def main(rounds=str(ROUNDS)):
    print(f"{'the guests ran':<20}{'change (truth: 0)':>20}{'SD of a round':>16}")
    for pairing, way in WAYS.items():
        with tempfile.TemporaryDirectory() as folder:
            ratios = log_ratios(pairing, rounds, Path(folder))
        print(f"{way:<20}{ratios.mean():>+19.1f}%{ratios.std(ddof=1):>15.1f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
