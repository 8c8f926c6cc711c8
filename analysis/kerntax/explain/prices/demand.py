"""What one run of a workload asks of the machine: the events that mitigations have prices for."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.ledger.corrections import StateTotals, total_up
from kerntax.explain.ledger.cpu_time import bare_cpu_times
from kerntax.explain.ledger.groups import group_of_row
from kerntax.explain.ledger.rows import in_state
from kerntax.explain.ledger.totals import totals_of
from kerntax.explain.prices.footprint import Footprint, footprints
from kerntax.model import states
from kerntax.model.errors import InputError
from kerntax.model.states import Kind, State, Trait, kinds
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Floats

Event = Literal["syscalls", "faults", "interrupts", "mm_switches", "thread_switches", "shootdowns"]

# The states in which a mitigation must act to change an event's cost. The first counts the event.
EVENTS: dict[Event, tuple[State, ...]] = {
    "syscalls": (states.SYSCALL_ENTRY, Kind.SYSCALL.state("getppid")),
    "faults": (states.FAULT_ENTRY, Kind.FAULT.state("minor")),
    "interrupts": (states.IRQ_ENTRY, Kind.IRQ.state("local_timer")),
    "mm_switches": states.SWITCHES,
    "thread_switches": (states.THREAD_SWITCH,),
    "shootdowns": (states.SHOOTDOWN,),
}
_READ, _FEW = Kind.SYSCALL.state("read"), 0.1
_KERNEL_WORK = kinds(Trait.IN_KERNEL | Trait.RUNS_COLD)


@dataclass(frozen=True)
class Demand:
    """Means per run. Times are without probes, and scaled to the CPU time of the bare runs.

    The syscalls, faults and interrupts among `events` are those from user mode. Faults and
    interrupts that came `in_kernel` skip the CR3 writes, IBRS, untraining and VERW.

    `kernel_ns` is the time in syscalls, faults and softirqs, and `kernel_work` has the count and
    the time of each of these states. It and `user_ns` are None if the ledger has no times. The
    rest of `cpu_ns` is entries, interrupts and `switch_ns`. A whole workload has its `processes`,
    and each of those the footprints of its code, if it has enough samples. A process's `company`
    is all that it shares the CPU's predictors with, itself included.
    """

    events: dict[Event, float]
    cpu_ns: float
    kernel_ns: float | None
    user_ns: float | None = None
    switch_ns: float = 0
    user_code: Footprint | None = None
    kernel_code: Footprint | None = None
    in_kernel: dict[Event, float] = field(default_factory=dict)
    kernel_work: dict[State, tuple[float, float]] = field(default_factory=dict)
    vm_entries: float = 0
    vm_user_exits: float = 0
    vm_ns: float = 0  # in guests and their exits
    processes: dict[str, "Demand"] = field(default_factory=dict)
    company: tuple["Demand", ...] = field(default=(), compare=False, repr=False)

    @property
    def entries(self) -> float:
        """The crossings from user mode into the kernel."""
        return self.events["syscalls"] + self.events["faults"] + self.events["interrupts"]

    @property
    def streams(self) -> bool:
        """Whether many of the switches go to the end of a pipeline, which never answers.

        A request forces its switches. In a stream only timing says how much passes in one turn,
        so the probes, or a mitigation, can change the number of switches severalfold.
        """
        processes = self.company or self.processes.values()
        switches = sum(one.events["mm_switches"] for one in processes)
        for one in processes:
            turns, reads = one.events["mm_switches"], one.kernel_work.get(_READ, (0.0, 0.0))[0]
            others = one.events["syscalls"] - reads
            if min(turns, reads) > _FEW * switches and others < _FEW * turns:
                return True
        return False


@once_per_mode
def demand_of(mode: RecordedMode) -> Demand:
    """The whole workload's, with its server. Raises `InputError` without a calibrated ledger."""
    totals = _totals(mode)
    bare_ns = bare_cpu_times(mode)["cpu_ns"].mean()
    codes, names = pd.factorize(group_of_row(mode, totals.rows, "process"))
    apart = total_up(totals.rows.assign(process=codes), range(len(names)), totals.prices, "process")
    counts, times_ns = apart.count / len(totals.runs), apart.corrected_ns / len(totals.runs)
    to_user = totals.rows["count"] * (totals.rows["other"] == states.EXIT_TO_USER)
    returns = np.bincount(codes, to_user, len(names)) / len(totals.runs)
    switching = in_state(apart.states, *states.SWITCHES)
    counts[:, switching] *= _bare_switching(mode, float(counts[:, switching].sum()))
    if mode.counts_only:
        # In a fixed time, the probes leave room for fewer operations.
        bare_ops, traced_ops = (mode.runs_of(name)["ops"].mean() for name in ("bare", "ledger"))
        if mode.reports_ops and bare_ops > 0 and traced_ops > 0:
            counts = counts * (bare_ops / traced_ops)
        whole = _demand(apart.states, counts.sum(axis=0), None, bare_ns)
        # With nothing better to go by, each process has CPU time in proportion to its events.
        shares = counts.sum(axis=1) / max(counts.sum(), 1)
        parts = [
            _demand(apart.states, own, None, share * bare_ns)
            for own, share in zip(counts, shares, strict=True)
        ]
    else:
        times_ns = times_ns * apart.on_cpu
        if bare_ns > 0 and times_ns.sum() > 0:
            scale = bare_ns / times_ns.sum()
            times_ns *= scale
            # In a fixed time, the probes leave room for less of the work.
            if mode.runs["fixed_duration"].any():
                counts, returns = counts * scale, returns * scale
        whole = _demand(apart.states, counts.sum(axis=0), times_ns.sum(axis=0), times_ns.sum())
        whole = replace(whole, vm_user_exits=float(returns.sum()))
        parts = [
            replace(_demand(apart.states, own, own_ns, own_ns.sum()), vm_user_exits=own_returns)
            for own, own_ns, own_returns in zip(counts, times_ns, returns.tolist(), strict=True)
        ]
    ranked = sorted(zip(names, parts, strict=True), key=lambda named: -named[1].cpu_ns)
    code = footprints(mode)
    processes = {
        name: replace(own, user_code=code.get((name, False)), kernel_code=code.get((name, True)))
        for name, own in ranked
    }
    company = tuple(processes.values())
    return replace(
        whole, processes={n: replace(own, company=company) for n, own in processes.items()}
    )


