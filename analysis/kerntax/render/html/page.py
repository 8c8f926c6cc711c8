"""Fill the report's templates."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from kerntax.model.units import count, duration, printable
from kerntax.render.flame import render_differential, render_flame
from kerntax.render.html import bars, suite_charts
from kerntax.render.html.canvas import MODE_COLOURS
from kerntax.render.html.charts import tick_charts
from kerntax.reports import report_words, sentences, suite_words
from kerntax.reports.flames import FlameSet
from kerntax.reports.gathering import Report, Workload

FLAME_BYTES = 7_500_000
"""The room for all flame graphs, which keeps a report under the 10 MB that mail servers take."""
SUITE_FLAME_BYTES = 2_000_000
"""The same where there are several workloads, whose tables need the room."""


class _Flames(NamedTuple):
    """A picture for each mode, or None where there was no room."""

    kind: str
    pictures: dict[str, Markup | None]


def render_report(report: Report) -> str:
    """The whole page."""
    colours = {mode: f"mode{number % MODE_COLOURS}" for number, mode in enumerate(report.modes)}
    return (
        _environment()
        .get_template("report.html.jinja")
        .render(
            report=report,
            colours=colours,
            anchors={one.name: f"workload-{n}" for n, one in enumerate(report.workloads, start=1)},
            flames=_flames(report),
            tick_charts=lambda workload: list(tick_charts(workload, colours)),
        )
    )


def _flames(report: Report) -> dict[Workload, list[_Flames]]:
    """Every workload's first kind is drawn before any workload's second."""
    drawn: dict[Workload, list[_Flames]] = {workload: [] for workload in report.workloads}
    room = SUITE_FLAME_BYTES if report.suite else FLAME_BYTES
    for workload, flames in _by_importance(report):
        pictures: dict[str, Markup | None] = {}
        for profile in flames.profiles:
            picture = ""
            if room > 0 and flames.baseline:
                picture = render_differential(flames.baseline, profile, scale=flames.scale)
            elif room > 0:
                picture = render_flame(profile, scale=flames.scale)
            room -= len(picture.encode())
            pictures[profile.mode] = Markup(picture) if room > 0 else None
        drawn[workload].append(_Flames(flames.kind, pictures))
    return drawn


def _by_importance(report: Report) -> Iterator[tuple[Workload, FlameSet]]:
    for rank in range(max(len(workload.flames) for workload in report.workloads)):
        yield from ((one, one.flames[rank]) for one in report.workloads if rank < len(one.flames))


def _as_text(value: object) -> object:
    """Every string that a template prints is made printable here, and then escaped."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> jinja2.Environment:
    folder = files(__package__)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(
        words=sentences,
        said=report_words,
        suite_words=suite_words,
        bars=bars,
        suite_charts=suite_charts,
        version=version("kerntax"),
        style=Markup(folder.joinpath("report.css").read_text("utf-8")),
        script=Markup(folder.joinpath("report.js").read_text("utf-8")),
    )
    environment.filters.update(
        time=duration,
        change=lambda time_ns: duration(time_ns, signed=True),
        events=lambda events: f"{events:.2g}" if 0.0001 <= events < 1 else count(events),
        percent=sentences.percent,
        share=sentences.share,
        margin=lambda interval: f"± {sentences.plus_minus(interval)}" if interval else "",
    )
    return environment
