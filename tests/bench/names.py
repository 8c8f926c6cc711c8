"""How many of Java's and Node's samples have a name, with their flags, beside perf's figure."""

import subprocess
import sys
import tempfile
from pathlib import Path

from kerntax.explain.profiles import load_profiles
from kerntax.stacks.files import read_profile
from kerntax.stacks.runtimes import JAVA_FLAGS, JAVA_STACK_FLAG, NODE_FLAGS
from tests.live.conftest import RECORDER
from tests.live.runtimes import SOURCES, named_shares

TARGET = 0.95
ROUNDS = sys.argv[1] if len(sys.argv) > 1 else "20000"
RUNTIMES = {
    "Java": ("java", *JAVA_FLAGS, JAVA_STACK_FLAG, "Busy", ROUNDS),
    # A large program that is mostly cold: the compiler, on a small file.
    "javac": (
        "javac",
        *(f"-J{flag}" for flag in (*JAVA_FLAGS, JAVA_STACK_FLAG)),
        *("-d", "again", SOURCES / "Busy.java"),
    ),
    "Node": ("node", *NODE_FLAGS, SOURCES / "busy.js", ROUNDS),
}


def run(folder, *command):
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def by_kerntax(folder, command):
    options = "--passes=sample", "--runs=1", "--warmup=0", "--no-calibration"
    run(folder, RECORDER, "-o", "out", *options, "--", *command)
    (profile,) = load_profiles(folder / "out", "cpu").values()
    return profile


def by_perf(folder, command):
    options = "-g", "-F1999", "--no-buildid-cache", "--output=perf.data"
    run(folder, "perf", "record", *options, "--", *command)
    return read_profile(folder / "perf.data")


def shares(sampler, command):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if command[0] == "java":
            run(folder, "javac", "-d", ".", SOURCES / "Busy.java")
        profile = sampler(folder, ("sh", "-c", 'echo $$ > pid; exec "$@"', "-", *command))
        pid = int((folder / "pid").read_text())
        Path(f"/tmp/perf-{pid}.map").unlink()
        return named_shares(profile)


def main():
    print(f"Samples whose innermost user frame has a name (target: {TARGET:.0%}), and all of them")
    missed = []
    for name, command in RUNTIMES.items():
        ours, theirs = shares(by_kerntax, command), shares(by_perf, command)
        print(
            f"{name:>6}: kerntax {ours[0]:.1%}, all {ours[1]:.1%}; "
            f"perf record -g {theirs[0]:.1%}, all {theirs[1]:.1%}"
        )
        if ours[0] < TARGET:
            missed.append(name)
    return f"Missed the target: {', '.join(missed)}" if missed else None


if __name__ == "__main__":
    sys.exit(main())
