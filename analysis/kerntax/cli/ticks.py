"""`kerntax ticks`."""

import argparse

from kerntax.cli.arguments import add_json_argument, whole_number
from kerntax.cli.timing_options import add_source_arguments, sources_of, timing_options
from kerntax.explain.study import load_study
from kerntax.explain.ticks.explanation import WORST, explain_study, tick_notices
from kerntax.marker import get_include
from kerntax.render.terminal import console, print_blocks, print_json
from kerntax.reports.blocks import Warnings
from kerntax.reports.json.ticks import ticks_json
from kerntax.reports.ticks import FEW, ticks_blocks

MAX_WORST = 1000

EXAMPLES = """examples:
  kerntax ticks out --worst 5                   a recording made with --tick
  kerntax ticks out --worst 1 --all             the worst tick's whole ledger
  kerntax ticks times.csv --column latency --unit us
  cc -I"$(kerntax ticks --include-dir)" game.c  a program that marks its ticks"""


class _IncludeDir(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(get_include())
        parser.exit()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument(
        "--worst",
        type=whole_number(0, MAX_WORST),
        default=WORST,
        metavar="N",
        help=f"list the N ticks furthest above their usual time ({WORST})",
    )
    add_json_argument(parser)
    parser.add_argument("--all", action="store_true", help="add each listed tick's whole ledger")
    parser.add_argument(
        "--include-dir", action=_IncludeDir, nargs=0, help="print kerntax.h's folder and exit"
    )
    add_source_arguments(parser, energy=False)


def execute(args: argparse.Namespace) -> None:
    sources = sources_of(args)
    study = load_study(sources, timing_options(args))
    found = explain_study(study, args.worst)
    notices = tick_notices(study, found)
    if args.json:
        print_json(ticks_json(found, notices, args.worst))
    else:
        blocks = ticks_blocks(found, args.worst, few=args.worst if args.all else FEW)
        print_blocks(console(), [*blocks, Warnings(notices)], everything=args.all)
