"""The flame graphs that a workload's recordings can give, and what can be selected in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.pair import Comparison
from kerntax.explain.profiles import profiles_of
from kerntax.recording import RecordedMode
from kerntax.recording.sides import counterparts
from kerntax.reports.blocks import Block, Note, Tabs
from kerntax.reports.figures import Flame, Legend, Selection
from kerntax.reports.report import Workload
from kerntax.reports.selections import bill, functions, states
from kerntax.reports.wording import by_mode
from kerntax.stacks.profile import Profile

_KINDS = {
    "CPU": (
        "cpu",
        "Where each mode spends its CPU time. All are on one scale, so a faster mode is narrower.",
    ),
    "Difference": (
        "cpu",
        "The mode above its baseline, coloured by how much each frame and its callees changed.",
    ),
    "Tax": (
        "tax",
        "The calls that enter the kernel, by what entering and the bill's mitigations cost them. "
        "The widest is the one to batch.",
    ),
    "Off-CPU": ("offcpu", "Where threads slept, or waited for a CPU."),
    "Slowest ticks": ("slowest", "CPU time in the slowest twentieth of the ticks."),
}
_BY_IMPORTANCE = ("Difference", "CPU", "Tax", "Off-CPU", "Slowest ticks")
_MISSING = {"tax": "the calls to batch", "offcpu": "the stacks of waits"}

_Graph = tuple[Sequence[Profile], list[Selection]]


def flame_blocks(workload: Workload, compared: ComparedStudy) -> Iterator[Block]:
    """A tab for each kind, in which all modes are on one scale."""
    graphs, anchor = _Graphs(workload, compared), f"{workload.anchor}-graphs"
    panels: dict[str, list[Block]] = {}
    for label, (kind, note) in _KINDS.items():
        scale = max((profile.total for profile in graphs.profiles[kind].values()), default=0)
        flames: dict[str, list[Block]] = {}
        for mode in graphs.profiles[kind]:
            graph = graphs.difference(mode) if label == "Difference" else graphs.single(kind, mode)
            if graph is None:
                continue
            (*before, profile), selections = graph
            baseline = next(iter(before), None)
            option = f"--diff {baseline.mode}" if baseline else f"--kind {kind}"
            # Of two that have one name, the later knows more.
            named = list({selection.name: selection for selection in selections}.values())
            rank, place = _BY_IMPORTANCE.index(label), (anchor, label, mode)
            command = f"kerntax flame {option}"
            flames[mode] = [Flame(profile, baseline, scale, rank, command, named, place)]
        if flames:
            panels[label] = [Note(note), *by_mode(flames)]
    if panels:
        yield Tabs(panels, by="kind", anchor=anchor)
        missing = {kind: gain for kind, gain in _MISSING.items() if not graphs.profiles[kind]}
        if missing:
            passes = ",".join(("bare", "ledger", "sample", *_MISSING))
            yield Note(f"For {' and '.join(missing.values())}, record with --passes {passes}.")


def link_legend(workload: Workload) -> Iterator[Block]:
    """Under a page's causes: that their names lead to stacks, or why they do not."""
    if not workload.detailed:
        return

    def have(name: str) -> bool:
        return all(len(mode.runs_of(name)) for mode in workload.study.recorded)

    waits = any(one.attribution.waits for one in workload.comparisons)
    if not have("sample"):
        yield Legend({}, "The causes have no stacks. Record with sample among the --passes.")
    else:
        none = " Waits have none without offcpu among the --passes." * (waits > have("offcpu"))
        yield Legend({}, f"Each name leads to its stacks.{none}")


@dataclass(frozen=True, eq=False)
class _Graphs:
    workload: Workload
    compared: ComparedStudy

    @cached_property
    def profiles(self) -> dict[str, dict[str, Profile]]:
        """By kind and mode."""
        kinds = {kind for kind, _ in _KINDS.values()}
        modes = self.workload.study.recorded
        found = {kind: profiles_of(modes, kind, self.compared.bill) for kind in kinds}
        return found | {"tax": {mode: bill.with_lines(tax) for mode, tax in found["tax"].items()}}

    @cached_property
    def _timer(self) -> bool:
        runs = (mode.runs_of("sample") for mode in self.workload.study.recorded)
        return any((one["weight_unit"] != "cycles").any() for one in runs)

    def difference(self, name: str) -> _Graph | None:
        comparison, pair = self._comparison(name), self._pair("cpu", name)
        if len(pair) < 2:
            return None
        pair = functions.with_functions(self.workload, [self._mode(p.mode) for p in pair], pair)
        found = [
            *states.state_selections(pair, timer=self._timer),
            *functions.function_selections(pair),
        ]
        if comparison is None:
            return pair, found
        causes = comparison.attribution.causes
        return pair, [
            *found,
            *states.cause_selections(comparison, causes, pair, timer=self._timer),
            *states.class_selections(comparison, pair, timer=self._timer),
            *states.price_selections(comparison, pair),
            *functions.change_selections(comparison, pair),
        ]

    def single(self, kind: str, name: str) -> _Graph:
        mode, profile = self._mode(name), self.profiles[kind][name]
        found = list(states.state_selections([profile], timer=self._timer))
        comparison, pair = self._comparison(name), self._pair(kind, name)
        billed = self.compared.bill(mode)
        if kind == "offcpu" and comparison and len(pair) > 1:
            waits = comparison.attribution.waits
            found += states.cause_selections(comparison, waits, pair, timer=self._timer)
        if kind == "tax" and billed:
            found += bill.tax_selections(billed, profile)
        if kind == "cpu":
            (profile,) = functions.with_functions(self.workload, [mode], [profile])
            found += functions.function_selections([profile])
            found += functions.busy_selections(self.workload, name)
            for breakdown in (one for one in self.workload.breakdowns if one.mode == name):
                found += states.ledger_selections(breakdown, profile, timer=self._timer)
            if billed:
                found += bill.cpu_selections(billed, profile, self.profiles["tax"].get(name))
        return [profile], found

    def _mode(self, name: str) -> RecordedMode:
        return next(mode for mode in self.workload.study.recorded if mode.name == name)

    def _comparison(self, name: str) -> Comparison | None:
        return next((one for one in self.workload.comparisons if one.effect.mode == name), None)

    def _pair(self, kind: str, name: str) -> list[Profile]:
        """The profiles of a mode's baseline and of itself, as far as there are any."""
        against = counterparts(self.workload.study.recorded, self.compared.baseline)
        profiles = self.profiles[kind]
        return [profiles[one] for one in dict.fromkeys((against[name], name)) if one in profiles]
