"""The profiles of a recording: time per run, in each mode."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from kerntax.explain.guards import check_mode, commands_compared
from kerntax.explain.pair import Comparison
from kerntax.explain.prices.thunks import thunk_prices
from kerntax.explain.samples import Weighed, cpu_samples, samples_and_stacks
from kerntax.explain.tax import CROSSINGS, extra_costs, whole_costs
from kerntax.explain.ticks.placement import windows
from kerntax.model.notices import Notice
from kerntax.model.states import Kind
from kerntax.recording import RecordedMode, load_modes
from kerntax.recording.sides import counterparts
from kerntax.stacks.perf_script import JIT
from kerntax.stacks.profile import Frame, Profile, Stack

PASS_OF_KIND = {"cpu": "sample", "tax": "tax", "offcpu": "offcpu", "slowest": "sample"}
SLOWEST_SHARE = 0.05

_NOTABLE_UNNAMED_SHARE = 0.05
_ROLES = {"server": Frame("server", "", "process"), "command": Frame("client", "", "process")}
_ABOUT_BARE_PASSES = ("other-tracer",)
_WAITS = {Kind.BLOCKED: "[blocked]", Kind.RUNQUEUE: "[waiting for a CPU]"}


def load_profiles(path: Path, kind: str, *, whole_tax: bool = False) -> dict[str, Profile]:
    """Each mode of a recording that has such stacks, by name. The first mode is the baseline."""
    return profiles_of(load_modes([(None, path)]), kind, whole_tax=whole_tax)


def profiles_of(
    modes: Sequence[RecordedMode],
    kind: str,
    baseline: str | None = None,
    *,
    whole_tax: bool = False,
    known: Sequence[Comparison] = (),
) -> dict[str, Profile]:
    """As `load_profiles`. With `whole_tax`, no mode's tax is weighed against the baseline's."""
    several = len({mode.workload for mode in modes}) > 1
    baseline = modes[0].name if baseline is None and modes else baseline
    against = {} if whole_tax or baseline is None else counterparts(modes, baseline)
    named = {(mode.workload, mode.name): mode for mode in modes}
    profiles = {}
    for mode in modes:
        name = f"{mode.workload} ({mode.name})" if several else mode.name
        other = named.get((mode.workload, against.get(mode.name, "")))
        # Crossings cost two commands the same, so only their whole cost tells them apart.
        if other and commands_compared(other.conditions(), mode.conditions()):
            other = None
        if profile := profile_of(mode, kind, other, name=name, known=known):
            profiles[name] = profile
    return profiles


def profile_of(
    mode: RecordedMode,
    kind: str = "cpu",
    baseline: RecordedMode | None = None,
    *,
    name: str = "",
    known: Sequence[Comparison] = (),
) -> Profile | None:
    """One of `PASS_OF_KIND`'s profiles, or None if the recording lacks what it needs.

    A tax profile weighs what each crossing costs more than in `baseline`, or else its whole cost.
    `known` compared save comparing the two again.
    """
    runs = mode.runs_of(PASS_OF_KIND[kind])
    if runs.empty or (kind == "slowest" and mode.first.manifest.tick_type is None):
        return None
    weighed: Weighed | None
    if kind == "tax":
        samples, stacks = samples_and_stacks(mode, "tax")
        weighed = _tax(samples, mode, None if baseline is mode else baseline, known)
    elif kind == "offcpu":
        samples, stacks = samples_and_stacks(mode, "offcpu")
        weighed = _off_cpu(samples)
    else:
        weighed, stacks = cpu_samples(mode)
        weighed = _slowest(mode, weighed) if kind == "slowest" else weighed
    if weighed is None:
        return None

    rows = weighed.samples[weighed.samples["weight"] > 0]
    rows = rows.assign(weight=rows["weight"] / len(runs))
    emulated = any(part.recording.machine.emulated for part in mode.parts)
    weights = _weights(rows, stacks, by_role=bool(mode.first.manifest.server))
    notices = (n for n in check_mode(mode) if n.code not in _ABOUT_BARE_PASSES)
    return Profile(
        title=weighed.title + " (emulated)" * emulated,
        mode=name or mode.name,
        weights=weights,
        samples=len(rows),
        truncated=math.fsum(rows.loc[rows["cut_short"], "weight"]),
        notices=(*notices, *_unnamed_code(weights, name or mode.name)),
        notes=weighed.notes,
        thunks=tuple(thunk_prices(mode)) if kind == "cpu" else (),
    )


def _unnamed_code(weights: dict[Stack, float], name: str) -> Iterator[Notice]:
    unnamed = math.fsum(w for stack, w in weights.items() if stack[-1].name == JIT)
    share = unnamed / (math.fsum(weights.values()) or 1)
    if share > _NOTABLE_UNNAMED_SHARE:
        yield Notice(
            "jit-unnamed",
            f"{share:.0%} of {name} is in generated code that has no name. "
            "Have the runtime write /tmp/perf-PID.map.",
        )


def _weights(rows: pd.DataFrame, stacks: dict[int, Stack], *, by_role: bool) -> dict[Stack, float]:
    sums = rows.groupby(["stack", "role", "top"], observed=True)["weight"].sum()
    weights: defaultdict[Stack, float] = defaultdict(float)
    for (stack, role, top), weight in zip(sums.index, sums.tolist(), strict=True):
        below = (_ROLES[role],) if by_role else ()
        above = (Frame(top, "", "transition"),) if top else ()
        weights[*below, *stacks[stack], *above] += weight
    return dict(weights)


def _slowest(mode: RecordedMode, cpu: Weighed) -> Weighed | None:
    ticks = windows(mode, "sample")
    if ticks.empty:
        return None
    lengths = ticks["end_ns"] - ticks["start_ns"]
    slow = ticks.loc[lengths.nlargest(math.ceil(SLOWEST_SHARE * len(ticks))).index]
    slow = slow.sort_values(["run", "start_ns"])
    # Ticks of several threads overlap, so a sample is inside if any earlier one is still open.
    slow = slow.assign(open_until_ns=slow.groupby("run")["end_ns"].cummax())
    samples = pd.merge_asof(
        cpu.samples.sort_values("time_ns", kind="stable"),
        slow[["run", "start_ns", "open_until_ns"]].sort_values("start_ns", kind="stable"),
        left_on="time_ns",
        right_on="start_ns",
        by="run",
    )
    note = (
        f"Only the slowest {len(slow):,} of the sample pass's {len(ticks):,} ticks. "
        "Time that they spent off the CPU is not here."
    )
    inside = samples[samples["time_ns"] <= samples["open_until_ns"]]
    return Weighed("CPU time in the slowest ticks", inside, (note, *cpu.notes))


def _tax(
    samples: pd.DataFrame,
    mode: RecordedMode,
    baseline: RecordedMode | None,
    known: Sequence[Comparison],
) -> Weighed | None:
    costs = extra_costs(baseline, mode, known) if baseline else whole_costs(mode)
    if costs is None:
        return None
    each_ns = {name: costs[state] for state, name in CROSSINGS.items() if state in costs}
    listed = ", ".join(f"{name} {cost:,.0f} ns" for name, cost in each_ns.items()) or "nothing"
    title = "Cost of entering the kernel"
    notes = [f"Each crossing weighs its whole cost, not a difference: {listed}."]
    if baseline:
        title = "Extra cost of entering the kernel"
        notes = [f"Each crossing weighs what it costs more than in {baseline.name}: {listed}."]
        if same := [name for name in CROSSINGS.values() if name not in each_ns]:
            notes[0] += f" No rise was measured for: {', '.join(same)}."
    if mode.runs_of("ledger").empty:
        notes.append("Switches of address space are left out: only a ledger pass can time them.")

    kind, name = samples["kind"].astype(str), samples["name"].astype(str)
    # The probe fires before the kernel knows what kind of fault it is.
    top = ("[" + kind + ": " + name + "]").mask(kind == Kind.FAULT, "[fault]")
    crossing = kind.mask(kind == Kind.SWITCH, name + " switch")
    weight = samples["weight"] * crossing.map(each_ns).astype(float).fillna(0)
    return Weighed(title, samples.assign(top=top, weight=weight), tuple(notes))


def _off_cpu(samples: pd.DataFrame) -> Weighed:
    note = "Summed over threads, so it can exceed a run's length. Short waits are sampled."
    top = samples["kind"].astype(str).map(_WAITS).fillna("")
    return Weighed("Time off the CPU", samples.assign(top=top), (note,))
