"""What retpolines, return thunks and their like cost: their samples times a calibrated factor."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import pandas as pd
from scipy.special import gammaincinv

from kerntax.explain.caching import once_per_mode
from kerntax.explain.ledger.totals import timed_totals_of
from kerntax.explain.prices.demand import Demand, demand_of
from kerntax.explain.prices.thunk_factors import Factor, find_factor, form_of, shows_waits
from kerntax.explain.prices.thunk_samples import thunk_samples
from kerntax.explain.samples import sampled_by_perf
from kerntax.machine.mitigations.detect import variants_in_force
from kerntax.model.errors import InputError
from kerntax.model.states import Kind
from kerntax.recording import RecordedMode
from kerntax.stacks.profile import ThunkPrice
from kerntax.statistics.intervals import Interval

Space = Literal["kernel", "user"]
THUNK_MITIGATIONS = ("retpoline", "rethunk", "call-depth", "its")
MASKED = "[with interrupts masked]"

_TAIL = 0.025
# The least, the likeliest and the most C functions that return with interrupts masked in one
# crossing, as in arch/x86/entry and kernel/entry. It depends on the release and on inlining.
_RETURNS_IN_SYSCALL = (1, 3, 6)
_RETURNS_IN_EXCEPTION = (5, 8, 11)
# How thick with thunks other masked code is, beside the kernel code that a timer sees. Much of its
# time goes to single slow instructions, such as writes to CR3 and to the APIC.
_MASKED_DENSITY = (0.0, 0.5, 1.0)


class Payer(NamedTuple):
    """A function that branches through a thunk or is returned to by one, with its part."""

    name: str
    cost_ns: float


@dataclass(frozen=True)
class ThunkCost:
    """One mitigation's thunks in the kernel or in user code, per run, on the bare runs' scale.

    `sampled_ns` is the time in the thunks and in the wait after them, and `factor` what a
    nanosecond of that costs in all. `each_ns` is the price of a pass through them in the
    calibration; samples give no `count` of passes. `cost_ns` is None if they could not be priced:
    `note` then says why, and there are no `payers` and no `by_process`.
    """

    mitigation: str
    space: Space
    sampled_ns: float
    factor: float | None = None
    count: float | None = None
    each_ns: float | None = None
    cost_ns: float | None = None
    cost_ns_ci: Interval | None = None
    note: str = ""
    payers: tuple[Payer, ...] = ()
    by_process: Mapping[str, float] = field(default_factory=dict)
    stacks: Mapping[int, float] = field(default_factory=dict)  # each one's share of the cost
    samples: Mapping[int, str] = field(default_factory=dict)  # `cpu_samples`' rows, with payers


def thunk_costs(
    mode: RecordedMode, calibrations: Sequence[RecordedMode] = ()
) -> tuple[ThunkCost, ...]:
    """A cost for each thunk mitigation in force in the kernel, and each seen in user code.

    `calibrations` are others of the same machine, for a recording that has no factor of its own.
    """
    return _thunk_costs(mode, *(other for other in calibrations if other is not mode))


def thunk_prices(mode: RecordedMode) -> Iterator[ThunkPrice]:
    """For a profile: those of `thunk_costs` that were sampled, or that cost something."""
    for cost in thunk_costs(mode):
        if not (cost.sampled_ns or cost.cost_ns):
            continue
        cpu_ns = float(_Workload.of(mode).samples["ns"].sum())
        low_ns, high_ns = cost.cost_ns_ci or (0, 0)
        yield ThunkPrice(
            name=cost.mitigation + " (in programs)" * (cost.space == "user"),
            share=None if cost.cost_ns is None else cost.cost_ns / cpu_ns,
            share_range=(low_ns / cpu_ns, high_ns / cpu_ns),
            payers=tuple((name, cost_ns / cpu_ns) for name, cost_ns in cost.payers),
            note=cost.note,
        )


@once_per_mode
def _thunk_costs(mode: RecordedMode, *calibrations: RecordedMode) -> tuple[ThunkCost, ...]:
    variants = variants_in_force(mode.first.machine)
    forms = {name: form_of(name, variants[name]) for name in THUNK_MITIGATIONS if name in variants}
    if mode.runs_of("sample").empty or thunk_samples(mode).empty:
        note = "the recording has no samples, so record again with `sample` among the --passes"
        return tuple(ThunkCost(name, "kernel", 0.0, note=note) for name in forms)
    workload = _Workload.of(mode)
    in_user = workload.rows("user")
    seen = {*in_user["inside"], *in_user["after"]}
    in_programs = {name: form_of(name) for name in ("retpoline", "rethunk") if name in seen}
    sources = (mode, *calibrations)
    return (
        *_costs(workload, "kernel", forms, sources),
        *_costs(workload, "user", in_programs, sources),
    )


@dataclass(frozen=True, eq=False)
class _Workload:
    """A mode's `thunk_samples`, each with its `ns` in a bare run."""

    mode: RecordedMode
    samples: pd.DataFrame
    demand: Demand | None
    in_cycles: bool

    @classmethod
    def of(cls, mode: RecordedMode) -> "_Workload":
        sampled, bare, demand = mode.runs_of("sample"), mode.runs_of("bare"), None
        with suppress(InputError):
            demand = demand_of(mode)
        cpu_ns = demand.cpu_ns if demand else (bare if len(bare) else sampled)["cpu_ns"].mean()
        samples = thunk_samples(mode)
        in_cycles = bool((sampled["weight_unit"] == "cycles").all())
        return cls(mode, samples.assign(ns=samples["share"] * cpu_ns), demand, in_cycles)

    def rows(self, space: Space) -> pd.DataFrame:
        return self.samples[self.samples["space"] == space]

    def time_ns(self, space: Space) -> float:
        """A few samples can miss all of the kernel's time, which the ledger does not."""
        sampled_ns = float(self.rows(space)["ns"].sum())
        if space == "user" or self.demand is None or self.demand.user_ns is None:
            return sampled_ns
        in_user_ns = float(self.rows("user")["ns"].sum())
        return sampled_ns or min(self.demand.cpu_ns - self.demand.user_ns, in_user_ns)


