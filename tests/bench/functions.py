"""Whether the table of functions names a planted 3%, and stays empty for identical builds.

The planted builds are of Lua, with -O2. One of three functions does extra work now and then. Its
true size comes from running two builds side by side on one CPU, without kerntax. `guest` compares
boots with and without init_on_alloc, and `simulated` counts false rows where all is known.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, median, stdev

from tests.bench import _thunked_programs as programs
from tests.conftest import ROOT
from tests.guest.init_on_alloc import CLEARS_PAGES, comparing_arguments
from tests.guest.kernels import unpacked
from tests.unit.sampled_trials import SETTINGS, SHARES, tally

KERNTAX = Path(sys.executable).with_name("kerntax")
BUILDS = ROOT / "build/planted-lua"
SCRIPT = programs.FOLDER / "work.lua"
PLANTED, MOST_SECONDS = 0.03, 30
USUAL_TRIES = {"planted": 10, "same": 10, "guest": 1, "simulated": 300}
# The function, its file, and the line after which it does the extra work. The first is the hottest.
SITES = {
    "luaV_execute": ("lvm.c", "vmcase(OP_CALL) {"),
    "lua_geti": ("lapi.c", "lua_geti (lua_State *L, int idx, lua_Integer n) {"),
    "luaD_precall": ("ldo.c", "CallInfo *luaD_precall (lua_State *L, StkId func, int nresults) {"),
}
EXTRA_WORK = """
{ extern long planted_NAME; static unsigned calls;
  if (++calls % 1024 == 0)
    for (long left = planted_NAME, x = 3; left; left--) { x *= x; asm volatile("" : "+r"(x)); } }
