"""Whether `estimate` holds what IBPB really costs a workload, and how narrow its range is.

Each estimate is from a recording in the default mode, and a calibration that was made apart. The
truth is from a third recording, of bare runs in both modes. Usage: estimate.py [ROUNDS [NAME...]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap

from kerntax.collect import recorder
from kerntax.explain.estimate.prediction import estimate
from kerntax.recording import load_modes
from scripts.demo import takes_effect
from tests.bench._switching import IN_VIEW, PINNED, UNSEEN

ROUNDS, PROFILED_ROUNDS = 24, 7
TARGET, WIDEST = 0.9, 2
BOTH = "--mode", "default", "--mode", "ibpb"


def record(folder, *words):
    recorder.record([str(word) for word in ("-o", folder, *words)])
    return load_modes([(None, folder)])


def measured(modes):
    """The CPU time in the default mode, and the median of what IBPB adds, with its interval."""
    plain, guarded = (mode.runs_of("bare").set_index("pair")["cpu_ns"] for mode in modes)
    extra_ns = (guarded - plain).dropna().to_numpy(float)
    drawn = bootstrap((extra_ns,), np.median, method="percentile")
    return plain.median(), np.median(extra_ns), drawn.confidence_interval


def check(workload, scratch, calibration, rounds):
    folder = scratch / workload.__name__
    folder.mkdir()
    folder.chmod(0o777)  # servers run as other users
    line, out = workload(folder), scratch / f"{workload.__name__}-recordings"
    seen = record(out / "default", "--runs", min(rounds, PROFILED_ROUNDS), *line)
    truth = record(out / "both", *BOTH, "--passes=bare", "--runs", rounds, *line)
    (predicted,) = estimate(seen, calibration).estimates
    (low, high), (cpu_ns, extra_ns, interval) = predicted.extra_ns, measured(truth)
    held, width = low <= extra_ns <= high, high / low if low > 0 else np.inf

    def share(time_ns):
        return f"{time_ns / cpu_ns:+z.0%}"

    print(
        f"| {workload.__name__} | {share(extra_ns)} ({' to '.join(map(share, interval))}) "
        f"| {share(predicted.best_ns)} | {share(low)} to {share(high)} | {width:.2f} "
        f"| {'held' if held else 'missed'} |",
        flush=True,
    )
    return held, width


def sum_up(title, held, widths):
    print(f"{title}: the median ratio of the ends is {np.median(widths):.2f}")
    for what, met in ("held", held), (f"ends within {WIDEST} times", widths <= WIDEST):
        verdict = "met" if met.mean() >= TARGET else "MISSED"
        print(f"  {what}: {met.sum():.0f} of {len(met)}  target {TARGET:.0%}: {verdict}")


def main(rounds=ROUNDS, *names):
    chosen = [one for one in (*IN_VIEW, *UNSEEN) if one.__name__ in names or not names]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        scratch.chmod(0o755)
        if not takes_effect("ibpb", scratch / "check"):
            return print("Mode ibpb does nothing on this machine.")
        once = "--passes=ledger", "--runs=1", "--recalibrate"
        calibration = record(scratch / "calibration", *BOTH, *once, *PINNED, "true")
        print(f"Extra CPU time under IBPB, {rounds} rounds")
        print("| Workload | Measured | Most likely | Range | Ratio of its ends | |")
        results = {one: check(one, scratch, calibration, int(rounds)) for one in chosen}
    for title, group in ("In view of the design", IN_VIEW), ("Unseen", UNSEEN):
        if own := [results[one] for one in group if one in results]:
            sum_up(title, *np.array(own).T)
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