@dataclass(frozen=True, eq=False)
class _Part:
    """A part of a cost, with how much less and more each of its doubts could make it."""

    best_ns: float
    doubts_ns: tuple[Interval, ...]
    by_process: "pd.Series[float]"  # in proportion


def _costs(
    workload: _Workload, space: Space, forms: Mapping[str, str], sources: Sequence[RecordedMode]
) -> Iterator[ThunkCost]:
    costs = [_cost(workload, space, name, form, sources) for name, form in forms.items()]
    room_ns = workload.time_ns(space)
    scale = min(1, room_ns / (math.fsum(cost.cost_ns or 0 for cost in costs) or 1))
    for cost in costs:
        if cost.cost_ns is None or cost.cost_ns_ci is None:
            yield cost
            continue
        low_ns, high_ns = cost.cost_ns_ci
        yield replace(
            cost,
            cost_ns=scale * cost.cost_ns,
            cost_ns_ci=(scale * low_ns, min(high_ns, room_ns)),
            payers=tuple(Payer(name, scale * part_ns) for name, part_ns in cost.payers),
            by_process={name: scale * part_ns for name, part_ns in cost.by_process.items()},
        )


def _cost(
    workload: _Workload, space: Space, name: str, form: str, sources: Sequence[RecordedMode]
) -> ThunkCost:
    rows, with_waits = workload.rows(space), shows_waits(form, workload.mode)
    inside, after = rows["inside"] == name, (rows["after"] == name) & with_waits
    at_thunk = rows[inside | (after & ~rows["one_further"])]
    background = rows[after & rows["one_further"]]
    sampled_ns = float(max(at_thunk["ns"].sum() - background["ns"].sum(), rows["ns"][inside].sum()))
    factor = find_factor(form, sources, in_cycles=workload.in_cycles)
    samples = dict(zip(at_thunk.index, at_thunk["payer"], strict=True))
    if factor is None or (with_waits and not workload.samples["examined"].all()):
        return ThunkCost(
            name, space, sampled_ns, note=_obstacle(workload.mode, form), samples=samples
        )

    seen = _seen(workload, factor, sampled_ns, at_thunk, background)
    parts = [seen]
    if space == "kernel" and not workload.in_cycles:
        parts += _masked(workload, seen, factor, on_returns=name != "retpoline")
    cost_ns = math.fsum(part.best_ns for part in parts)
    less_ns, more_ns = (
        math.hypot(*(doubt[end] for part in parts for doubt in part.doubts_ns)) for end in (0, 1)
    )
    payers = _shared(seen.best_ns, at_thunk.groupby("payer")["ns"].sum())
    payers[MASKED] = cost_ns - seen.best_ns
    by_process = pd.concat([_shared(part.best_ns, part.by_process) for part in parts])
    return ThunkCost(
        name,
        space,
        sampled_ns,
        factor=factor.best,
        each_ns=factor.each_ns,
        cost_ns=cost_ns,
        cost_ns_ci=(max(cost_ns - less_ns, 0.0), cost_ns + more_ns),
        note=_caveat(workload),
        payers=tuple(Payer(*payer) for payer in _ranked(payers).items()),
        by_process=_ranked(by_process.groupby(level=0).sum()),
        stacks=dict(_shared(seen.best_ns / (cost_ns or 1), at_thunk.groupby("stack")["ns"].sum())),
        samples=samples,
    )


