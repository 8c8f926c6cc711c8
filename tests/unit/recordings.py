"""Write a recording of an imaginary machine, whose every cost is known."""

import json
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kerntax.model.states import RECORDED_KINDS
from kerntax.recording.format import LEDGER_FLAGS, RUN_STREAMS, SPECULATION_FLAGS, STREAMS, VERSION

REPORTS = "machine/sys/devices/system/cpu/vulnerabilities"
MITIGATED = {
    "ibpb": {"SpeculationIndirectBranch": "conditional disabled"},
    "ssbd": {"Speculation_Store_Bypass": "thread mitigated"},
}
MITIGATED["ssbd+ibpb"] = MITIGATED["ssbd"] | MITIGATED["ibpb"]


@dataclass(frozen=True)
class World:
    """What one run does, and what each thing truly costs, in nanoseconds."""

    user: float = 5e6
    reads: int = 10_000
    read: float = 400
    faults: int = 1000
    fault: float = 900
    switches: int = 2000
    switch: float = 300
    syscall_entry: float = 100
    fault_entry: float = 250
    probe: float = 70
    cold_probes: float = 0  # extra for each switch
    interrupts: float = 0  # their time in all
    invisible: float = 0  # CPU time that only the bare runs have
    rivals: tuple = ()  # each task that preempts: its name, how often, and for how long in all

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def cpu_ns(self):
        return (
            self.user
            + self.interrupts
            + self.reads * (self.read + self.syscall_entry)
            + self.faults * (self.fault + self.fault_entry)
            + self.switches * self.switch
        )

    def ledger(self):
        """Kind, name, count, time and probes, as a ledger would see them."""
        entries = self.reads * self.syscall_entry + self.faults * self.fault_entry
        rows = [
            ("user", "user", 0, self.user + entries, self.reads + self.faults),
            ("syscall", "read", self.reads, self.reads * self.read, self.reads + self.switches),
            ("fault", "minor", self.faults, self.faults * self.fault, self.faults),
            ("switch", "mm", self.switches, self.switches * self.switch, self.switches),
        ]
        rows += [("softirq", "timer", 1, self.interrupts, 0)] * bool(self.interrupts)
        each_probe = self.probe + self.cold_probes * self.switches / sum(row[4] for row in rows)
        waits = [("runqueue", *rival, 0) for rival in self.rivals]
        return [(*row[:3], row[3] + row[4] * each_probe, row[4]) for row in rows] + waits

    def calibration(self):
        """Loop, bare time, added time, and the ledger's totals for one iteration."""
        probe = self.probe
        return [
            ("syscall", self.syscall_entry, 2 * probe, {"syscall": (1, probe, 1)}),
            ("fault", 500 + self.fault_entry, 2 * probe, {"fault": (1, 500 + probe, 1)}),
            ("process_ping_pong", 5000, 12 * probe + 2 * self.cold_probes, {"user": (0, 0, 12)}),
        ]


