"""The share of whole stacks, the recording's size and the slowdown, with perf's beside them.

perf's stacks count as whole if their names reach main() or a thread's start. For the slowdown, a
program turns its sampler off and on 400 times, and times its work. That leaves out the probes on
locks, and the reading of each new file's tables.

Usage: stacks.py [NAME...], of spin, slowdown, nginx, redis, python, postgres and go
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from kerntax import open_recording
from kerntax.stacks.files import read_profile
from kerntax.stacks.truncation import is_whole
from scripts.demo import nginx_under_ab
from tests.bench import _toggled_sampling
from tests.bench._paired import print_target
from tests.bench._switching import PINNED, postgres, redis
from tests.live.conftest import PROGRAMS, RECORDER

ROUNDS, PAIRS = 15, 400
PERF = "perf", "record", "-q", "-F", 1999
PYTHON = """
import ast, difflib, inspect, json
for _ in range(3):
    json.loads(json.dumps(ast.unparse(ast.parse(inspect.getsource(difflib))).split()))
"""
GO = """
package main
import ("encoding/json"; "sort"; "strconv"; "sync")
func main() {
    var group sync.WaitGroup
    for worker := 0; worker < 4; worker++ {
        group.Add(1)
        go func() {
            defer group.Done()
            table, keys := map[string][]int{}, []string{}
            for i := 0; i < 20000; i++ { table[strconv.Itoa(i*7919)] = []int{i, i} }
            text, _ := json.Marshal(table)
            json.Unmarshal(text, &table)
            for key := range table { keys = append(keys, key) }
            sort.Strings(keys)
        }()
    }
    group.Wait()
}
"""


def nginx(folder):
    return nginx_under_ab(folder, 10000)


def python(folder):
    return [*PINNED, "/usr/bin/python3", "-c", PYTHON]


def go(folder):
    (folder / "main.go").write_text(GO)
    run("go", "build", "-o", "go-program", "main.go", cwd=folder)
    return [*PINNED, folder / "go-program"]


def run(*words, **options):
    subprocess.run([str(word) for word in words], check=True, capture_output=True, **options)


def recording_line(folder, passes, runs, line):
    return RECORDER, "-o", folder, "--no-calibration", "--passes", passes, "--runs", runs, *line


def our_share(recording, process):
    frames, samples = recording.stacks(), recording.samples()
    roots = [""]
    for parent, name in zip(frames["parent"][1:], frames["name"][1:], strict=True):
        roots.append(roots[parent] or name)
    own = samples[[roots[stack].startswith(process) for stack in samples["stack"]]]
    return 1 - own["cut_short"].mean(), len(own)


def perf_share(path, process):
    """By its frames' names, which is all that perf tells. Reaching main() is enough."""
    weights = read_profile(path).weights
    own = {stack: weight for stack, weight in weights.items() if stack[0].name.startswith(process)}
    return sum(weight for stack, weight in own.items() if is_whole(stack)) / sum(own.values())


def check(workload, scratch):
    name, folder = workload.__name__, scratch / workload.__name__
    folder.mkdir()
    folder.chmod(0o777)  # servers run as other users
    line, out = ["--warmup=0", *workload(folder)], scratch / f"{name}-out"
    out.mkdir()

    run(*recording_line(out / "once", "sample", 1, line))
    size = sum(path.stat().st_size for path in (out / "once").rglob("*") if path.is_file())
    for form in "fp", "dwarf":
        unseen = recording_line(out / f"under-{form}", "bare", 1, line)
        run(*PERF, "--call-graph", form, "-o", out / f"{form}.data", "--", *unseen)
    run(*recording_line(out / "rounds", "sample", ROUNDS, line))
    recording = open_recording(out / "rounds")

    share, count = our_share(recording, name)
    perf = ", ".join(
        f"{form} {perf_share(out / f'{form}.data', name):.1%}" for form in ("fp", "dwarf")
    )
    verdict = "met" if share >= 0.95 else "MISSED"
    print(f"{name}: {share:.1%} of {count} samples whole (perf: {perf})  target 95%: {verdict}")
    perf_size = (out / "dwarf.data").stat().st_size
    print_target(
        f"  size, {size >> 10} KiB over perf's {perf_size >> 10}", size / perf_size, None, 0.1
    )


def outputs_under_samplers(scratch, name, command):
    """What the command printed under each. perf without stacks shows the timer's part."""
    perf = *PERF, "-o", scratch / "perf.data"
    samplers = {
        "perf without stacks": ((*perf, "--"), "bare"),
        "perf dwarf": ((*perf, "--call-graph=dwarf", "--"), "bare"),
        "kerntax": ((), "sample"),
    }
    for sampler, (wrapper, passes) in samplers.items():
        yield sampler, output_of(scratch / f"{name}-{sampler}", wrapper, passes, command)


def output_of(folder, wrapper, passes, command):
    run(*wrapper, *recording_line(folder, passes, 1, ["--warmup=0", *PINNED, *command]))
    return json.loads((folder / open_recording(folder).runs["output"][0]).read_text())


def slowdown(scratch, work):
    print(f"{work}, % slower with the sampler on:")
    command = "/usr/bin/python3", "-I", _toggled_sampling.__file__, work, PAIRS
    for sampler, (on, off) in outputs_under_samplers(scratch, work, command):
        logs = np.log(np.divide(on, off))
        reach = 2 * logs.std() / PAIRS**0.5
        mean, *interval = (100 * np.expm1(logs.mean() + step) for step in (0, -reach, reach))
        print_target(f"  {sampler}", mean, interval, 3 if sampler == "kerntax" else None)


def interruptions(scratch, kib):
    """What a spinning program sees taken from it."""
    command = PROGRAMS / "interruptions", kib
    unsampled = output_of(scratch / f"spin-{kib}", (), "bare", command)
    print(f"spinning on {kib} KiB of stack, % of the time in samples:")
    for sampler, taken in outputs_under_samplers(scratch, f"spin-{kib}", command):
        print_target(
            f"  {sampler}", 100 * (taken - unsampled), None, 3 if sampler == "kerntax" else None
        )


def main(*names):
    with tempfile.TemporaryDirectory() as made:
        scratch = Path(made)
        scratch.chmod(0o755)
        for kib in (1, 24, 64) if not names or "spin" in names else ():
            interruptions(scratch, kib)
        for work in _toggled_sampling.WORK if not names or "slowdown" in names else ():
            slowdown(scratch, work)
        for workload in nginx, redis, python, postgres, go:
            if not names or workload.__name__ in names:
                check(workload, scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
