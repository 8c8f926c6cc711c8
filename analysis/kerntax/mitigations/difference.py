"""What really differed between the two sides of a comparison."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from kerntax.machine import Machine
from kerntax.mitigations.detect import assess, unknown_text, variants_in_force
from kerntax.mitigations.model import State
from kerntax.mitigations.table import MITIGATIONS, acts_on

_SETTINGS: dict[str, Callable[[Machine], bool | None]] = {
    "PCID": lambda machine: machine.has_flag("pcid"),
    "INVPCID": lambda machine: machine.has_flag("invpcid"),
    "SMT": lambda machine: machine.smt_active,
}
_MOST_SPELLED_OUT = 2  # with more changes than this, the summary lists their names


@dataclass(frozen=True)
class Side:
    """One side of a comparison."""

    mode: str
    machines: Sequence[Machine]  # one for each recording; several may be of the same boot
    task_status: Mapping[str, str] | None = field(default=None, hash=False)
    command: Sequence[str] | None = None  # None if not known
    cpus: str | None = None  # the list that the workload was pinned to; None if it was not
    setting: str | None = None  # the mode that was asked for, where `mode` is a label
    digest: str | None = None  # of the workload's definition, if a suite made it


@dataclass(frozen=True)
class Change:
    """A mitigation or CPU setting that differs. Each side has the variants seen in its boots."""

    name: str  # a mitigation's, or PCID, INVPCID or SMT
    baseline: tuple[str, ...]  # empty where it was off; "" is the usual variant
    other: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class ConfigChange:
    """A kernel option that differs; None where it is not set."""

    option: str
    baseline: str | None
    other: str | None


@dataclass(frozen=True)
class Difference:
    """How a side differs from the baseline."""

    summary: str  # one line, to follow "What differs: "
    mitigations: frozenset[str]  # the only ones that a cause may name
    changes: tuple[Change, ...]
    undecided: tuple[str, ...]  # mitigations, or files, that we could not compare
    config: tuple[ConfigChange, ...]

    def suspects(self, kind: str, state_name: str) -> tuple[str, ...]:
        """The differing mitigations that act on a state of the ledger, in the variants that ran."""
        variants = {change.name: (*change.baseline, *change.other) for change in self.changes}
        return tuple(
            name
            for name in MITIGATIONS
            if name in self.mitigations
            and any(acts_on(name, kind, state_name, v) for v in variants.get(name, ("",)))
        )

    def refill(self) -> dict[str, tuple[str, ...]]:
        """The differing mitigations that leave something cold, and what."""
        return {n: m.refill for n, m in MITIGATIONS.items() if n in self.mitigations and m.refill}


def find_difference(baseline: Side, other: Side) -> Difference:
    """Compare what was in force, whatever the modes are called."""
    if not baseline.machines or not other.machines:
        return Difference("not known", frozenset(), (), (), ())
    before, after = _variants(baseline), _variants(other)
    undecided = _undecided(baseline, other) - (before.keys() & after.keys())
    changes = [
        _mitigation_change(name, before.get(name, ()), after.get(name, ()))
        for name in MITIGATIONS
        if before.get(name) != after.get(name) and name not in undecided
    ]
    mitigations = {change.name for change in changes}
    under_pti = "pti" in before and "pti" in after
    for change in _setting_changes(baseline, other, under_pti):
        changes.append(change)
        if under_pti and change.name != "SMT":
            mitigations.add("pti")
    undecided |= _differing_unknown_files(baseline, other)
    return Difference(
        _summary(changes, bool(undecided)),
        frozenset(mitigations),
        tuple(changes),
        tuple(sorted(undecided)),
        config_changes(baseline.machines[0], other.machines[0]),
    )


def config_changes(baseline: Machine, other: Machine) -> tuple[ConfigChange, ...]:
    """The options that differ, if both configs are known; those about mitigations first."""
    if not baseline.config or not other.config:
        return ()
    options = {option for option, _ in baseline.config.items() ^ other.config.items()}
    words = ("MITIGATION", "RETPOLINE", "RETHUNK", "PAGE_TABLE_ISOLATION", "_ENTRY", "CPU_SRSO")
    ordered = sorted(options, key=lambda o: (not any(word in o for word in words), o))
    return tuple(ConfigChange(o, baseline.config.get(o), other.config.get(o)) for o in ordered)


def _variants(side: Side) -> dict[str, tuple[str, ...]]:
    seen: dict[str, set[str]] = {}
    for machine in side.machines:
        for name, variant in variants_in_force(machine, side.task_status).items():
            seen.setdefault(name, set()).add(variant)
    return {name: tuple(sorted(variants)) for name, variants in seen.items()}


def _undecided(baseline: Side, other: Side) -> set[str]:
    """The mitigations of unknown state, unless every boot reported them in the same words."""
    findings = {f for m in (*baseline.machines, *other.machines) for f in assess(m).values()}
    wordings = Counter(finding.name for finding in findings)
    return {
        finding.name
        for finding in findings
        if finding.state is State.UNKNOWN and (wordings[finding.name] > 1 or not finding.reported)
    }


def _differing_unknown_files(baseline: Side, other: Side) -> set[str]:
    before, after = (
        {item for machine in side.machines for item in unknown_text(machine).items()}
        for side in (baseline, other)
    )
    return {file for file, _ in before ^ after}


def _mitigation_change(name: str, before: tuple[str, ...], after: tuple[str, ...]) -> Change:
    mitigation = MITIGATIONS[name]
    if before and after:
        old, new = (" or ".join(v or "the usual form" for v in side) for side in (before, after))
        text = f"{mitigation.title}: {new} instead of {old}"
    else:
        text = mitigation.action if after else f"without {mitigation.action}"
    return Change(name, before, after, text)


def _setting_changes(baseline: Side, other: Side, under_pti: bool) -> list[Change]:
    changes = []
    for name, read in _SETTINGS.items():
        before, after = ({read(machine) for machine in s.machines} for s in (baseline, other))
        if {*before, *after} == {True, False} and len(before) == len(after) == 1:
            on = after.pop()
            text = f"{name} {'on' if on else 'off'}"
            if under_pti and name != "SMT":
                text += " under KPTI"
            changes.append(Change(name, () if on else ("",), ("",) if on else (), text))
    return changes


def _summary(changes: list[Change], undecided: bool) -> str:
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
