"""The style class of each frame, and the legend that explains them. flame.css holds the colours."""

import zlib
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from kerntax.render.flame.layout import preorder
from kerntax.reports.flame_captions import amount, has_masked_code, name, percent
from kerntax.stacks.profile import NS_PER_RUN, Frame, Profile
from kerntax.stacks.shares import kind_shares, leaf_shares, mitigation_of_frame, thunk_shares
from kerntax.stacks.tree import Node

THIN = "thin"

_SHADES = 3
_MITIGATION_CLASSES = {"retpoline": "m1", "rethunk": "m2", "bhi": "m3", "its": "m4"}
_OTHER_MITIGATION = "m0"
_STEPS = (0.01, 0.05, 0.15, 0.4)  # of the largest change in the picture
_LABELS_SHOWN = 5
_KINDS = {
    "user": ("user1", "user"),
    "kernel": ("kernel1", "kernel"),
    "transition": ("transition", "entry, exit and switch"),
    "process": ("process", "no frames"),
}


class Key(NamedTuple):
    """One entry of a legend."""

    colour: str
    text: str


def mitigation_class(mitigation: str) -> str:
    """A mitigation has the same colour in every picture."""
    return _MITIGATION_CLASSES.get(mitigation, _OTHER_MITIGATION)


def kind_class(frame: Frame | None) -> str:
    """Colour by kind. The shade follows the name, so a function looks alike in every mode."""
    if frame is None:
        return THIN
    if mitigation := mitigation_of_frame(frame):
        return mitigation_class(mitigation)
    if frame.kind in ("user", "kernel"):
        return f"{frame.kind}{zlib.crc32(frame.name.encode(errors='replace')) % _SHADES}"
    return frame.kind


def change_steps(root: Node) -> list[float]:
    """The sizes of change at which the colour deepens, rounded to two digits."""
    largest = max(abs(node.weights[1] - node.weights[0]) for node, _ in preorder(root))
    return [float(f"{largest * step:.2g}") for step in _STEPS] if largest else []


def change_class(node: Node, steps: list[float]) -> str:
    """Colour by inclusive change, and mark a frame that only one profile has."""
    if node.frame is None:
        return THIN
    before, after = node.weights
    step = bisect_right(steps, abs(after - before))
    colour = f"{'more' if after > before else 'less'}{step}" if step else "same"
    return colour if bool(before) == bool(after) else f"{colour} only"


def kind_legend(profile: Profile) -> list[Key]:
    """Each kind of code and each mitigation, with its share."""
    shares = {part.name: part.share for part in kind_shares(profile)}
    if shares.keys() == {"transition"} and not has_masked_code(profile):
        return _labelled_legend(profile)
    return [
        Key(colour, f"{label} {percent(shares[kind])}")
        for kind, (colour, label) in _KINDS.items()
        if kind in shares
    ] + [
        Key(mitigation_class(part.mitigation), f"in {part.mitigation} {percent(part.share)}")
        for part in thunk_shares(profile)
    ]


def _labelled_legend(profile: Profile) -> list[Key]:
    """Where every stack ends in a label, such as `[syscall: read]`, the largest labels' shares."""
    shares = [f"{name(part.name)} {percent(part.share)}" for part in leaf_shares(profile)]
    used = {frame.kind for stack in profile.weights for frame in stack}
    return [
        *(Key(*_KINDS[kind]) for kind in ("user", "kernel") if kind in used),
        *(Key("transition", text) for text in shares[:_LABELS_SHOWN]),
    ]


def change_legend(steps: Sequence[float], unit: str) -> list[Key]:
    """The least change that each colour stands for."""
    if not steps:
        return [Key("same", "no change")]
    ranks = list(enumerate(steps, 1))
    shown = unit if unit == NS_PER_RUN else ""  # the line above the legend names any other unit
    return [
        *(Key(f"less{n}", amount(-step, shown, signed=True)) for n, step in reversed(ranks)),
        Key("same", "about 0"),
        *(Key(f"more{n}", amount(step, shown, signed=True)) for n, step in ranks),
        Key("same only", "in one only"),
    ]
