"""A recording of the imaginary machine with something in every stream, and ways to rewrite it."""

import json
import zlib

import numpy as np

from kerntax.model.states import RECORDED_KINDS
from kerntax.recording.format import RUN_STREAMS, STREAMS
from tests.unit.recordings import write_recording

JSON_STREAMS = ("runs", "calibration", "names")


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_lines(path, values):
    path.write_text("".join(f"{json.dumps(value)}\n" for value in values))


def read_rows(folder, stream):
    return np.fromfile(folder / f"{stream}.bin", STREAMS[stream])


def write_whole_recording(folder, worlds, *, cuts=(0.2, 0.5, 0.6), **options):
    """Each run is cut into ticks at these shares of its length, and has passes with stacks."""
    write_recording(folder, worlds, tick="marker", **options)
    runs, names = read_lines(folder / "runs.jsonl"), read_lines(folder / "names.jsonl")
    first_name, read = len(names), names.index("read")
    stacks = [(0, 0, 0, 0), *((n, first_name + n, 0, kind) for n, kind in enumerate((0, 1, 1, 2)))]
    ticks, samples = [], []
    for run in [run for run in runs if run["pass"] == "bare"]:
        for name, unit in ("sample", "ns"), ("tax", "events"), ("offcpu", "ns"):
            kind = RECORDED_KINDS.index(
                {"sample": "user", "tax": "syscall", "offcpu": "blocked"}[name]
            )
            rows = {stream: [0, 0] for stream in RUN_STREAMS}
            rows["samples"] = [len(samples), len(samples) + 3]
            runs.append(run | {"pass": name, "weight_unit": unit, "rows": rows})
            samples += [
                (run["start_ns"] + leaf, 10**6, leaf, 9, 0, read, 0, 0, leaf == 4, kind)
                for leaf in (2, 3, 4)
            ]
    for run in runs:
        length = run["end_ns"] - run["start_ns"]
        edges = [run["start_ns"] + round(share * length) for share in (0, *cuts, 1)]
        run["rows"]["ticks"] = [len(ticks), len(ticks) + len(cuts) + 1]
        ticks += [(edges[n], edges[n + 1], 0, 9) for n in range(len(cuts) + 1)]
    for stream, rows in ("ticks", ticks), ("samples", samples), ("stacks", stacks):
        array = np.zeros(len(rows), STREAMS[stream])  # so that its padding is not left to chance
        array[:] = rows
        array.tofile(folder / f"{stream}.bin")
    write_lines(folder / "runs.jsonl", runs)
    write_lines(folder / "names.jsonl", [*names, "job", "main", "step", "do_syscall_64"])
    timings = read_lines(folder / "calibration.jsonl")
    write_lines(folder / "calibration.jsonl", [*timings, *_loops_for_estimates(timings)])
    return folder


def _loops_for_estimates(timings):
    loops = [("pipe", 0, 600), ("thread_ping_pong", 0, 3000), ("store_load", 0, 2), ("work", 0, 1)]
    for pages in 16, 256:
        bare_ns = {"work": 0, "syscall": 100, "process_ping_pong": 5000 + 10 * pages}
        loops += [(loop, pages, each_ns + 10 * pages) for loop, each_ns in bare_ns.items()]
    for timing in timings:
        if timing["loop"] == "syscall" and not timing["traced"]:
            for loop, pages, each_ns in loops:
                yield timing | {"loop": loop, "pages": pages, "each_ns": each_ns}


def add_checksums(folder):
    files = {name: f"{name}.bin" for name in STREAMS} | {n: f"{n}.jsonl" for n in JSON_STREAMS}
    contents = {stream: (folder / name).read_bytes() for stream, name in files.items()}
    line = {stream: [len(data), zlib.crc32(data)] for stream, data in contents.items()}
    write_lines(folder / "checksums.jsonl", [line])
    return folder
