"""Put a flame graph together: a still picture, and the finer tree that its script zooms into."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from kerntax.model.units import printable
from kerntax.render.flame import layout, paint
from kerntax.render.flame.layout import fit
from kerntax.reports import flame_captions as captions
from kerntax.reports.figures import Selection
from kerntax.reports.flame_captions import amount, name, percent
from kerntax.reports.selections.states import state_selections
from kerntax.stacks.alignment import lined_up
from kerntax.stacks.profile import Frame, Part, Profile
from kerntax.stacks.secrets import masked_profiles
from kerntax.stacks.shares import mitigation_of_frame
from kerntax.stacks.tree import MAX_NODES, Node, call_tree, check_comparable

THIN_NAME = "[thin frames]"

_SCRIPTS = ("wording", "tree", "layout", "elements", "view")  # they share one scope
_LEGEND_TOP = 74
_LINE = 17
# Generous widths in a 12 px sans-serif font, since a still picture cannot measure its text.
_KEY_CHARACTER = 7.5
_KEY_CHARACTERS = {**dict.fromkeys(" .,-ijlrtf", 4.2), **dict.fromkeys("%mw+<", 11.0)}
_NOTE_COLUMNS = 185
_TITLE_COLUMNS = 110
_HEADING_COLUMNS = 160


@dataclass(frozen=True)
class Detail:
    """How many frames the script can zoom into, and how many the still picture draws of a mode."""

    nodes: int = MAX_NODES
    boxes: int = layout.MAX_BOXES


FULL_DETAIL = Detail()


@dataclass(frozen=True)
class _Rectangle:
    box: layout.Box
    colour: str
    label: str
    tooltip: str


@dataclass(frozen=True)
class _Panel:
    column: int
    heading: str
    rows: int
    rectangles: list[_Rectangle]


def render_flame(
    profile: Profile,
    *,
    scale: float | None = None,
    selections: Sequence[Selection] | None = None,
    detail: Detail = FULL_DETAIL,
) -> str:
    """Draw one profile. `scale` is the weight that fills the width; at least, the total.

    Without `selections`, those of a recording's states can be searched for.
    """
    (profile,) = masked_profiles(profile)
    return _render(
        [profile],
        call_tree([profile], detail.nodes),
        scale,
        selections,
        detail,
        title=": ".join(filter(None, (profile.title, profile.mode))),
        subtitle=captions.summary(profile),
        legend=paint.kind_legend(profile),
        steps=None,
    )


def render_differential(
    baseline: Profile,
    other: Profile,
    *,
    scale: float | None = None,
    selections: Sequence[Selection] | None = None,
    detail: Detail = FULL_DETAIL,
) -> str:
    """Draw `other` above `baseline` on one scale, both coloured by inclusive change.

    With two panels every width is a true weight, and a frame that only one has is still there.
    """
    check_comparable(baseline, other)
    baseline, other = masked_profiles(*lined_up(baseline, other))
    root = call_tree([baseline, other], detail.nodes)
    steps = paint.change_steps(root)
    return _render(
        [baseline, other],
        root,
        scale,
        selections,
        detail,
        title=f"{other.mode} against {baseline.mode}",
        subtitle=f"{name(other.title)}: {captions.change(baseline, other)}",
        legend=paint.change_legend(steps, other.unit),
        steps=steps,
    )


def _render(
    profiles: Sequence[Profile],
    root: Node,
    scale: float | None,
    selections: Sequence[Selection] | None,
    detail: Detail,
    *,
    title: str,
    subtitle: str,
    legend: list[paint.Key],
    steps: list[float] | None,
) -> str:
    """Frames are coloured by their change if there are `steps`, and otherwise by their kind."""

    def colour(node: Node) -> str:
        return paint.kind_class(node.frame) if steps is None else paint.change_class(node, steps)

    unit = profiles[0].unit
    full = max(scale or 0, *root.weights) or 1
    full_width = f". The full width is {amount(full, unit)}" * (full > max(root.weights) > 0)
    columns = reversed(range(len(profiles)))
    panels = [_panel(profiles, root, column, full, colour, detail) for column in columns]
    keys = _place_keys(legend)
    notes = [("warning", text) for text in captions.warnings(profiles)]
    notes += [("note", text) for text in captions.notes(profiles)]
    selections = list(state_selections(profiles)) if selections is None else selections
    data = {
        "title": name(title),
        "subtitle": subtitle,
        "fullWidth": full_width,
        "legend": legend,
        "steps": steps,
        "panels": [(panel.column, panel.heading) for panel in panels],
        "notes": notes,
        "unit": name(unit),
        "perRun": all(profile.per_run for profile in profiles),
        "modes": [name(profile.mode) for profile in profiles],
        "scale": full,
        "thin": THIN_NAME,
        "layout": {
            "span": layout.SPAN,
            "margin": layout.MARGIN,
            "row": layout.ROW,
            "character": layout.CHARACTER,
            "inset": layout.INSET,
            "narrow": layout.NARROW,
            "minWidth": layout.MIN_WIDTH,
            "folds": layout.is_deep(root),
            "mostRows": layout.MOST_ROWS,
            "deepMinWidth": layout.DEEP_MIN_WIDTH,
            "leastFolded": layout.LEAST_FOLDED,
        },
        **_tree_data(root),
        **_selection_data(root, selections),
    }
    return _template().render(
        layout=layout,
        line=_LINE,
        heading_columns=_HEADING_COLUMNS,
        title=fit(name(title), _TITLE_COLUMNS),
        subtitle=subtitle + full_width,
        keys=keys,
        top=(keys[-1][1] if keys else _LEGEND_TOP) + 14,
        panels=panels,
        notes=[
            (style, line)
            for style, text in notes
            for line in textwrap.wrap(text, _NOTE_COLUMNS, max_lines=4)
        ],
        data=data,
    )


def _panel(
    profiles: Sequence[Profile],
    root: Node,
    column: int,
    full: float,
    colour: Callable[[Node], str],
    detail: Detail,
) -> _Panel:
    profile = profiles[column]
    heading = ""
    if len(profiles) > 1:
        role = "" if column else " (baseline)"
        parts = (captions.summary(profile), captions.mitigation_summary(profile))
        heading = f"{name(profile.mode)}{role}: {'; '.join(filter(None, parts))}"
    boxes = layout.lay_out(root, column, full, detail.boxes) if root.weights[column] else []
    rectangles = [_rectangle(box, column, root, profile.unit, colour(box.node)) for box in boxes]
    rows = 1 + max((box.row for box in boxes), default=0)
    return _Panel(column, heading, rows, rectangles)


def _rectangle(box: layout.Box, column: int, root: Node, unit: str, colour: str) -> _Rectangle:
    weights = box.node.weights
    text = name(box.node.frame.name) if box.node.frame else THIN_NAME
    share = percent(weights[column] / root.weights[column])
    tooltip = f"{text}: {amount(weights[column], unit)}, {share}"
    columns = max(int((box.width - 2 * layout.INSET) / layout.CHARACTER), 0)
    label = fit(text, columns)
    if len(weights) > 1 and box.node.frame:
        change = amount(weights[1] - weights[0], unit, signed=True)
        tooltip += f" ({change})"
        # The baseline's panel repeats no change that the other one shows.
        news = weights[0] != weights[1] and (column or not weights[1])
        if news and fit(both := f"{text} {change}", columns) == both:
            label = both
    return _Rectangle(box, colour, label, tooltip)


def _place_keys(legend: list[paint.Key]) -> list[tuple[int, int, paint.Key]]:
    placed = []
    x, y = float(layout.MARGIN), _LEGEND_TOP
    for key in legend:
        width = 34 + sum(_KEY_CHARACTERS.get(char, _KEY_CHARACTER) for char in key.text)
        if x + width > layout.WIDTH:
            x, y = layout.MARGIN, y + _LINE + 3
        placed.append((round(x), y, key))
        x += width
    return placed


def _tree_data(root: Node) -> dict[str, object]:
    """The tree in preorder, as one flat list: depth, frame, then each weight.

    Most of a deep stack's frames have all the weight of the node before them, which calls them.
    Such a one is only its frame's number, negated.
    """
    frames: dict[Frame, int] = {}
    numbers: list[float] = []
    before = root
    for node, depth in layout.preorder(root):
        frame = frames.setdefault(node.frame, len(frames)) if node.frame else -1
        if frame > 0 and before.children == [node] and before.weights == node.weights:
            numbers.append(-frame)
        else:
            numbers += depth, frame, *map(_short, node.weights)
        before = node
    return {
        "frames": [
            (
                name(f.name),
                name(f.module),
                f.kind,
                mitigation_of_frame(f) or "",
                paint.kind_class(f),
            )
            for f in frames
        ],
        "nodes": numbers,
    }


def _selection_data(root: Node, selections: Sequence[Selection]) -> dict[str, object]:
    """Each part is a flat list too: a node's place in preorder, then its weights of that part."""
    ends: dict[Part, list[float]] = {part: [] for one in selections for part in one.parts}
    for number, (node, _) in enumerate(layout.preorder(root)):
        for part in node.parts.keys() & ends.keys():
            ends[part] += number, *map(_short, node.parts[part])
    places = {part: place for place, part in enumerate(ends)}
    return {
        "parts": list(ends.values()),
        "selections": [
            {
                "name": name(one.name),
                "parts": [places[part] for part in one.parts],
                "note": printable(one.note),
            }
            for one in selections
        ],
    }


def _short(weight: float) -> float:
    return int(weight) if weight == int(weight) else float(f"{weight:.12g}")


@cache
def _template() -> jinja2.Template:
    folder = files(__package__)
    scripts = (folder.joinpath("script", f"{part}.js") for part in _SCRIPTS)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(
        folder.joinpath("flame.svg.jinja").read_text("utf-8"),
        globals={
            "style": Markup(folder.joinpath("flame.css").read_text("utf-8")),
            "script": Markup("\n".join(part.read_text("utf-8") for part in scripts)),
            "fit": fit,
        },
    )