def _bare_switching(mode: RecordedMode, traced: float) -> float:
    """How many switches a bare run makes for each of the `traced` ones.

    The probes slow one end of a pipe, so that less gathers in it between two turns.
    """
    bare, ledger = mode.runs_of("bare"), mode.runs_of("ledger")
    if bare.empty or mode.first.manifest.server or mode.runs["fixed_duration"].any():
        return 1.0
    more = float(bare["switches"].mean() - ledger["switches"].mean())
    # The kernel's count also has the freezer's switches, of which a longer run has more.
    if not traced or abs(more) < max(_FEW * traced, 2 * ledger["slices"].mean()):
        return 1.0
    return max(1 + more / traced, 0)


def _totals(mode: RecordedMode) -> StateTotals:
    totals = totals_of(mode)
    if totals is None or (mode.counts_only and mode.runs_of("bare").empty):
        raise InputError(
            f"{mode.first.path} has no ledger pass in {mode.name}, so its events were not "
            "counted. Record it with `ledger` among the --passes"
        )
    if not mode.counts_only and not totals.prices.known:
        raise InputError(
            f"{mode.first.path} was not calibrated, so the probes' cost cannot be taken out. "
            "Record it again without --no-calibration"
        )
    return totals


def _demand(table: pd.DataFrame, counts: Floats, times_ns: Floats | None, cpu_ns: float) -> Demand:
    """`counts` and `times_ns` have a number for each state in `table`."""
    counted = {event: paths[0] for event, paths in EVENTS.items()}
    if times_ns is None:  # BCC sees the flush that a shootdown asks for, not its interrupt
        counted["shootdowns"] = Kind.TLB.state("remote")
    events = {event: float(counts @ in_state(table, state)) for event, state in counted.items()}
    nesting: dict[Event, Kind] = {"faults": Kind.FAULT, "interrupts": Kind.IRQ}
    in_kernel = {
        event: max(float(counts @ (table["kind"] == kind).to_numpy()) - events[event], 0)
        for event, kind in nesting.items()
    }
    demand = Demand(events, max(float(cpu_ns), 1), None, in_kernel=in_kernel)
    if times_ns is None:
        return demand
    working = table["kind"].isin(_KERNEL_WORK).to_numpy()
    work: dict[State, tuple[float, float]] = {}
    # A state comes once for each role.
    for place in np.flatnonzero(working & (times_ns > 0)).tolist():
        state = State(table["kind"].iat[place], table["name"].iat[place])
        count, time_ns = work.get(state, (0.0, 0.0))
        work[state] = count + float(counts[place]), time_ns + float(times_ns[place])
    return replace(
        demand,
        kernel_ns=max(float(times_ns @ working), 0),
        user_ns=max(float(times_ns @ in_state(table, states.USER_CODE)), 0),
        switch_ns=max(float(times_ns @ (table["kind"] == Kind.SWITCH).to_numpy()), 0),
        kernel_work=work,
        vm_entries=float(counts @ in_state(table, states.GUEST_CODE)),
        vm_ns=max(float(times_ns @ table["kind"].isin(kinds(Trait.VCPU)).to_numpy()), 0),
    )
