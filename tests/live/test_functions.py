"""The table of functions for two real builds."""

import json
import subprocess

SOURCE = """
#define APART __attribute__((noinline))
#define SPIN(count) for (long left = count; left; left--) asm volatile("imul %0, %0" : "+r"(x))

static MIX long mix(long x) { SPIN(20000); return x; }
APART long hash(long x) { for (int i = 0; i < 500; i++) x = mix(x); return x + 1; }
static APART long check(long x, long count) { SPIN(count); return x; }
APART long steady(long x) { SPIN(10000000); return x; }
int main(int count, char **words) { return steady(check(hash(count), CHECKS)) == 1; }
"""
BUILDS = {
    "old": ("-O2", "-DCHECKS=5000000", "-DMIX=APART"),
    "new": ("-O3", "-DCHECKS=30000000", "-DMIX=inline"),
}


def test_the_slower_function_leads_and_the_inlined_one_is_not_listed(kerntax, root, tmp_path):
    words = ["--passes=bare,sample", "--runs=8", "--json", "-o", tmp_path / "out"]
    for name, flags in BUILDS.items():
        program = tmp_path / f"app-{name}"
        subprocess.run(
            ["gcc", *flags, "-o", program, "-xc", "-"], input=SOURCE.encode(), check=True
        )
        words.append(f"--command={name}={program}")
    (found,) = json.loads(kerntax("run", *words).stdout)["comparisons"]
    first, *others = found["functions"]
    assert (first["name"], first["binary"], first["only_in"]) == ("check", "app-new", None)
    assert any(frame.startswith("check.constprop") for frame in first["frames"])
    assert 3 < first["delta_ns"] / first["baseline_ns"] < 8
    assert 0.9 < first["total_delta_ns"] / first["delta_ns"] < 1.1
    assert all(abs(row["delta_ns"]) < first["delta_ns"] / 5 for row in others)
    moved = [one for one in found["inlining"] if one["space"] == "user" and one["sure"]]
    assert [(one["name"], one["callees"]) for one in moved] == [("hash", ["mix"])]