def _caveat(workload: _Workload) -> str:
    return (
        "the price is the emulator's, not a CPU's" if workload.mode.first.machine.emulated else ""
    )


def _obstacle(mode: RecordedMode, form: str) -> str:
    if sampled_by_perf(mode.first.manifest):
        return "perf's samples cannot be priced, so record without --sampler perf"
    if any(trial["form"] == form for trial in mode.calibration()["thunk"].dropna()):
        return "too few of the calibration's samples fell in this thunk to give a factor"
    return "no factor was calibrated to price the samples, so record again with the calibration"


def _seen(
    workload: _Workload,
    factor: Factor,
    sampled_ns: float,
    at_thunk: pd.DataFrame,
    background: pd.DataFrame,
) -> _Part:
    """The cost in code that the sampler sees."""
    each_ns = max(factor.best, 1) * float(workload.samples["ns"].mean())
    count = len(at_thunk) + len(background)
    fewest = float(gammaincinv(count, _TAIL)) if count else 0
    most = float(gammaincinv(count + 1, 1 - _TAIL))
    # The instruction at a thunk's destination may be twice as slow as the next, or take no time.
    background_ns = factor.best * float(background["ns"].sum())
    doubts_ns = (
        (each_ns * (count - fewest), each_ns * (most - count)),
        (
            sampled_ns * (factor.best - factor.range[0]),
            sampled_ns * (factor.range[1] - factor.best),
        ),
        (background_ns, background_ns),
    )
    return _Part(factor.best * sampled_ns, doubts_ns, at_thunk.groupby("process")["ns"].sum())


def _masked(
    workload: _Workload, seen: _Part, factor: Factor, *, on_returns: bool
) -> Iterator[_Part]:
    """The cost in kernel code that runs with interrupts masked, where a timer sees nothing."""
    rows, demand = workload.rows("kernel"), workload.demand
    visible_ns = rows.loc[rows["masked"] == "", "ns"].sum()
    density = min(seen.best_ns / (visible_ns or 1), 1)
    code = rows[rows["masked"] == "code"].groupby("process")["ns"].sum()
    yield _bracketed([density * part * code for part in _MASKED_DENSITY])
    if totals := timed_totals_of(workload.mode):
        in_handlers_ns = totals.means().groupby("kind")["corrected_ns"].sum().get(Kind.IRQ, 0)
        busy = workload.samples.groupby("process")["share"].sum() * max(in_handlers_ns, 0)
        yield _bracketed([density * part * busy for part in _MASKED_DENSITY])
    if on_returns and demand:
        syscalls = pd.Series({n: d.events["syscalls"] for n, d in demand.processes.items()})
        others = pd.Series({n: d.entries for n, d in demand.processes.items()}) - syscalls
        returns = zip(_RETURNS_IN_SYSCALL, _RETURNS_IN_EXCEPTION, strict=True)
        yield _bracketed([factor.each_ns * (a * syscalls + b * others) for a, b in returns])
    elif on_returns:
        entries = rows[rows["masked"] == "entry"].groupby("process")["ns"].sum()
        yield _bracketed([0 * entries, 0 * entries, density * entries])


def _bracketed(by_process: Sequence["pd.Series[float]"]) -> _Part:
    """From each process's least, likeliest and greatest cost."""
    least, best, most = (float(one.sum()) for one in by_process)
    return _Part(best, ((best - least, most - best),), by_process[1])


def _shared(cost_ns: float, weights: "pd.Series[float]") -> "pd.Series[float]":
    return cost_ns * weights.astype(float) / (weights.sum() or 1)


def _ranked(costs_ns: "pd.Series[float]") -> dict[str, float]:
    ranked = costs_ns[costs_ns > 0].sort_values(ascending=False, kind="stable")
    return {str(name): cost_ns for name, cost_ns in ranked.items()}
