"""Recordings of the imaginary machine with a sample pass, whose every function's time is known."""

import numpy as np

from kerntax.recording.format import FRAME_KINDS, RUN_STREAMS, SAMPLE_FLAGS, STREAMS
from tests.unit.recordings import World, write_recording
from tests.unit.whole_recordings import read_lines, write_lines

PERIOD_NS = 500_000
MS = 1e6


def write_sampled(
    folder,
    profiles,
    *,
    rounds=20,
    wander=0.15,
    noise=0.01,
    slowness=1.0,
    seed=0,
    worlds=None,
    cut_short=False,
    overhead=None,
    amounts=None,
    set_up=None,
    lost=None,
    **options,
):
    """`profiles` has each mode's stacks, as `main;parse@libc.so.6;vfs_read@k`, with ms per run.

    A frame is in the file `app` unless it names one, or `k` for the kernel. The machine's speed
    differs by `wander` between rounds, and by `noise` between a round's runs. Under the sampler a
    mode takes `overhead` times as long. A run of a mode does `amounts` operations. The stack
    `set_up` runs before the one tick of a run. A mode has `lost` that share of its samples. Stacks
    in a BPF program take time only under the sampler.
    """
    random = np.random.default_rng(seed)
    speeds = {name: random.lognormal(0, wander, rounds) for name in ("bare", "sample")}
    amounts, overhead = amounts or {}, overhead or {}

    def times_ns(run):
        speed = slowness * speeds[run["pass"]][run["round"]] * random.lognormal(0, noise)
        speed *= overhead.get(run["mode"], 1) if run["pass"] == "sample" else 1
        return (
            np.array([*profiles[run["mode"]].values()]) * MS * speed * amounts.get(run["mode"], 1)
        )

    options |= {"tick": "marker"} if set_up else {}
    options |= {"ops_pattern": "([0-9]+) ops"} if amounts else {}
    made = worlds or dict.fromkeys(profiles, World())
    write_recording(folder, made, rounds=rounds, seed=seed, **options)
    lines, names = read_lines(folder / "runs.jsonl"), read_lines(folder / "names.jsonl")
    bare = [run for run in lines if run["pass"] == "bare"]
    empty = {stream: [0, 0] for stream in RUN_STREAMS}
    sampled = [run | {"pass": "sample", "weight_unit": "ns", "rows": dict(empty)} for run in bare]
    tree = _Tree(names)
    leaves = {mode: np.array([*map(tree.leaf, stacks)]) for mode, stacks in profiles.items()}
    samples, ticks, stored = [], [], 0
    for run in bare + sampled:
        each_ns = times_ns(run)
        if run["pass"] == "bare":
            each_ns *= ["bpf_prog_" not in stack for stack in profiles[run["mode"]]]
        start_ns, length_ns = run["start_ns"], round(each_ns.sum())
        run |= {"cpu_ns": length_ns, "end_ns": start_ns + length_ns}
        run |= {"ops": amounts[run["mode"]]} if amounts else {}
        early = np.array([stack == set_up for stack in profiles[run["mode"]]])
        if set_up:
            run["rows"]["ticks"] = [len(ticks), len(ticks) + 1]
            ticks.append((start_ns + round(each_ns[early].sum()), run["end_ns"], 0, 9))
        if run["pass"] == "sample":
            count = int(length_ns / PERIOD_NS + random.random())
            if missing := round(count * (lost or {}).get(run["mode"], 0)):
                run["lost"], count = {"records": missing}, count - missing
            which = random.choice(len(each_ns), count, p=each_ns / each_ns.sum())
            rows = np.zeros(count, STREAMS["samples"])
            rows["stack"], rows["weight"], rows["own_tid"] = (
                leaves[run["mode"]][which],
                PERIOD_NS,
                9,
            )
            rows["time_ns"] = np.where(early[which], start_ns, run["end_ns"])
            rows["leaf_offset"] = random.integers(0, 4096, count)
            in_kernel = np.array([stack.endswith("@k") for stack in profiles[run["mode"]]])
            rows["flags"] = in_kernel[which] | SAMPLE_FLAGS["cut_short"] * cut_short
            run["rows"]["samples"] = [stored, stored := stored + count]
            samples.append(rows.tobytes())
    (folder / "samples.bin").write_bytes(b"".join(samples))
    np.array(ticks, STREAMS["ticks"]).tofile(folder / "ticks.bin")
    np.array(tree.rows, STREAMS["stacks"]).tofile(folder / "stacks.bin")
    write_lines(folder / "runs.jsonl", [*(lines if worlds else bare), *sampled])
    write_lines(folder / "names.jsonl", list(tree.names))
    return folder


class _Tree:
    def __init__(self, names):
        self.names = {name: number for number, name in enumerate(names)}
        self.rows, self.places = [(0, 0, 0, 0)], {}

    def leaf(self, stack):
        row = self._child(0, "work", "", "process")
        for frame in stack.split(";"):
            name, _, file = frame.partition("@")
            place = ("[kernel]", "kernel") if file == "k" else (file or "app", "user")
            row = self._child(row, name, *place)
        return row

    def _child(self, parent, name, module, kind):
        words = (self.names.setdefault(word, len(self.names)) for word in (name, module))
        row = parent, *words, FRAME_KINDS.index(kind)
        if row not in self.places:
            self.places[row] = len(self.rows)
            self.rows.append(row)
        return self.places[row]