"""


def objects():
    source = BUILDS / "source"
    if not (source / "compiled").exists():
        print("Building Lua, once.", flush=True)
        programs.write_inputs()
        programs.unpack("lua5.4", BUILDS)
        for name, (file, line) in SITES.items():
            before, after = (source / "src" / file).read_text().split(line)
            (source / "src" / file).write_text(
                before + line + EXTRA_WORK.replace("NAME", name) + after
            )
        lua = programs.PROGRAMS["Lua"]
        script = f"gcc -O2 -w {lua.flags} -c {lua.sources} && touch compiled"
        subprocess.run(["sh", "-c", script], cwd=source, check=True)
    return sorted(source.glob("*.o"))


def build(name, site=None, amount=0):
    """Each has a folder and a name of its own."""
    linked, program = objects(), BUILDS / name / f"lua-{name}"
    program.parent.mkdir(exist_ok=True)
    amounts = "".join(
        f'long planted_{one} __attribute__((section(".data"))) = {amount * (one == site)};'
        for one in SITES
    )
    command = ["gcc", "-o", program, *linked, "-lm", "-xc", "-"]
    subprocess.run(command, input=amounts, text=True, check=True)
    return program


def side_by_side(old, new, rounds):
    """The CPU seconds of the two in each round. The scheduler lets them take turns."""
    pinned, found = ("taskset", "-c", str(max(os.sched_getaffinity(0)))), []
    for number in range(rounds):
        order = (old, new)[:: -1 if number % 2 else 1]
        pids = {
            one: os.posix_spawnp("taskset", [*pinned, one, SCRIPT], os.environ) for one in order
        }
        used = {one: sum(os.wait4(pid, 0)[2][:2]) for one, pid in pids.items()}
        found.append((used[old], used[new]))
    return found


def planted_build(old, site):
    trial = 40_000
    extra = median(b / a - 1 for a, b in side_by_side(old, build(site, site, trial), 9))
    return build(site, site, round(trial * PLANTED / extra))


def record(folder, *words, **facts):
    began = time.monotonic()
    command = [KERNTAX, "run", "-o", folder, *words]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    facts["seconds"] = time.monotonic() - began
    folder.with_suffix(".json").write_text(json.dumps(facts))


def record_tries(part, tries, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if part == "guest":
        for number in range(tries):
            record(folder / f"{number:02}", *comparing_arguments(unpacked()[-1]))
        return
    old, sites = build("old"), list(SITES)[:tries] if part == "planted" else [None]
    builds = {site: planted_build(old, site) if site else build("same") for site in sites}
    for number in range(tries):
        site = sites[number % len(sites)]
        sizes = [1e9 * (b - a) for a, b in side_by_side(old, builds[site], 12)] if site else []
        commands = f"--command=old={old} {SCRIPT}", f"--command=new={builds[site]} {SCRIPT}"
        record(folder / f"{number:02}", *commands, site=site, sizes=sizes)


def analysed(folder):
    files = sorted(folder.glob("*.json"))
    if not files:
        sys.exit(f"{folder} has no recordings. Leave out --again.")
    for file in files:
        command = [KERNTAX, "compare", "--json", file.with_suffix("")]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        yield json.loads(file.read_text()) | json.loads(printed)["comparisons"][0]


def in_words(one, row):
    percents = (
        100 * ns / one["function_search"]["cpu_ns"] for ns in (row["delta_ns"], *row["delta_ns_ci"])
    )
    return "{} {:+.2f}% ({:+.2f} to {:+.2f})".format(row["name"], *percents)


def verdict(what, results, least=0.9):
    met = sum(results) >= least * len(results)
    outcome = "met" if met else "MISSED"
    print(f"{what}: {sum(results)} of {len(results)}; target {least:.0%}: {outcome}")
    return met


def judge_planted(tries):
    leads, holds = [], []
    for one in tries:
        sizes = [size for other in tries if other["site"] == one["site"] for size in other["sizes"]]
        truth, error = fmean(sizes), 2 * stdev(sizes) / len(sizes) ** 0.5
        cpu_ns = one["function_search"]["cpu_ns"]
        first = next(iter(one["functions"]), None)
        leads.append(bool(first) and first["name"] == one["site"])
        low, high = first["delta_ns_ci"] if first else (0, 0)
        holds.append(leads[-1] and low <= truth <= high)
        print(
            f"{one['site']}, truly {truth / cpu_ns:+.2%} +/- {error / cpu_ns:.2%}: "
            f"{in_words(one, first) if first else 'no row'}; {len(one['functions'])} row(s), "
            f"headline {one['mean_pct']:+.2f}%, {one['runs']} bare and "
            f"{one['function_search']['runs']} sample rounds, {one['seconds']:.0f} s"
        )
    quick = [one["seconds"] <= MOST_SECONDS for one in tries]
    print(f"Median time: {median(one['seconds'] for one in tries):.0f} s")
    checks = verdict("Leads the table", leads), verdict("Leads, and holds its size", holds)
    return verdict(f"Within {MOST_SECONDS} s", quick, 1) and all(checks)


def judge_same(tries):
    for one in tries:
        search = one["function_search"]
        rows = ", ".join(in_words(one, row) for row in one["functions"]) or "empty"
        reach = search["detectable_ns"] / search["cpu_ns"]
        print(f"{rows}; would show {reach:.1%}; {one['seconds']:.0f} s")
    return verdict("Empty", [not one["functions"] and not one["callers"] for one in tries])


def judge_guest(tries):
    leads = []
    for one in tries:
        kernel = [row for row in one["functions"] if row["space"] == "kernel"]
        leads.append(bool(kernel) and kernel[0]["name"].startswith(CLEARS_PAGES))
        rows = ", ".join(in_words(one, row) for row in kernel[:3]) or "no row"
        print(f"headline {one['mean_pct']:+.1f}%: {rows}; {one['seconds']:.0f} s")
    return verdict(f"{CLEARS_PAGES}* leads the kernel's functions", leads, 1)


def simulate(trials):
    print(f"{'':26}not empty  false rows  intervals missed  3% found in a function with 25%, 4%")
    many, worst = {rank: 0.4 * SHARES[rank] for rank in range(0, len(SHARES), 2)}, 0
    for name, setting in SETTINGS.items():
        one = {rank: tally(setting, {rank: PLANTED}, trials // 3, rank + 1) for rank in (0, 4)}
        changed = [*one.values(), tally(setting, many, trials // 3, 9)]
        rates = (
            fmean(tally(setting, {}, trials).false_shares),
            fmean(share for found in changed for share in found.false_shares),
            fmean(share for found in changed for share in found.missing_shares),
        )
        power = ", ".join(f"{fmean(lead == r for lead in t.leads):.0%}" for r, t in one.items())
        print("{:26}{:9.1%}{:12.1%}{:18.1%}  {}".format(name, *rates, power), flush=True)
        worst = max(worst, *rates)
    print(f"The worst rate is {worst:.1%}; target 5%: {'met' if worst <= 0.05 else 'MISSED'}")
    return worst <= 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=USUAL_TRIES, help="only this one")
    parser.add_argument("tries", nargs="?", type=int)
    parser.add_argument("--keep", type=Path, default=ROOT / "build/bench-functions", metavar="DIR")
    parser.add_argument(
        "--again", action="store_true", help="analyse what was kept; record nothing"
    )
    args = parser.parse_args()
    judges, met = {"planted": judge_planted, "same": judge_same, "guest": judge_guest}, []
    for part in [args.part] if args.part else USUAL_TRIES:
        print(f"\n{part}", flush=True)
        tries, folder = args.tries or USUAL_TRIES[part], args.keep / f"functions-{part}"
        if part in judges and not args.again:
            record_tries(part, tries, folder)
        met.append(judges[part](list(analysed(folder))) if part in judges else simulate(tries))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
