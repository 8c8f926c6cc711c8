"""Whether `kerntax bisect` finds a planted regression among 8 commits of a small, real kernel.

The kernel is built once, in TREE (build/bisect-kernel), which takes about 15 minutes of CPU time.
The history holds only the files that change, and each commit is built by putting them in that tree.
Usage: bisect_kernel.py [TREE]
"""

import json
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests import histories
from tests.conftest import ROOT

COMMITS = 8
SOURCE = "kernel/sys.c"
CALL = "SYSCALL_DEFINE0(getppid)\n{\n\tint pid;\n"
PLANTED = """
static noinline void planted_audit(void)
{
	for (int i = 0; i < 400; i++)
		barrier();
}

"""
WORKLOAD = "#include <unistd.h>\nint main(void) { for (int i = 0; i < 100000; i++) getppid(); }\n"


def built_tree(tree):
    if not (tree / ".config").exists():
        subprocess.run([ROOT / "scripts/install-packages.sh", "kernel-build"], check=True)
        subprocess.run([ROOT / "scripts/kernel-tree.sh", tree], check=True)
    if not (original := tree / f"{SOURCE}.orig").exists():
        original.write_text((tree / SOURCE).read_text())
        subprocess.run(make_in(tree), shell=True, check=True)
    return original.read_text()


def make_in(tree):
    return f'make -s -C {shlex.quote(str(tree))} -j"${{JOBS:-$(nproc)}}" bzImage'


def history(folder, source, planted, broken):
    assert CALL in source
    slow = source.replace(CALL, f"{PLANTED}{CALL}\n\tplanted_audit();\n")
    commits = []
    for number in range(COMMITS + 1):
        text = (slow if number >= planted else source) + f"int change_{number};\n"
        text += "#error unfinished\n" * (number == broken)
        commits.append(histories.commit(folder, f"sys: change {number}", {SOURCE: text}))
    return commits


def main(tree=ROOT / "build/bisect-kernel"):
    tree = Path(tree).resolve()
    source = built_tree(tree)
    planted = random.choice([number for number in range(1, COMMITS + 1) if number not in (4, 5)])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkout, workload = histories.new_repository(folder / "linux"), folder / "calls"
        commits = history(checkout, source, planted, broken=4)
        compile_it = ["cc", "-O2", "-static", "-x", "c", "-o", workload, "-"]
        subprocess.run(compile_it, input=WORKLOAD, text=True, check=True)
        build = f"cp {SOURCE} {shlex.quote(str(tree / SOURCE))} && {make_in(tree)}"
        command = [Path(sys.executable).with_name("kerntax"), "bisect", "--json"]
        command += "--good", commits[0], "--bad", commits[-1], "--build", build, "--kernel", tree
        command += "--accel", "tcg", "--guest-cpus", "1", "--guest-memory", "512M", "--boots", "2"
        command += "--frequency", "997", "-o", folder / "out", "--", workload
        began = time.monotonic()
        result = subprocess.run(command, cwd=checkout, stdout=subprocess.PIPE, text=True)
    if not result.stdout:
        return True
    found = json.loads(result.stdout)
    blamed = found["first_bad"] and commits.index(found["first_bad"])
    comparison = found["comparison"] or {"causes": [], "functions": []}
    cause = next((one["name"] for one in comparison["causes"]), "-")
    kernel = (one["name"] for one in comparison["functions"] if one["space"] == "kernel")
    print(found["reason"], *(warning["message"] for warning in found["warnings"]), sep="\n")
    print("\n| Planted | Blamed | Cause (getppid) | Function (planted_audit) | Steps | Time |")
    steps = ", ".join(f"{commits.index(one['commit'])} {one['verdict']}" for one in found["steps"])
    cells = planted, blamed or found["outcome"], cause, next(kernel, "-"), steps
    print(f"| {' | '.join(map(str, cells))} | {time.monotonic() - began:.0f} s |")
    return blamed != planted


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
