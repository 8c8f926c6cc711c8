"""The style class of each frame. flame.css holds the colours."""

import zlib
from bisect import bisect_right
from collections.abc import Iterator

from kerntax.stacks.profile import Frame
from kerntax.stacks.shares import mitigation_of_frame
from kerntax.stacks.tree import Node

THIN = "thin"

_SHADES = 3
_MITIGATION_CLASSES = {"retpoline": "m1", "rethunk": "m2", "bhi": "m3", "its": "m4"}
_OTHER_MITIGATION = "m0"
_STEPS = (0.01, 0.05, 0.15, 0.4)  # of the largest change in the picture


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
    largest = max(abs(node.weights[1] - node.weights[0]) for node in _walk(root))
    return [float(f"{largest * step:.2g}") for step in _STEPS] if largest else []


def change_class(node: Node, steps: list[float]) -> str:
    """Colour by inclusive change, and mark a frame that only one profile has."""
    if node.frame is None:
        return THIN
    before, after = node.weights
    step = bisect_right(steps, abs(after - before))
    colour = f"{'more' if after > before else 'less'}{step}" if step else "same"
    return colour if bool(before) == bool(after) else f"{colour} only"


def _walk(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.children
        yield node
