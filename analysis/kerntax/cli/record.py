"""`kerntax record`."""

import argparse
import shlex

from kerntax.cli.backends import add_backend_argument, record_with_backend
from kerntax.cli.progress import progress_bar
from kerntax.cli.record_options import add_record_arguments
from kerntax.model.units import printable
from kerntax.render.terminal import console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  sudo kerntax record --cpus 1 --runs 20 -o before -- ./benchmark"
    add_record_arguments(parser)
    add_backend_argument(parser)


def execute(args: argparse.Namespace) -> None:
    with progress_bar() as on_progress:
        record_with_backend(args, on_progress)
    following = "compare" if len(args.mode or ()) > 1 else "report"
    hint = f"Recorded. Next: kerntax {following} {shlex.quote(args.output)}"
    console(stderr=True).print(printable(hint), soft_wrap=True)
