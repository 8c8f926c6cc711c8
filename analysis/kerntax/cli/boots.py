"""What `run` and `suite` show of boots: their progress, or the list of those to make by hand."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from kerntax.cli.progress import progress_bar
from kerntax.cli.writing import say
from kerntax.collect.recorder import OnProgress
from kerntax.model.boot_schedule import Boot
from kerntax.model.notices import Notice
from kerntax.render.terminal import console, print_blocks, print_json, print_notices
from kerntax.reports.json.plans import BootsJson, boots_json
from kerntax.reports.ladder import boot_blocks
from kerntax.studies.command import CommandSeries
from kerntax.studies.series import Series


@dataclass(frozen=True)
class Plan:
    """What to type in each boot, and `last` after them all."""

    commands: Mapping[Boot, str]
    last: str
    opening: str | None = None


def make_boots(
    series: Series,
    show: Callable[[Notice], object],
    holding: AbstractContextManager[object] | None = None,
) -> None:
    """Make every boot. If one fails, `show` what the others gave before that is raised.

    `holding` ends before anything is shown.
    """
    try:
        with series.salvaging(show), holding or nullcontext(), progress_bar() as on_progress:
            series.make(on_progress)
    except KeyboardInterrupt:
        if series.finished and isinstance(series, CommandSeries):
            say(f"The finished boots are kept in {series.folder}. The same command goes on.")
        raise
    finally:
        print_notices(console(stderr=True), series.target.notices)


def make_boots_aside(series: Series, notices: list[Notice], on_progress: OnProgress) -> None:
    """As `make_boots`, for one of several hosts: its warnings go into `notices`."""
    try:
        with series.salvaging(notices.append):
            series.make(on_progress)
    finally:
        notices += series.target.notices


def show_plans(args: argparse.Namespace, plans: Sequence[Plan]) -> None:
    if args.json:
        parts = [boots_json(plan.commands, plan.last) for plan in plans]
        boots = [boot for part in parts for boot in part.boots]
        whole = BootsJson(boots, "; ".join(plan.last for plan in plans))
        print_json(whole, with_secrets=True)  # they are to be run
    else:
        blocks = (boot_blocks(plan.commands, plan.last, plan.opening) for plan in plans)
        print_blocks(console(), [block for some in blocks for block in some])
