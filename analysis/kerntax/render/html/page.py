"""Draw a page's blocks with page.html.jinja."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from importlib.resources import files

import jinja2
from markupsafe import Markup

from kerntax.model.units import printable
from kerntax.render.bars import bar_scale
from kerntax.render.flame import render_differential, render_flame
from kerntax.render.html.canvas import MODE_COLOURS
from kerntax.render.html.charts import draw_chart, draw_scatter
from kerntax.reports.blocks import Block, Details, Tabs, plain, spans
from kerntax.reports.figures import Flame, Page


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
    environment.globals.update(
        page=page,
        colours={mode: f"mode{number % MODE_COLOURS}" for number, mode in enumerate(page.modes)},
        flames=dict(_draw_flames(page)),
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
    """Those that have room."""
    room = page.flame_bytes
    for flame in sorted(_flames_in(page.body), key=lambda flame: flame.rank):
        if flame.baseline:
            picture = render_differential(flame.baseline, flame.profile, scale=flame.scale)
        else:
            picture = render_flame(flame.profile, scale=flame.scale)
        room -= len(picture.encode())
        if room <= 0:
            return
        yield flame, Markup(picture)


def _flames_in(blocks: Iterable[Block]) -> Iterator[Flame]:
    for block in blocks:
        match block:
            case Flame():
                yield block
            case Details():
                yield from _flames_in(block.blocks)
            case Tabs():
                yield from _flames_in(inner for panel in block.panels.values() for inner in panel)
