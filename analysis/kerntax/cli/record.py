"""`kerntax record`."""

import argparse
import shlex

from kerntax.cli.progress import progress_bar
from kerntax.cli.record_options import add_record_arguments, request_of
from kerntax.model.units import printable
from kerntax.render.terminal import console
from kerntax.studies.backends import record_here


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  sudo kerntax record --cpus 1 --runs 20 -o before -- ./benchmark"
    add_record_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    request = request_of(args)
    with progress_bar() as on_progress:
        record_here(request, on_progress)
    following = "compare" if max(len(args.mode or ()), len(args.command or ())) > 1 else "report"
    hint = f"Recorded. Next: kerntax {following} {shlex.quote(args.output)}"
    console(stderr=True).print(printable(hint), soft_wrap=True)
