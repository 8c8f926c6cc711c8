"""`kerntax compare`."""

import argparse
from pathlib import Path

from kerntax.cli.gate import add_gate_argument, gate_status, gated
from kerntax.cli.outputs import (
    add_html_argument,
    add_output_arguments,
    check_html,
    show_comparison,
    write_html,
)
from kerntax.cli.several_hosts import from_folder
from kerntax.cli.timing_options import add_source_arguments, sources_of, timing_options
from kerntax.cli.writing import say_written
from kerntax.explain.comparison import ComparedStudy, compare_modes, describe
from kerntax.explain.study import load_study
from kerntax.recording.hosts import read_hosts

EXAMPLES = """examples:
  kerntax compare out                           the modes of one recording
  kerntax compare before after                  two boots, or two commands
  kerntax compare off=a1 off=a2 on=b1 on=b2     one label pools
  kerntax compare hyperfine.json --html report.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("--baseline", metavar="NAME", help="the mode to compare with (the first)")
    parser.add_argument("--ladder", action="store_true", help="price each step from mode to mode")
    add_gate_argument(parser)
    add_html_argument(parser)
    add_output_arguments(parser)
    add_source_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    sources = sources_of(args)
    check_html(args, [path for _, path in sources])
    if len(sources) == 1 and read_hosts(sources[0][1]):
        return from_folder(args, sources[0][1], lambda folder, _: _of_host(args, folder))
    study = load_study(sources, timing_options(args))
    compared = gated(compare_modes(study, args.baseline, ladder=args.ladder), args)
    if args.html:
        write_html(compared, args.html)
    show_comparison(compared, args)
    say_written(args.html)
    return gate_status(compared, args)


def _of_host(args: argparse.Namespace, folder: Path) -> ComparedStudy:
    study = load_study([(None, folder)], timing_options(args))
    several = len(study.mode_names) > 1
    return compare_modes(study, args.baseline, ladder=args.ladder) if several else describe(study)
