"""`kerntax report`."""

import argparse
from pathlib import Path

from kerntax.cli.outputs import add_output_arguments, show_breakdowns
from kerntax.cli.timing_options import add_tick_arguments, tick_options
from kerntax.errors import InputError
from kerntax.findings import describe
from kerntax.privileges import drop_to_caller
from kerntax.study import load_study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  kerntax report out --html report.html"
    parser.add_argument("recording", type=Path, metavar="DIR")
    add_output_arguments(parser)
    add_tick_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    drop_to_caller([args.recording])
    if not args.recording.exists():
        raise InputError(f"{args.recording} does not exist. Name the folder that -o named")
    show_breakdowns(describe(load_study([(None, args.recording)], tick_options(args))), args)
