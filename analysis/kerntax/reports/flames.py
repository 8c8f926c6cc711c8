"""The flame graphs that a workload's recordings can give."""

from collections.abc import Iterator

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.profiles import profiles_of
from kerntax.recording.sides import counterparts
from kerntax.reports.blocks import Block, Note, Tabs
from kerntax.reports.figures import Flame
from kerntax.reports.report import Workload
from kerntax.reports.wording import by_mode

_KINDS = {  # in order of importance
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


def flame_blocks(workload: Workload, compared: ComparedStudy) -> Iterator[Block]:
    """A tab for each kind, in which all modes are on one scale."""
    found = {
        kind: profiles_of(workload.study.recorded, kind, compared.bill)
        for kind in {kind for kind, _ in _KINDS.values()}
    }
    against = counterparts(workload.study.recorded, compared.baseline)
    panels: dict[str, list[Block]] = {}
    for label, (kind, note) in _KINDS.items():
        profiles = found[kind]
        scale = max((profile.total for profile in profiles.values()), default=0)
        graphs: dict[str, list[Block]] = {}
        for mode, profile in profiles.items():
            baseline, option = None, f"--kind {kind}"
            if label == "Difference":
                baseline, option = profiles.get(against[mode]), f"--diff {against[mode]}"
                if baseline is None or baseline is profile:
                    continue
            graphs[mode] = [Flame(profile, baseline, scale, len(panels), f"kerntax flame {option}")]
        if graphs:
            panels[label] = [Note(note), *by_mode(graphs)]
    if panels:
        yield Tabs(panels, by="kind")
    if panels and "Tax" not in panels:
        yield Note(
            "For the calls to batch, record with --passes bare,ledger,sample,tax; for waits, "
            "add offcpu."
        )
