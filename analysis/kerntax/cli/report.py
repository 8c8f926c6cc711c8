"""`kerntax report`."""

import argparse
from pathlib import Path

from kerntax.cli.outputs import (
    add_html_argument,
    add_output_arguments,
    check_html,
    show_breakdowns,
    show_comparison,
    wants_text,
    write_html,
)
from kerntax.cli.several_hosts import from_folder
from kerntax.cli.timing_options import add_timing_arguments, timing_options
from kerntax.cli.writing import say_written
from kerntax.collect.privileges import drop_to_caller
from kerntax.explain.comparison import ComparedStudy, compare_modes, describe
from kerntax.explain.study import load_study
from kerntax.model.errors import InputError
from kerntax.recording.hosts import read_hosts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  kerntax report out --html report.html"
    parser.add_argument("recording", type=Path, metavar="DIR", help="a recording")
    add_html_argument(parser)
    add_output_arguments(parser)
    add_timing_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    drop_to_caller([args.recording])
    if not args.recording.exists():
        raise InputError(f"{args.recording} does not exist. Name the folder that -o named")
    if not args.recording.is_dir() and not (args.html or wants_text(args)):
        raise InputError(
            f"{args.recording} is a file, and only a recording says where the time goes. For a "
            "timing file, add --html, --markdown or --mail, or use `kerntax ticks`"
        )
    check_html(args, [args.recording])
    if read_hosts(args.recording):
        from_folder(args, args.recording, lambda folder, _: _of_host(args, folder))
        return
    study = load_study([(None, args.recording)], timing_options(args))
    if not (args.html or wants_text(args)):
        show_breakdowns(describe(study), args)
        return
    compared = compare_modes(study) if len(study.mode_names) > 1 else describe(study)
    if args.html:
        write_html(compared, args.html)
    if wants_text(args):
        show_comparison(compared, args)
    else:
        show_breakdowns(describe(study), args)
    say_written(args.html)


def _of_host(args: argparse.Namespace, folder: Path) -> ComparedStudy:
    study = load_study([(None, folder)], timing_options(args))
    compares = (args.html or wants_text(args)) and len(study.mode_names) > 1
    return compare_modes(study) if compares else describe(study)
