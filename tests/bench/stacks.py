"""The share of whole stacks, the recording's size and the slowdown, with perf's beside them.

Usage: stacks.py [ROUNDS [NAME...]]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from kerntax import open_recording
from kerntax.stacks.files import read_profile
from kerntax.stacks.truncation import is_whole
from scripts.demo import nginx_under_ab
from tests.bench._paired import print_target, ratio_of_medians
from tests.bench._switching import PINNED, postgres, redis
from tests.live.conftest import PROGRAMS, RECORDER

ROUNDS = 15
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


def check(workload, scratch, rounds):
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
    run(*recording_line(out / "rounds", "bare,sample", rounds, line))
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
    runs = recording.runs
    # Other load lengthens the first, and a kernel may leave interrupts out of the second.
    for what, time_ns in ("wall", runs["end_ns"] - runs["start_ns"]), ("CPU", runs["cpu_ns"]):
        sampled, bare = (time_ns[runs["pass"] == one].to_numpy(float) for one in ("sample", "bare"))
        ratio, interval = ratio_of_medians(sampled, bare)
        percents = [100 * (end - 1) for end in interval]
        print_target(f"  slowdown in {what} time, %", 100 * (ratio - 1), percents, 3)


def interruptions(scratch, kib):
    """What a spinning program sees taken from it. perf without stacks shows the timer's part."""
    line = ["--warmup=0", *PINNED, PROGRAMS / "interruptions", kib]
    samplers = {
        "none": ((), "bare"),
        "perf without stacks": ((*PERF, "-o", scratch / "spin.data", "--"), "bare"),
        "perf dwarf": ((*PERF, "--call-graph=dwarf", "-o", scratch / "spin.data", "--"), "bare"),
        "kerntax": ((), "sample"),
    }
    taken = {}
    for name, (wrapper, passes) in samplers.items():
        folder = scratch / f"spin-{kib}-{name}"
        run(*wrapper, *recording_line(folder, passes, 1, line))
        taken[name] = 100 * float((folder / open_recording(folder).runs["output"][0]).read_text())
    print(f"spinning on {kib} KiB of stack, % of the time in samples:")
    for name in list(taken)[1:]:
        print_target(
            f"  {name}", taken[name] - taken["none"], None, 3 if name == "kerntax" else None
        )


def main(rounds=ROUNDS, *names):
    with tempfile.TemporaryDirectory() as made:
        scratch = Path(made)
        scratch.chmod(0o755)
        for kib in (1, 24, 64) if not names or "spin" in names else ():
            interruptions(scratch, kib)
        for workload in nginx, redis, python, postgres, go:
            if not names or workload.__name__ in names:
                check(workload, scratch, int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
