"""Where the frames of the still picture go. The script lays out zoomed views by the same rules."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from kerntax.stacks.profile import Frame
from kerntax.stacks.tree import Node

WIDTH = 1200
MARGIN = 16
SPAN = WIDTH - 2 * MARGIN
ROW = 18
CHARACTER = 6.65  # of an 11 px monospace font
INSET = 4
MIN_WIDTH = 1.0
NARROW = 2.5  # an outline would hide a narrower box
MAX_BOXES = 2500
LEAST_FOLDED = 4
MOST_ROWS = 45
DEEP_MIN_WIDTH = 20  # a deep graph gives up boxes about this narrow, to come near MOST_ROWS
_MOST_ROWS_UNFOLDED = 60
_MAX_MIN_WIDTH = 50  # beyond it, the boxes are many because the stacks are deep


@dataclass(frozen=True)
class Box:
    """A node at its place. Row 0 is the root's."""

    node: Node
    row: int
    x: float
    width: float


def is_deep(root: Node) -> bool:
    """Whether long runs of user frames are folded into one box each."""
    return any(depth >= _MOST_ROWS_UNFOLDED for _, depth in preorder(root))


def lay_out(root: Node, column: int, scale: float, most_boxes: int) -> list[Box]:
    """The boxes of one profile. Callees too thin to see share one box, which keeps their weight."""
    min_width, folds = MIN_WIDTH, is_deep(root)
    while True:
        boxes = _boxes(root, column, SPAN / scale, min_width, folds)
        too_tall = folds and boxes[-1].row >= MOST_ROWS and min_width < DEEP_MIN_WIDTH
        if (len(boxes) <= most_boxes and not too_tall) or min_width > _MAX_MIN_WIDTH:
            return boxes
        min_width *= 1.5


def _straight_run(node: Node, column: int, zoom: float, min_width: float) -> list[Node]:
    """The user frames above `node` that take nearly all of it, each from the one before."""
    least = max(node.weights[column] * zoom - min_width, min_width)

    def follows(one: Node) -> bool:
        return bool(one.frame and one.frame.kind == "user" and one.weights[column] * zoom >= least)

    run = [node] * follows(node)
    while run and (heir := next(filter(follows, run[-1].children), None)):
        run.append(heir)
    return run[1:]


def _boxes(root: Node, column: int, zoom: float, min_width: float, folds: bool) -> list[Box]:
    boxes = [Box(root, 0, MARGIN, root.weights[column] * zoom)]
    for box in boxes:  # grows as it is read, so that depth costs no recursion
        run = _straight_run(box.node, column, zoom, min_width) if folds else []
        if len(hidden := run[:-2]) >= LEAST_FOLDED:
            frame = Frame(f"[{len(hidden):,} frames]", "", "process")
            fold = Node(frame, run[0].weights, [run[-2]])
            boxes.append(Box(fold, box.row + 1, box.x, fold.weights[column] * zoom))
            continue
        x = box.x
        thin = []
        for child in box.node.children:
            width = child.weights[column] * zoom
            if child.frame and width >= min_width:
                boxes.append(Box(child, box.row + 1, x, width))
                x += width
            elif width:
                thin.append(child.weights)
        if thin:
            rest = Node(None, tuple(map(sum, zip(*thin, strict=True))))
            boxes.append(Box(rest, box.row + 1, x, rest.weights[column] * zoom))
    return boxes


def preorder(root: Node) -> Iterator[tuple[Node, int]]:
    """Each node with its depth, before its callees."""
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        pending += ((child, depth + 1) for child in reversed(node.children))


def fit(text: str, columns: int) -> str:
    """As much of `text` as fits in so many columns of a monospace font."""
    if not text.isascii():
        wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text[:columns])
        columns = max(columns - wide, columns // 2)
    if len(text) <= columns:
        return text
    return f"{text[: columns - 1]}…" if columns >= 3 else ""
