"""What `run` and `suite` show of boots: their progress, or the list of those to make by hand."""

import argparse
from collections.abc import Callable

from kerntax.cli.progress import progress_bar
from kerntax.model.boot_schedule import Boot
from kerntax.model.notices import Notice
from kerntax.render.terminal import console, print_blocks, print_json, print_notices
from kerntax.reports.json.plans import boots_json
from kerntax.reports.ladder import boot_blocks
from kerntax.studies.series import Series


def make_boots(series: Series, show: Callable[[Notice], object]) -> None:
    """Make every boot. If one fails, `show` what the others gave before that is raised."""
    try:
        with series.salvaging(show), progress_bar() as on_progress:
            series.make(on_progress)
    finally:
        print_notices(console(stderr=True), series.target.notices)


def show_boots(args: argparse.Namespace, commands: dict[Boot, str], last: str) -> None:
    """What to type in each boot, and after them all."""
    if args.json:
        print_json(boots_json(commands, last), with_secrets=True)  # they are to be run
    else:
        print_blocks(console(), boot_blocks(commands, last))