def write_recording(
    folder,
    worlds,
    *,
    rounds=10,
    ledger_rounds=None,
    noise=0.0,
    slowness=1.0,
    seed=0,
    boot="1",
    pti=False,
    lasting_ns=None,
    reporting=True,
    ticks=None,
    extra=lambda run: {},
    **manifest,
):
    """`worlds` maps each mode to its World, or to a list with one for each round in turn.

    `noise` scales each run and loop by a random factor, and `slowness` all of them alike.

    With `lasting_ns`, a run repeats its World's work for that long, and if `reporting` gives the
    repeats as operations. `ticks` maps each mode to the number of equal ticks in its World's work.
    `extra` gives more keys for a run's line.
    """
    random = np.random.default_rng(seed)
    names, ledger, threads, marks, runs, timings = [""], [], [], [], [], []

    def name_index(name):
        names.extend({name} - set(names))
        return names.index(name)

    def jitter():
        return slowness * random.lognormal(0, noise)

    for number in range(rounds):
        for mode, turns in worlds.items():
            world = turns[number % len(turns)] if isinstance(turns, list) else turns
            for pass_name in ("bare", "ledger")[: 1 + (number < (ledger_rounds or rounds))]:
                start, speed, first = len(runs) * 10**10 + 1, jitter(), (len(ledger), len(threads))
                work_ns = world.cpu_ns + world.invisible
                if pass_name == "ledger":
                    work_ns = sum(row[3] for row in world.ledger())
                repeats = round(lasting_ns / work_ns / speed) if lasting_ns else 1
                cpu_ns = round(work_ns * repeats * speed)
                if pass_name == "ledger":
                    rows = [(*row[:2], *(n * repeats for n in row[2:])) for row in world.ledger()]
                    cpu_ns, thread = round(sum(row[3] for row in rows) * speed) + 9, len(runs)
                    span = start, start + cpu_ns
                    for kind, name, count, time_ns, probes in rows:
                        flags = LEDGER_FLAGS["from_user"] * (kind == "fault")
                        other = name_index("preempted") if kind == "runqueue" else 0
                        ids = thread, name_index(name), other, count, probes, 0, 0
                        ledger.append(
                            (*span, round(time_ns * speed), *ids, RECORDED_KINDS.index(kind), flags)
                        )
                    work, asked = (
                        name_index("work"),
                        sum(SPECULATION_FLAGS.get(m, 0) for m in mode.split("+")),
                    )
                    threads.append((*span, thread, 9, 9, 9, work, work, 0, asked, name_index("/")))
                ranges = {"ledger": [first[0], len(ledger)], "threads": [first[1], len(threads)]}
                if ticks:
                    count = ticks[mode] * repeats
                    edges = np.linspace(start, start + cpu_ns, count + 1).astype(int)
                    marks += [(*ends, 0, 9) for ends in pairwise(edges)]
                    ranges["ticks"] = [len(marks) - count, len(marks)]
                runs.append(
                    {"mode": mode, "pass": pass_name, "round": number, "start_ns": start}
                    | {"end_ns": start + cpu_ns, "cpu_ns": cpu_ns, "server_cpu_ns": 0}
                    | {"stolen_ns": 0, "lost": {}, "output": "output/0000.log"}
                    | {"rows": {stream: [0, 0] for stream in RUN_STREAMS} | ranges}
                    | ({"ops": repeats} if lasting_ns and reporting else {})
                )
                runs[-1] |= extra(runs[-1])
            for loop, bare_ns, added_ns, totals in world.calibration():
                for traced in False, True:
                    speed = jitter()
                    kinds = {
                        kind: {
                            "count": 100 * n,
                            "time_ns": round(100 * t * speed),
                            "probes": 100 * p,
                        }
                        for kind, (n, t, p) in totals.items()
                    }
                    timings.append(
                        {"mode": mode, "round": number, "loop": loop, "pages": 0, "traced": traced}
                        | {"each_ns": (bare_ns + traced * added_ns) * speed, "iterations": 100}
                        | {"ledger": kinds if traced else {}}
                    )

    modes = [
        {"name": m, "text": m, "kernel_arguments": "", "task_status": MITIGATED.get(m, {})}
        for m in worlds
    ]
    manifest = {
        "format": "kerntax",
        "version": VERSION,
        "complete": True,
        "created": "",
        "arguments": [],
        "command": ["work"],
        "resolution_ns": 10**8,
        "modes_named": True,
        "modes": modes,
        "warnings": {},
        **({"ops_pattern": "([0-9]+) ops"} if lasting_ns and reporting else {}),
        **({"tick": "marker"} if ticks else {}),
        **manifest,
    }
    streams = {"ledger": ledger, "threads": threads, "ticks": marks, "stacks": [(0, 0, 0, 0)]}
    lines = {"runs": runs, "calibration": timings, "names": names}
    files = {
        "manifest.json": json.dumps(manifest),
        "output/0000.log": "",
        **{f"{name}.jsonl": "".join(f"{json.dumps(x)}\n" for x in lines[name]) for name in lines},
        **{
            f"{name}.bin": np.array(streams.get(name, []), row).tobytes()
            for name, row in STREAMS.items()
        },
        "machine/proc/cmdline": "quiet" if pti else "nopti",
        "machine/proc/sys/kernel/random/boot_id": boot,
        f"{REPORTS}/meltdown": "Mitigation: PTI" if pti else "Vulnerable",
        f"{REPORTS}/spectre_v2": "Mitigation: Retpolines; IBPB: conditional; STIBP: disabled",
        f"{REPORTS}/spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl",
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def suite_document(workloads, **more):
    """The suite.json of a folder whose recordings are all in 001."""
    boot = {"folder": "001", "boot_mode": "default", "turn": 0, "machine": ""}
    known = {"format": "kerntax-suite", "version": 1, "suite": "trial", "workloads": workloads}
    return known | {"boots": [boot | {"options": {}, "modes": []}]} | more
