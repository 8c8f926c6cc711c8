"""The profiles of a recording: time per run, in each mode."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from kerntax.explain.bill.billing import bill_among
from kerntax.explain.bill.results import Bill
from kerntax.explain.frames import fetch_notices
from kerntax.explain.guards import check_mode
from kerntax.explain.prices.thunks import ThunkCost, thunk_costs, thunk_prices
from kerntax.explain.samples import Weighed, cpu_samples, samples_and_stacks
from kerntax.explain.study import Study, load_study
from kerntax.explain.tax import taxed
from kerntax.explain.ticks.placement import windows
from kerntax.model.states import Kind, State
from kerntax.recording import RecordedMode, load_modes
from kerntax.stacks.profile import Frame, Part, Profile, Stack
from kerntax.stacks.runtimes import missing_flags
from kerntax.stacks.stack_states import sampled_as, sleep_of, state_of

PASS_OF_KIND = {"cpu": "sample", "tax": "tax", "offcpu": "offcpu", "slowest": "sample"}
SLOWEST_SHARE = 0.05
THUNKS = "thunks"
"""With a mitigation, a space and a payer, the part of a CPU profile that is at those thunks."""

_ROLES = {"server": Frame("server", "", "process"), "command": Frame("client", "", "process")}
_ABOUT_BARE_PASSES = ("other-tracer",)
_WAITS = {Kind.BLOCKED: "[blocked]", Kind.RUNQUEUE: "[waiting for a CPU]"}


def load_profiles(path: Path, kind: str) -> dict[str, Profile]:
    """Each mode of a recording that has such stacks, by name. The first mode is the baseline."""
    if kind != "tax":
        return profiles_of(load_modes([(None, path)]), kind)
    study = load_study([(None, path)])
    return profiles_of(study.recorded, kind, lambda mode: bill_among(mode, study))


def every_profile(modes: Sequence[RecordedMode], study: Study) -> list[tuple[str, Profile]]:
    """Each kind of profile that some of a study's modes have, with the name of the kind."""
    return [
        (kind, profile)
        for kind in PASS_OF_KIND
        for profile in profiles_of(modes, kind, lambda mode: bill_among(mode, study)).values()
    ]


def profiles_of(
    modes: Sequence[RecordedMode],
    kind: str,
    bill_of: Callable[[RecordedMode], Bill | None] = lambda _: None,
) -> dict[str, Profile]:
    """As `load_profiles`. A tax profile shows the lines of each mode's bill."""
    several = len({mode.workload for mode in modes}) > 1
    profiles = {}
    for mode in modes:
        name = f"{mode.workload} ({mode.name})" if several else mode.name
        bill = bill_of(mode) if kind == "tax" and len(mode.runs_of(kind)) else None
        if profile := profile_of(mode, kind, bill, name=name):
            profiles[name] = profile
    return profiles


def profile_of(
    mode: RecordedMode, kind: str = "cpu", bill: Bill | None = None, *, name: str = ""
) -> Profile | None:
    """One of `PASS_OF_KIND`'s profiles, or None if the recording lacks what it needs."""
    runs = mode.runs_of(PASS_OF_KIND[kind])
    if runs.empty or (kind == "slowest" and mode.first.manifest.tick_type is None):
        return None
    weighed: Weighed | None
    if kind == "tax":
        weighed, stacks = taxed(mode, bill) or (None, {})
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
    by_role = bool(mode.first.manifest.server)
    weights = _weights(rows, stacks, by_role=by_role)
    parts = {} if kind == "tax" else _by_state(rows, stacks, by_role=by_role)
    for thunk in thunk_costs(mode) if kind == "cpu" else ():
        parts |= _by_payer(rows, stacks, thunk, by_role=by_role)
    notices = (n for n in check_mode(mode) if n.code not in _ABOUT_BARE_PASSES)
    return Profile(
        title=weighed.title + " (emulated)" * emulated,
        mode=name or mode.name,
        weights=weights,
        samples=len(rows[["run", "time_ns"]].drop_duplicates()) if kind == "tax" else len(rows),
        truncated=math.fsum(rows.loc[rows["cut_short"], "weight"]),
        notices=(*notices, *fetch_notices(mode), *missing_flags(weights, name or mode.name)),
        notes=weighed.notes,
        thunks=tuple(thunk_prices(mode)) if kind == "cpu" else (),
        parts=parts,
    )


def with_parts(profile: Profile, parts: Mapping[Part, Iterable[Stack]]) -> Profile:
    """With more parts, each with all the weight of its stacks, in whichever role they ran."""
    roles, weights = (None, *_ROLES), profile.weights
    added = {}
    for part, stacks in parts.items():
        drawn = (_drawn(stack, role, "") for stack in stacks for role in roles)
        added[part] = {stack: weight for stack in drawn if (weight := weights.get(stack))}
    return replace(profile, parts={**profile.parts, **added})


def _weights(rows: pd.DataFrame, stacks: dict[int, Stack], *, by_role: bool) -> dict[Stack, float]:
    sums = rows.groupby(["stack", "role", "top"], observed=True)["weight"].sum()
    weights: defaultdict[Stack, float] = defaultdict(float)
    for (stack, role, top), weight in zip(sums.index, sums.tolist(), strict=True):
        weights[_drawn(stacks[stack], role if by_role else None, top)] += weight
    return dict(weights)


def _drawn(stack: Stack, role: str | None, top: str) -> Stack:
    below = (_ROLES[role],) if role else ()
    above = (Frame(top, "", "transition"),) if top else ()
    return *below, *stack, *above


def _by_state(
    rows: pd.DataFrame, stacks: dict[int, Stack], *, by_role: bool
) -> dict[Part, dict[Stack, float]]:
    sums = rows.groupby(["stack", "role", "top", "name"], observed=True)["weight"].sum()
    parts: dict[Part, dict[Stack, float]] = {}
    for (row, role, top, syscall), weight in zip(sums.index, sums.tolist(), strict=True):
        stack = _drawn(stacks[row], role if by_role else None, top)
        if top == _WAITS[Kind.RUNQUEUE]:
            state = sampled_as(State(Kind.RUNQUEUE.value, ""))
        else:
            state = (sleep_of if top == _WAITS[Kind.BLOCKED] else state_of)(stack, syscall)
        weights = parts.setdefault(state, {})
        weights[stack] = weights.get(stack, 0) + weight
    return parts


def _by_payer(
    rows: pd.DataFrame, stacks: dict[int, Stack], thunk: ThunkCost, *, by_role: bool
) -> dict[Part, dict[Stack, float]]:
    rows = rows.join(pd.Series(thunk.samples, name="payer", dtype=object), how="inner")
    sums = rows.groupby(["payer", "stack", "role", "top"], observed=True)["weight"].sum()
    parts: dict[Part, dict[Stack, float]] = {}
    for (payer, row, role, top), weight in zip(sums.index, sums.tolist(), strict=True):
        stack = _drawn(stacks[row], role if by_role else None, top)
        weights = parts.setdefault((THUNKS, thunk.mitigation, thunk.space, payer), {})
        weights[stack] = weights.get(stack, 0) + weight
    return parts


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


def _off_cpu(samples: pd.DataFrame) -> Weighed:
    note = "Summed over threads, so it can exceed a run's length. Short waits are sampled."
    top = samples["kind"].astype(str).map(_WAITS).fillna("")
    return Weighed("Time off the CPU", samples.assign(top=top), (note,))
