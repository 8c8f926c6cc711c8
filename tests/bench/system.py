"""What else changed, against known truths.

The kworkers' time is held against the scheduler's own account of all kworkers in the same run, so
the machine must be quiet. Huge pages against small ones must lead with their counters, and one
command against itself should list nothing.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import kerntax
from tests.conftest import ROOT
from tests.live.processes import kworkers_ns

WORK = ROOT / "build/programs/kernel_work"
LINES, MOST_ERROR = 20_000, 0.25
HUGE_PAGES = 32
SAME_PAIRS, MOST_WITH_ROWS = 10, 1


def record(folder, *options):
    command = [ROOT / "build/kerntax-record", "-o", folder, "--no-calibration", *options]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return folder


def check_kworkers(folder):
    before = kworkers_ns()
    record(folder, "--passes", "ledger", "--runs", 1, "--warmup", 0, "--", WORK, "lines", LINES)
    truth_ns = sum(time_ns - before.get(task, 0) for task, time_ns in kworkers_ns().items())
    item = kerntax.report(folder).attrs["kworkers"][0]
    print(f"{item['name']}: {item['count']:,.0f} items; truth {LINES:,}")
    print(
        f"their time: {item['time_ns'] / 1e6:.0f} ms; all kworkers, with their switches: "
        f"{truth_ns / 1e6:.0f} ms; target: up to {MOST_ERROR:.0%} less"
    )
    return item["count"] == LINES and 1 - MOST_ERROR <= item["time_ns"] / truth_ns <= 1


def moved(folder, first, second):
    sides = f"--command=a={WORK} {first}", f"--command=b={WORK} {second}"
    record(folder, "--runs", 10, "--pairing", "rounds", *sides)
    return kerntax.compare(folder).system.set_index("name")


def check_huge_pages(folder):
    rows = moved(folder, f"huge-pages {HUGE_PAGES}", f"small-pages {HUGE_PAGES}")
    truths = {"pgfault": 511 * HUGE_PAGES, "thp_fault_alloc": -HUGE_PAGES}
    for name, row in rows.iterrows():
        low, high = row["delta_ci"]
        print(f"{name}: {row['delta']:+,.0f} ({low:,.0f} to {high:,.0f}); truth {truths.get(name)}")
    print("target: pgfault and thp_fault_alloc lead")
    return set(rows.index[:2]) == set(truths)


def check_same(folder, pairs):
    work = "lines 500 small-pages 4"
    listed = [list(moved(folder / str(number), work, work).index) for number in range(pairs)]
    listed = list(filter(None, listed))
    print(f"the same command: rows in {len(listed)} of {pairs} {listed}; target {MOST_WITH_ROWS}")
    return len(listed) <= MOST_WITH_ROWS


def main(pairs=SAME_PAIRS):
    with tempfile.TemporaryDirectory() as name:
        met = [
            check_kworkers(Path(name, "kworkers")),
            check_huge_pages(Path(name, "pages")),
            check_same(Path(name), int(pairs)),
        ]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
