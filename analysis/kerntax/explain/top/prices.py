"""What an event of each live counter costs now, and how much more than in a baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kerntax.explain.bill.billing import bill_among
from kerntax.explain.bill.lines import instructions_ns
from kerntax.explain.guards import check_conditions, check_pair
from kerntax.explain.prices.events import ON_GUESTS, Occasion, event_prices
from kerntax.explain.prices.model import Prices, prices_of
from kerntax.explain.study import Study
from kerntax.machine import read_machine
from kerntax.machine.mitigations.changes import Conditions
from kerntax.machine.mitigations.detect import in_force
from kerntax.model import states
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode, load_modes
from kerntax.timing import TimingOptions

_STATES = {
    "syscalls": states.SYSCALL_ENTRY,
    "user_faults": states.FAULT_ENTRY,
    "user_irqs": states.IRQ_ENTRY,
    "switches": states.THREAD_SWITCH,
    "mm_switches": states.MM_SWITCH,
}
_OCCASIONS: dict[str, Occasion] = {
    "syscalls": "syscalls",
    "user_faults": "faults",
    "user_irqs": "interrupts",
    "switches": "thread_switches",
    "mm_switches": "mm_switches",
    "vm_exits": "vm_entries",
    "vm_user_exits": "vm_user_exits",
}
# These are about two recordings' workloads and runs, of which only the calibration is used.
_OF_NO_CONCERN = ("single-boot", "command-differs", "modes-identical")


@dataclass(frozen=True, eq=False)
class Calibration:
    """One mode's prices, which outlive its recording, and the conditions that they hold for."""

    name: str
    conditions: Conditions
    prices: Prices
    bill_ns: Mapping[str, float]  # as in `CounterPrices`


@dataclass(frozen=True)
class CounterPrices:
    """Nanoseconds for one event of each counter. What is not known is empty, and never zero.

    `bill_ns` is for the instructions that mitigations run on that event, as the bill prices them.
    """

    entry_ns: Mapping[str, float]
    tax_ns: Mapping[str, float]
    mode: str | None = None
    baseline: str | None = None
    notices: tuple[Notice, ...] = ()
    bill_ns: Mapping[str, float] = field(default_factory=dict)


def read_calibrations(folder: Path) -> list[Calibration]:
    """One for each calibrated mode of a recording, in its order."""
    found: dict[str, Calibration] = {}
    modes = tuple(load_modes([(None, folder)]))
    for mode in modes:
        if prices_of(mode).known and mode.name not in found:
            found[mode.name] = Calibration(
                mode.name, mode.calibration_conditions(), prices_of(mode), _billed(mode, modes)
            )
    if not found:
        raise InputError(
            f"{folder} holds no calibration. Make one with: sudo kerntax record -o DIR -- true"
        )
    return list(found.values())


def _billed(mode: RecordedMode, others: tuple[RecordedMode, ...]) -> dict[str, float]:
    """Refill and thunks depend on the workload's code, so they have no price for each event."""
    bill = bill_among(mode, Study((), (mode,), TimingOptions()), others)
    each_ns = defaultdict(float, instructions_ns(bill.lines, event_prices(mode)) if bill else {})
    each_ns["mm_switches"] -= each_ns["thread_switches"]  # `switches` counts them too
    # The calibration ran no guest, so its bill has no such events.
    for_guests = instructions_ns((), event_prices(mode, guests=True))
    each_ns |= {one: for_guests.get(one, 0) for one in ON_GUESTS.values()}
    return {counter: each_ns[one] for counter, one in _OCCASIONS.items() if each_ns[one] > 0}


def choose(calibrations: Sequence[Calibration], name: str | None, option: str) -> Calibration:
    """The mode of that name, or else the first."""
    for calibration in calibrations:
        if name in (None, calibration.name):
            return calibration
    names = ", ".join(calibration.name for calibration in calibrations)
    raise InputError(f"{option} {name} was not calibrated. Choose from {names}")


def choose_current(calibrations: Sequence[Calibration], name: str | None) -> Calibration:
    """Like `choose`, but without a name prefer the mode that this boot is in."""
    active = in_force(read_machine(Path("/")))
    alike = [one for one in calibrations if _in_force(one) == active]
    return choose(alike if alike and name is None else calibrations, name, "--mode")


def price_counters(current: Calibration, baseline: Calibration | None) -> CounterPrices:
    """A price is taxed only if it surely changed, and a mitigation that differs acts on it."""
    entries = {
        counter: max(current.prices.of(state), 0.0)
        for counter, state in _STATES.items()
        if state.kind == states.Kind.ENTRY
    }
    notices = [*check_conditions(current.conditions), *_misfit(current)]
    if baseline is None:
        return CounterPrices(entries, {}, current.name, None, (*notices,), current.bill_ns)
    changes, doubts = check_pair(baseline.conditions, current.conditions)
    notices += (doubt for doubt in doubts if doubt.code not in _OF_NO_CONCERN)
    rises = current.prices.rises_from(baseline.prices)
    tax_ns = {
        counter: rises[state].change
        for counter, state in _STATES.items()
        if rises[state].sure and changes.suspects(*state)
    }
    if not tax_ns:
        reason = "no mitigation differs"
        if changes.mitigations:
            names = ", ".join(sorted(changes.mitigations))
            reason = f"what differs ({names}) did not measurably change any entry or switch"
        message = (
            f"there is no tax to show between {baseline.name} and {current.name}: {reason}. "
            "`kerntax run` also measures code that runs slower."
        )
        notices.append(Notice("no-tax", message))
    once = tuple(dict.fromkeys(notices))
    return CounterPrices(entries, tax_ns, current.name, baseline.name, once, current.bill_ns)


def _in_force(calibration: Calibration) -> frozenset[str]:
    return in_force(calibration.conditions.machines[0], calibration.conditions.task_status)


def _misfit(calibration: Calibration) -> Iterator[Notice]:
    then, now = calibration.conditions.machines[0], read_machine(Path("/"))
    changed = {
        "CPU": then.cpu_model != now.cpu_model,
        "kernel": then.build_id != now.build_id,
        "set of mitigations": in_force(then) != in_force(now),
    }
    if things := [thing for thing, differs in changed.items() if differs]:
        yield Notice(
            "calibration-differs",
            f"{calibration.name} was calibrated with another {' and '.join(things)}, so its prices "
            "are not this machine's. Leave out --calibration.",
        )
