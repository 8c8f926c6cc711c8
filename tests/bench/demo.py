"""How long the demo's comparison takes, from its start to its report, and how sure it is."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kerntax
from tests.bench._paired import print_target
from tests.conftest import ROOT

MOST_SECONDS = 30
MOST_POINTS = 6.75  # what 30 rounds of every pass gave, in 79 s


def main():
    with tempfile.TemporaryDirectory() as scratch:
        began = time.time()
        command = [sys.executable, ROOT / "scripts/demo.py", "-o", f"{scratch}/out"]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        seconds = max(path.stat().st_mtime for path in Path(scratch, "out").iterdir()) - began
        (found,) = kerntax.compare(f"{scratch}/out").comparisons.to_dict("records")
    low, high = found["mean_pct_ci"]
    print_target(
        f"the change in percent, from {found['runs']} runs", found["mean_pct"], (low, high)
    )
    print_target("half of its interval, in points", (high - low) / 2, at_most=MOST_POINTS)
    print_target("seconds", seconds, at_most=MOST_SECONDS)
    return seconds > MOST_SECONDS or (high - low) / 2 > MOST_POINTS


if __name__ == "__main__":
    sys.exit(main())
