"""Whether time slices give the same effect as a long series of whole rounds, on five workloads.

usage: slices.py [SECONDS [WORKLOAD...]]

Each workload gets SECONDS (70), a third of them in slices. The two ways take turns, because an
effect such as SSBD's itself changes with what else the host is doing.
"""

import json
import math
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.conftest import ROOT

KERNTAX = Path(sys.executable).with_name("kerntax")
RECORDER, WORKLOADS = ROOT / "build/kerntax-record", ROOT / "build/workloads"
TURNS = 6
SQL = "with recursive c(x) as (select 1 union all select x + 1 from c limit 200000) "
SQL += "select sum(x * x % 7) from c"


def python(code):
    return shlex.join([sys.executable, "-ISB", "-c", code])


def commands(first, second):
    return [f"--command=a={first}", f"--command=b={second}"]


def modes(mode, command):
    return ["--mode=default", f"--mode={mode}", f"--command={command}"]


def pipeline(kib):
    return f"{WORKLOADS}/generate text {kib} | gzip | gzip -d | sha256sum"


CASES = {
    "xz under SSBD": modes("ssbd", "xz -T1 -2 -c text"),
    "SQLite under SSBD": modes(
        "ssbd", python(f"import _sqlite3 as s; s.connect(':memory:').execute({SQL!r})")
    ),
    "Python, 5% more work": commands(*(python(f"sum(range({n}))") for n in (4000000, 4200000))),
    "ping-pong under IBPB": ["--cpus=0", *modes("ibpb", f"{WORKLOADS}/ping_pong 8000")],
    "a pipeline, 10% more": commands(pipeline(1000), pipeline(1100)),
}


def printed(*command, **options):
    words = list(map(str, command))
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def effect(*folders):
    (found,) = json.loads(printed(KERNTAX, "compare", "--json", *folders))["comparisons"]
    low, high = found["mean_pct_ci"]
    return found["mean_pct"], (high - low) / 2, found


def measure(name, words, seconds):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "text").write_text(printed(WORKLOADS / "generate", "text", 400))
        for turn in range(TURNS):
            for pairing, thirds in ("rounds", 2), ("slices", 1):
                limits = f"--budget={seconds * thirds / 3 / TURNS:.1f}s", "--precision=0.001"
                options = "-o", f"{pairing}-{turn}", "--passes=bare", f"--pairing={pairing}"
                printed(RECORDER, *options, *limits, *words, cwd=scratch)
        sliced, sliced_reach, of_slices = effect(*Path(scratch).glob("slices-*"))
        whole, whole_reach, of_rounds = effect(*Path(scratch).glob("rounds-*"))
    gap, allowed = sliced - whole, max(1, abs(whole) / 10)
    reach = math.hypot(sliced_reach, whole_reach)
    met = abs(gap) <= allowed and of_slices["pairing"] == "slices"
    verdict = "met" if met else "MISSED" + ", within its noise" * (abs(gap) - reach <= allowed)
    level = 100 * (of_slices["baseline_mean_ns"] / of_rounds["baseline_mean_ns"] - 1)
    print(
        f"{name:<22} slices {sliced:+6.2f}% +/- {sliced_reach:4.2f} ({of_slices['runs']} rounds)  "
        f"whole {whole:+6.2f}% +/- {whole_reach:4.2f} ({of_rounds['runs']})  "
        f"gap {gap:+5.2f} +/- {reach:4.2f}, target {allowed:.1f}: {verdict}  "
        f"baseline {level:+.1f}% in slices",
        flush=True,
    )
    if of_slices["pairing"] != "slices":
        print(f"    not sliced, because {of_slices['pairing_reason']}")
    return met


if __name__ == "__main__":
    each = float(sys.argv[1]) if len(sys.argv) > 1 else 70
    chosen = [name for name in CASES if name.startswith(tuple(sys.argv[2:]) or "")]
    results = [measure(name, CASES[name], each) for name in chosen]
    print(f"{sum(results)} of {len(results)} agree")
    sys.exit(not all(results))
