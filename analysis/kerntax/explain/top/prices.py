"""What one event costs now, and how much more than in a baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kerntax.explain.guards import check_conditions, check_pair
from kerntax.explain.prices.calibration import round_prices
from kerntax.machine import read_machine
from kerntax.machine.mitigations.changes import Conditions
from kerntax.machine.mitigations.detect import in_force
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording import load_modes
from kerntax.statistics.deltas import price_deltas

ENTRIES = ("syscalls", "user_faults", "user_irqs")
_STATES = {
    "syscalls": ("entry", "syscall"),
    "user_faults": ("entry", "fault"),
    "user_irqs": ("entry", "irq"),
    "switches": ("switch", "thread"),
    "mm_switches": ("switch", "mm"),
}
# These are about two recordings' workloads and runs, of which only the calibration is used.
_OF_NO_CONCERN = ("single-boot", "command-differs", "modes-identical")


@dataclass(frozen=True, eq=False)
class Calibration:
    """`prices` has nanoseconds for each priced counter, and a row for each calibration round."""

    name: str
    side: Conditions
    prices: pd.DataFrame


@dataclass(frozen=True)
class CounterPrices:
    """Nanoseconds for one event of each counter. What is not known is empty, and never zero."""

    entry_ns: Mapping[str, float]
    tax_ns: Mapping[str, float]
    mode: str | None = None
    baseline: str | None = None
    notices: tuple[Notice, ...] = ()


def read_calibrations(folder: Path) -> list[Calibration]:
    """One for each calibrated mode of a recording, in its order."""
    found: dict[str, Calibration] = {}
    for mode in load_modes([(None, folder)]):
        prices = _event_prices(mode.calibration())
        if len(prices):
            found.setdefault(
                mode.name, Calibration(mode.name, mode.calibration_conditions(), prices)
            )
    if not found:
        raise InputError(
            f"{folder} holds no calibration. Make one with: sudo kerntax record -o DIR -- true"
        )
    return list(found.values())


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
    entry_ns = current.prices[list(ENTRIES)].median().clip(lower=0)
    entries = {str(counter): float(price) for counter, price in entry_ns.items()}
    notices = [*check_conditions(current.side), *_misfit(current)]
    if baseline is None:
        return CounterPrices(entries, {}, current.name, None, (*notices,))
    differs, doubts = check_pair(baseline.side, current.side)
    notices += (doubt for doubt in doubts if doubt.code not in _OF_NO_CONCERN)
    change = price_deltas(*(side.prices[list(_STATES)] for side in (baseline, current)))
    margin = change.margin(change.replicates)
    tax_ns = {
        counter: float(change.delta[i])
        for i, (counter, state) in enumerate(_STATES.items())
        if margin is not None and abs(change.delta[i]) > margin[i] and differs.suspects(*state)
    }
    if not tax_ns:
        reason = "no mitigation differs"
        if differs.mitigations:
            names = ", ".join(sorted(differs.mitigations))
            reason = f"what differs ({names}) did not measurably change any entry or switch"
        message = (
            f"there is no tax to show between {baseline.name} and {current.name}: {reason}. "
            "`kerntax run` also measures code that runs slower."
        )
        notices.append(Notice("no-tax", message))
    return CounterPrices(entries, tax_ns, current.name, baseline.name, (*dict.fromkeys(notices),))


def _event_prices(calibration: pd.DataFrame) -> pd.DataFrame:
    prices = round_prices(calibration)
    if prices.empty:
        return prices
    bare = calibration[~calibration["traced"] & (calibration["pages"] == 0)]
    loops = bare.pivot_table("each_ns", ["boot", "pair"], "loop").reindex(
        index=prices.index, columns=["process_ping_pong", "thread_ping_pong"]
    )
    # A round trip has two switches, and between processes both also change the address space.
    mm_switch = (loops["process_ping_pong"] - loops["thread_ping_pong"]) / 2
    table = {
        "syscalls": prices["syscall_entry"],
        "user_faults": prices["fault_entry"],
        "user_irqs": prices["irq_entry"],
        "switches": prices["thread_switch"],
        "mm_switches": mm_switch.fillna(0.0),
    }
    return pd.DataFrame(table)


def _in_force(calibration: Calibration) -> frozenset[str]:
    return in_force(calibration.side.machines[0], calibration.side.task_status)


def _misfit(calibration: Calibration) -> Iterator[Notice]:
    then, now = calibration.side.machines[0], read_machine(Path("/"))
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
