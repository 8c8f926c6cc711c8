"""Draw a page's blocks with page.html.jinja."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from kerntax.model.units import printable
from kerntax.render.bars import bar_scale
from kerntax.render.flame import render_differential, render_flame
from kerntax.render.flame.svg import FULL_DETAIL, Detail
from kerntax.render.html.canvas import MODE_COLOURS
from kerntax.render.html.charts import draw_chart, draw_scatter
from kerntax.reports.blocks import Block, Details, Stacks, Tabs, plain, spans
from kerntax.reports.figures import Flame, Page
from kerntax.reports.flame_captions import name

# A still picture shows only where scripts do not run, so it gets less room than the script's tree.
_MOST_BOXES, _BOX_BYTES = 500, 220
_LEAST_NODES, _NODE_BYTES = 2000, 40


def render_page(page: Page) -> str:
    folder = files(__package__)
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(spans=spans, plain=plain, kind=lambda block: type(block).__name__)
    flames = dict(_draw_flames(page))
    environment.globals.update(
        page=page,
        colours={mode: f"mode{number % MODE_COLOURS}" for number, mode in enumerate(page.modes)},
        flames=flames,
        addresses=dict(_addresses(flames)),
        bar_scale=bar_scale,
        draw_chart=draw_chart,
        draw_scatter=draw_scatter,
        version=version("kerntax"),
        style=Markup(folder.joinpath("report.css").read_text("utf-8")),
        script=Markup(folder.joinpath("report.js").read_text("utf-8")),
    )
    return environment.from_string(folder.joinpath("page.html.jinja").read_text("utf-8")).render()


def _as_text(value: object) -> object:
    """Every string that the template prints is made printable here, and then escaped."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _draw_flames(page: Page) -> Iterator[tuple[Flame, Markup]]:
    """Those that have room. Where there are many, each has less detail."""
    flames, room = sorted(_flames_in(page.body), key=lambda flame: flame.rank), page.flame_bytes
    for number, flame in enumerate(flames):
        own = room // (len(flames) - number)
        nodes = min(max(own // 2 // _NODE_BYTES, _LEAST_NODES), FULL_DETAIL.nodes)
        detail = Detail(nodes, min(max(own // 8 // _BOX_BYTES, 1), _MOST_BOXES))
        draw = partial(render_differential, flame.baseline) if flame.baseline else render_flame
        picture = draw(flame.profile, scale=flame.scale, selections=flame.selections, detail=detail)
        room -= len(picture.encode())
        if room <= 0:
            return
        yield flame, Markup(picture)


def _addresses(flames: Iterable[Flame]) -> Iterator[tuple[Stacks, str]]:
    """Where each link to stacks leads, in the words that report.js reads."""
    for flame in flames:
        graphs, kind, mode = flame.place
        tabs = {"graphs": graphs, "kind": kind, "mode": printable(mode)}
        for one in flame.selections:
            if one.target:
                yield one.target, urlencode(tabs | {"search": name(one.name), "only": 1})


def _flames_in(blocks: Iterable[Block]) -> Iterator[Flame]:
    for block in blocks:
        match block:
            case Flame():
                yield block
            case Details():
                yield from _flames_in(block.blocks)
            case Tabs():
                yield from _flames_in(inner for panel in block.panels.values() for inner in panel)
