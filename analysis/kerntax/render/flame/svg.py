"""Put a flame graph together: a still picture, and the finer tree that its script zooms into."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from kerntax.render.flame import layout, paint
from kerntax.render.flame.layout import fit
from kerntax.reports import flame_captions as captions
from kerntax.reports.flame_captions import amount, name, percent
from kerntax.stacks.profile import Frame, Profile
from kerntax.stacks.renaming import with_names_of
from kerntax.stacks.secrets import masked_profiles
from kerntax.stacks.shares import mitigation_of_frame
from kerntax.stacks.tree import Node, call_tree, check_comparable

THIN_NAME = "[thin frames]"

_LEGEND_TOP = 74
_LINE = 17
# Generous widths in a 12 px sans-serif font, since a still picture cannot measure its text.
_KEY_CHARACTER = 7.5
_KEY_CHARACTERS = {**dict.fromkeys(" .,-ijlrtf", 4.2), **dict.fromkeys("%mw+<", 11.0)}
_NOTE_COLUMNS = 185
_TITLE_COLUMNS = 78  # the controls take the rest of the line
_HEADING_COLUMNS = 160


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


def render_flame(profile: Profile, *, scale: float | None = None) -> str:
    """Draw one profile. `scale` is the weight that fills the width; at least, the total."""
    (profile,) = masked_profiles(profile)
    return _render(
        [profile],
        call_tree([profile]),
        scale,
        title=": ".join(filter(None, (profile.title, profile.mode))),
        subtitle=captions.summary(profile),
        legend=paint.kind_legend(profile),
        colour=lambda node: paint.kind_class(node.frame),
    )


def render_differential(baseline: Profile, other: Profile, *, scale: float | None = None) -> str:
    """Draw `other` above `baseline` on one scale, both coloured by inclusive change.

    With two panels every width is a true weight, and a frame that only one has is still there.
    """
    check_comparable(baseline, other)
    baseline, other = masked_profiles(with_names_of(other, baseline), other)
    root = call_tree([baseline, other])
    steps = paint.change_steps(root)
    return _render(
        [baseline, other],
        root,
        scale,
        title=f"{other.mode} against {baseline.mode}",
        subtitle=f"{name(other.title)}: {captions.change(baseline, other)}",
        legend=paint.change_legend(steps, other.unit),
        colour=lambda node: paint.change_class(node, steps),
    )


def _render(
    profiles: Sequence[Profile],
    root: Node,
    scale: float | None,
    *,
    title: str,
    subtitle: str,
    legend: list[paint.Key],
    colour: Callable[[Node], str],
) -> str:
    unit = profiles[0].unit
    full = max(scale or 0, *root.weights) or 1
    if full > max(root.weights) > 0:
        subtitle += f". The full width is {amount(full, unit)}"
    panels = [_panel(profiles, root, column, full, colour) for column in range(len(profiles))]
    keys = _place_keys(legend)
    notes = [
        (style, line)
        for style, texts in (
            ("warning", captions.warnings(profiles)),
            ("note", captions.notes(profiles)),
        )
        for text in texts
        for line in textwrap.wrap(text, _NOTE_COLUMNS, max_lines=4)
    ]
    data = {
        "unit": name(unit),
        "perRun": all(profile.per_run for profile in profiles),
        "modes": [name(profile.mode) for profile in profiles],
        "scale": full,
        "thin": THIN_NAME,
        "layout": {
            "width": layout.WIDTH,
            "margin": layout.MARGIN,
            "row": layout.ROW,
            "character": layout.CHARACTER,
            "inset": layout.INSET,
            "narrow": layout.NARROW,
            "minWidth": layout.MIN_WIDTH,
        },
        **_tree_data(root, colour),
    }
    return _template().render(
        layout=layout,
        line=_LINE,
        title=fit(name(title), _TITLE_COLUMNS),
        subtitle=subtitle,
        keys=keys,
        top=(keys[-1][1] if keys else _LEGEND_TOP) + 14,
        panels=panels[::-1],
        notes=notes,
        data=data,
    )


def _panel(
    profiles: Sequence[Profile], root: Node, column: int, full: float, colour: Callable[[Node], str]
) -> _Panel:
    profile = profiles[column]
    heading = ""
    if len(profiles) > 1:
        role = "" if column else " (baseline)"
        parts = (captions.summary(profile), captions.mitigation_summary(profile))
        heading = f"{name(profile.mode)}{role}: {'; '.join(filter(None, parts))}"
    boxes = layout.lay_out(root, column, full) if root.weights[column] else []
    rectangles = [_rectangle(box, column, root, profile.unit, colour(box.node)) for box in boxes]
    rows = 1 + max((box.row for box in boxes), default=0)
    return _Panel(column, fit(heading, _HEADING_COLUMNS), rows, rectangles)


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


def _tree_data(root: Node, colour: Callable[[Node], str]) -> dict[str, object]:
    """The tree in preorder, as one flat list: depth, frame, colour, then each weight."""
    frames: dict[Frame, int] = {}
    colours: dict[str, int] = {}
    numbers: list[float] = []
    for node, depth in layout.preorder(root):
        numbers += (
            depth,
            frames.setdefault(node.frame, len(frames)) if node.frame else -1,
            colours.setdefault(colour(node), len(colours)),
            *map(_short, node.weights),
        )
    return {
        "frames": [
            (name(frame.name), name(frame.module), frame.kind, mitigation_of_frame(frame) or "")
            for frame in frames
        ],
        "colours": list(colours),
        "nodes": numbers,
    }


def _short(weight: float) -> float:
    return int(weight) if weight == int(weight) else float(f"{weight:.12g}")


@cache
def _template() -> jinja2.Template:
    folder = files(__package__)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(
        folder.joinpath("flame.svg.jinja").read_text("utf-8"),
        globals={
            "style": Markup(folder.joinpath("flame.css").read_text("utf-8")),
            "script": Markup(folder.joinpath("flame.js").read_text("utf-8")),
        },
    )
