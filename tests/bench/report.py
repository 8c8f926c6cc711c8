"""The time and memory of `kerntax compare --html` on a large recording, and on ten times as much.

Usage: report.py [MAP]

Recording 1,000 rounds would take over an hour. So tick_sim is recorded for a few rounds, with the
default passes, and those are repeated, each run at a speed of its own. MAP sets the rows per tick.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from kerntax.collect import recorder
from kerntax.recording.format import RUN_STREAMS, STREAMS
from scripts.demo import takes_effect
from tests.live.conftest import WORKLOADS

RUNS, TICKS, FACTOR = 100, 1560, 10
RECORDED_ROUNDS = 4
MAX_SECONDS, MAX_RSS_BYTES, MAX_GROWTH, MAX_REPORT_BYTES = 10, 10**9, 12, 10**7


def record(folder, world):
    mode = next((mode for mode in ("ibpb", "ssbd") if takes_effect(mode, folder)), None)
    if mode is None:
        sys.exit("neither ibpb nor ssbd takes effect on this machine")
    options = ["--mode", "default", "--mode", mode, "--runs", RECORDED_ROUNDS, "--tick", "marker"]
    command = [WORKLOADS / "tick_sim", world, TICKS]
    recorder.record([str(word) for word in ("-o", folder, *options, "--", *command)])


def repeat(source, folder, rounds):
    """Write `rounds` rounds from those of `source`. Returns the number of rows in the ledger."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("checksums.jsonl"))
    runs = [json.loads(line) for line in (source / "runs.jsonl").read_text().splitlines()]
    stored = {name: np.fromfile(source / f"{name}.bin", STREAMS[name]) for name in RUN_STREAMS}
    recorded, threads = runs[-1]["round"] + 1, int(stored["threads"]["thread"].max())
    random, written = np.random.default_rng(0), dict.fromkeys(RUN_STREAMS, 0)
    now_ns = runs[0]["start_ns"]
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in stored}
        lines = stack.enter_context((folder / "runs.jsonl").open("w"))
        for number in range(rounds):
            copy, model = divmod(number, recorded)
            for run in (run for run in runs if run["round"] == model):
                clock = Clock(run["start_ns"], now_ns, random.lognormal(0, 0.02))
                ranges = {}
                for name, rows in stored.items():
                    moved = clock.moved(name, rows[slice(*run["rows"][name])], copy * threads)
                    moved.tofile(files[name])
                    ranges[name] = [written[name], written[name] + len(moved)]
                    written[name] += len(moved)
                times = {"start_ns": now_ns, "end_ns": int(clock(run["end_ns"]))}
                times["cpu_ns"] = round(run["cpu_ns"] * clock.stretch)
                print(json.dumps(run | times | {"round": number, "rows": ranges}), file=lines)
                now_ns = times["end_ns"] + 10**9
    write_checksums(folder)
    return written["ledger"]


def write_checksums(folder):
    """As the recorder does, so that checking them is part of the time."""
    sums = {}
    for path in (*folder.glob("*.bin"), *folder.glob("*.jsonl")):
        checksum = 0
        with path.open("rb") as file:
            while piece := file.read(1 << 20):
                checksum = zlib.crc32(piece, checksum)
        sums[path.stem] = [path.stat().st_size, checksum]
    (folder / "checksums.jsonl").write_text(json.dumps(sums) + "\n")


class Clock:
    """Moves a run to a later start, and stretches it."""

    def __init__(self, old_start_ns, start_ns, stretch):
        self.old_start_ns, self.start_ns, self.stretch = old_start_ns, start_ns, stretch

    def __call__(self, instant_ns):
        return self.start_ns + np.int64((instant_ns - self.old_start_ns) * self.stretch)

    def moved(self, stream, original, first_thread):
        rows = original.copy()
        if stream == "samples":
            rows["time_ns"] = self(rows["time_ns"])
            return rows
        rows["start_ns"], rows["end_ns"] = self(rows["start_ns"]), self(rows["end_ns"])
        rows["thread"][rows["thread"] > 0] += first_thread
        if stream == "ledger":
            spans = rows["end_ns"] - rows["start_ns"]
            rows["time_ns"] = np.minimum(rows["time_ns"] * self.stretch, spans)
        return rows


def compare(recording, report):
    """The command's wall time and its peak resident memory."""
    command = [sys.executable, "-m", "kerntax", "compare", recording, "--html", report]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit("kerntax compare failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def measure(scratch, runs):
    folder, report = scratch / str(runs), scratch / f"{runs}.html"
    rows = repeat(scratch / "recorded", folder, runs)
    seconds, rss_bytes = compare(folder, report)
    shutil.rmtree(folder)
    size = report.stat().st_size
    print(
        f"2 modes x {runs:,} runs x {TICKS:,} ticks, {rows / (2 * runs * TICKS):.1f} ledger rows a "
        f"tick: {seconds:.1f} s, {rss_bytes / 1e9:.2f} GB, a report of {size / 1e6:.1f} MB"
    )
    return seconds, rss_bytes, size


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scratch.chmod(0o777)  # under sudo, kerntax writes as the user who called it
        record(scratch / "recorded", sys.argv[1] if sys.argv[1:] else "allocate")
        seconds, rss_bytes, size = measure(scratch, RUNS)
        larger_seconds, _, larger_size = measure(scratch, FACTOR * RUNS)
    growth = larger_seconds / seconds
    print(f"{FACTOR} times the size takes {growth:.1f}x the time")
    targets = {
        f"{MAX_SECONDS} s": seconds <= MAX_SECONDS,
        f"{MAX_RSS_BYTES / 1e9:g} GB": rss_bytes <= MAX_RSS_BYTES,
        f"{MAX_GROWTH}x": growth <= MAX_GROWTH,
        f"a report under {MAX_REPORT_BYTES / 1e6:g} MB": max(size, larger_size) < MAX_REPORT_BYTES,
    }
    print(f"targets: {', '.join(targets)}")
    missed = [target for target, met in targets.items() if not met]
    return f"missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
