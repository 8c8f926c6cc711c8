"""What really differed between the two sides of a comparison."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from kerntax.machine import Machine
from kerntax.machine.mitigations.cpu_features import uses_invlpgb, uses_sbpb
from kerntax.machine.mitigations.detect import Assessment, assess, unknown_text, variants_in_force
from kerntax.machine.mitigations.kernel_config import ConfigChange, config_changes
from kerntax.model.mitigations.table import MITIGATIONS, REQUESTS, acts_on, refill_of
from kerntax.model.mitigations.tasks import EVERY_THREAD, ThreadGroup, unlike_threads
from kerntax.model.mitigations.terms import FOR_GUESTS, Usage

_SETTINGS: dict[str, Callable[[Machine], bool | None]] = {
    "PCID": lambda machine: machine.has_flag("pcid"),
    "INVPCID": lambda machine: machine.has_flag("invpcid"),
    "INVLPGB": uses_invlpgb,
    "FRED": lambda machine: machine.has_flag("fred"),
    "SMT": lambda machine: machine.smt_active,
}
_USED_BY_KPTI = ("PCID", "INVPCID")
_RULED_OUT_BY_KPTI = ("INVLPGB", "FRED")
_MOST_THREADS_NAMED = 3
_MOST_SPELLED_OUT = 2  # with more changes than this, the summary lists their names


@dataclass(frozen=True)
class Conditions:
    """What a mode ran under: its machines, its mitigations and its command."""

    mode: str
    machines: Sequence[Machine]  # one for each recording; several may be of the same boot
    task_status: Mapping[str, str] | None = field(default=None, hash=False)
    command: Sequence[str] | None = None  # None if not known
    cpus: str | None = None  # the list that the workload was pinned to; None if it was not
    setting: str | None = None  # the mode that was asked for, where `mode` is a label
    digest: str | None = None  # of the workload's definition, if a suite made it
    # For each machine, the workload's threads. Where none were seen, `task_status` speaks for them.
    threads: Sequence[Sequence[ThreadGroup]] = ()
    command_label: str | None = None  # of its --command
    command_text: str = ""
    guests: bool = False  # it ran a virtual machine

    @cached_property
    def in_force(self) -> dict[str, tuple[str, ...]]:
        """The mitigations that acted on the workload in any recording, with their variants."""
        seen: dict[str, set[str]] = {}
        for machine, threads in self.recordings():
            variants = variants_in_force(machine, self.task_status, threads, guests=self.guests)
            for name, variant in variants.items():
                seen.setdefault(name, set()).add(variant)
        return {name: tuple(sorted(variants)) for name, variants in seen.items()}

    def recordings(self) -> Iterator[tuple[Machine, Sequence[ThreadGroup]]]:
        """Each machine, with the threads that were seen on it."""
        return zip(self.machines, self.threads or [()] * len(self.machines), strict=True)


@dataclass(frozen=True)
class MitigationChange:
    """A mitigation or CPU setting that differs. Each side has the variants seen in its boots."""

    name: str  # a mitigation's, or a setting's, such as PCID, FRED or SMT
    baseline: tuple[str, ...]  # empty where it was off; "" is the usual variant
    other: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class MitigationChanges:
    """How a side differs from the baseline."""

    summary: str  # one line, to follow "What differs: "
    mitigations: frozenset[str]  # the only ones that a cause may name
    changes: tuple[MitigationChange, ...]
    undecided: tuple[str, ...]  # mitigations, or files, that we could not compare
    config: tuple[ConfigChange, ...]
    arch: str | None = None

    def suspects(self, kind: str, state_name: str) -> tuple[str, ...]:
        """The differing mitigations that act on a state of the ledger, in the variants that ran."""
        return tuple(
            name
            for name, variants in self._variants().items()
            if any(acts_on(name, kind, state_name, variant, self.arch) for variant in variants)
        )

    def refill(self) -> dict[str, tuple[str, ...]]:
        """The differing mitigations that leave something cold, and what."""
        cold = {
            name: tuple(dict.fromkeys(what for v in variants for what in refill_of(name, v)))
            for name, variants in self._variants().items()
        }
        return {name: what for name, what in cold.items() if what}

    def _variants(self) -> dict[str, tuple[str, ...]]:
        seen = {change.name: (*change.baseline, *change.other) for change in self.changes}
        return {name: seen.get(name, ("",)) for name in MITIGATIONS if name in self.mitigations}


def find_changes(baseline: Conditions, other: Conditions) -> MitigationChanges:
    """Compare what was in force, whatever the modes are called."""
    if not baseline.machines or not other.machines:
        return MitigationChanges("not known", frozenset(), (), (), ())
    if baseline.guests != other.guests:  # that alone changes no mitigation
        baseline, other = (replace(side, guests=True) for side in (baseline, other))
    before, after = baseline.in_force, other.in_force
    undecided = _undecided(baseline, other) - (before.keys() & after.keys())
    changes = [
        _mitigation_change(name, before.get(name, ()), after.get(name, ()))
        for name in MITIGATIONS
        if before.get(name) != after.get(name) and name not in undecided
    ]
    changes += _thread_changes(baseline, other)
    mitigations = {change.name for change in changes}
    under_pti = "pti" in before and "pti" in after
    changes += _setting_changes(baseline, other, under_pti, "pti" in mitigations)
    changes += _barrier_changes(baseline, other)
    if under_pti and any(change.name in _USED_BY_KPTI for change in changes):
        mitigations.add("pti")
    if any(change.name == "SBPB" for change in changes):
        mitigations.add("ibpb")
    undecided |= _differing_unknown_files(baseline, other)
    return MitigationChanges(
        _summary(changes, bool(undecided)),
        frozenset(mitigations),
        tuple(changes),
        tuple(sorted(undecided)),
        config_changes(baseline.machines[0], other.machines[0]),
        other.machines[0].arch,
    )


def _undecided(baseline: Conditions, other: Conditions) -> set[str]:
    """The mitigations of unknown state, unless every boot reported them in the same words."""
    seen: set[Assessment] = set()
    for side in baseline, other:
        for machine in side.machines:
            seen.update(assess(machine, side.task_status).values())
    wordings = Counter(one.name for one in seen)
    unknown = (one for one in seen if one.state is Usage.UNKNOWN)
    return {one.name for one in unknown if wordings[one.name] > 1 or not one.reported}


def _differing_unknown_files(baseline: Conditions, other: Conditions) -> set[str]:
    before, after = (
        {item for machine in side.machines for item in unknown_text(machine).items()}
        for side in (baseline, other)
    )
    return {file for file, _ in before ^ after}


def _mitigation_change(
    name: str, before: tuple[str, ...], after: tuple[str, ...]
) -> MitigationChange:
    mitigation = MITIGATIONS[name]
    if before and after:
        old, new = (" or ".join(map(_variant_text, side)) for side in (before, after))
        return MitigationChange(name, before, after, f"{mitigation.title}: {new} instead of {old}")
    for_guests = FOR_GUESTS in (*before, *after) and mitigation.guest_action
    text = "without " * (not after) + (for_guests or mitigation.action)
    if name in REQUESTS and (partly := {*before, *after} - {"", EVERY_THREAD}):
        text += f" ({' or '.join(sorted(partly))})"
    return MitigationChange(name, before, after, text)


def _variant_text(variant: str) -> str:
    return {"": "the usual form", EVERY_THREAD: "in every thread"}.get(variant, variant)


def _thread_changes(baseline: Conditions, other: Conditions) -> Iterator[MitigationChange]:
    """The mitigations that both sides have in some threads, but not in the same ones."""
    old, new = ([group for seen in side.threads for group in seen] for side in (baseline, other))
    before, after = baseline.in_force, other.in_force
    for name, request in REQUESTS.items():
        if name not in before or before[name] != after.get(name) or before[name] == ("",):
            continue
        if unlike := unlike_threads(request, old, new):
            more = len(unlike) - _MOST_THREADS_NAMED
            listed = ", ".join(unlike[:_MOST_THREADS_NAMED]) + (f", {more:,} more" * (more > 0))
            text = f"{MITIGATIONS[name].title} in other threads ({listed})"
            yield MitigationChange(name, before[name], after[name], text)


def _barrier_changes(baseline: Conditions, other: Conditions) -> Iterator[MitigationChange]:
    """SBPB in the place of IBPB, on a side whose workload has that barrier at all."""
    boots = (*baseline.machines, *other.machines)
    old, new = ({uses_sbpb(m, boots) for m in side.machines} for side in (baseline, other))
    if (old, new) == ({False}, {True}) and "ibpb" in other.in_force:
        yield MitigationChange("SBPB", (), ("",), "the cheaper SBPB in the place of IBPB")
    elif (old, new) == ({True}, {False}) and "ibpb" in baseline.in_force:
        yield MitigationChange("SBPB", ("",), (), "without the cheaper SBPB in the place of IBPB")


def _setting_changes(
    baseline: Conditions, other: Conditions, under_pti: bool, pti_differs: bool
) -> Iterator[MitigationChange]:
    for name, read in _SETTINGS.items():
        before, after = ({read(machine) for machine in s.machines} for s in (baseline, other))
        if {*before, *after} == {True, False} and len(before) == len(after) == 1:
            on = after.pop()
            text = f"{name} {'on' if on else 'off'}"
            if under_pti and name in _USED_BY_KPTI:
                text += " under KPTI"
            elif pti_differs and name in _RULED_OUT_BY_KPTI:
                text += ", which KPTI rules out"
            yield MitigationChange(name, () if on else ("",), ("",) if on else (), text)


def _summary(changes: list[MitigationChange], undecided: bool) -> str:
    if not changes:
        return "no mitigation that we can identify" if undecided else "no mitigation"
    if len(changes) <= _MOST_SPELLED_OUT:
        return "; ".join(change.text for change in changes)
    groups = {
        "on": [c.name for c in changes if not c.baseline],
        "off": [c.name for c in changes if not c.other],
        "in another form": [c.name for c in changes if c.baseline and c.other],
    }
    return "; ".join(f"{', '.join(names)} {how}" for how, names in groups.items() if names)
