"""Which one boot would narrow a bill most."""

from collections.abc import Mapping, Sequence

from kerntax.explain.bill.results import BOTH_WAYS, Line, NextBoot
from kerntax.explain.prices.demand import Demand
from kerntax.explain.prices.events import EventPrice
from kerntax.machine.mitigations.detect import Assessment, assess
from kerntax.machine.mitigations.switches import way_off
from kerntax.model.mitigations.table import MITIGATIONS
from kerntax.model.mitigations.terms import Usage
from kerntax.recording import RecordedMode

# Two boots seldom agree more closely than this share of the CPU time.
_LEAST_DOUBT = 0.01
_FOR_RARE_INSTRUCTIONS = ("gds", "srbds")


def next_boot(
    mode: RecordedMode, demand: Demand, lines: Sequence[Line], prices: Mapping[str, EventPrice]
) -> NextBoot | None:
    """The one that turns off the line with the widest range. None if no boot is worth making."""
    machine = mode.first.machine
    assessments = assess(machine, mode.parts[0].entry.task_status)
    doubts_ns = {
        line.mitigation: _doubt_ns(line, demand)
        for line in lines
        if line.space == "kernel"
        and line.parts[0].name != BOTH_WAYS
        and _can_go(assessments[line.mitigation])
    }
    name = max(doubts_ns, key=doubts_ns.__getitem__, default=None)
    if name is None or doubts_ns[name] < _LEAST_DOUBT * demand.cpu_ns:
        return None
    way = way_off(name, assessments, machine)
    calibrated = any(line.mitigation == name and line.basis == "measured" for line in lines)
    kept = name in prices and prices[name].basis != "replica" and not calibrated
    kept = kept and not prices[name].is_on_guests  # no calibration loop runs one
    return NextBoot(name, " ".join(way.arguments), way.mode, kept)


def _can_go(mitigation: Assessment) -> bool:
    return mitigation.removable or mitigation.state is Usage.GUESTS_ONLY


def _doubt_ns(line: Line, demand: Demand) -> float:
    """A line without a range could be as large as the time that it acts on."""
    if line.cost_ns_ci:
        return line.cost_ns_ci[1] - line.cost_ns_ci[0]
    if line.mitigation in _FOR_RARE_INSTRUCTIONS:
        return _LEAST_DOUBT * demand.cpu_ns
    acts_on_programs = "user" in MITIGATIONS[line.mitigation].paths
    return demand.cpu_ns - (0 if acts_on_programs else demand.user_ns or 0)
