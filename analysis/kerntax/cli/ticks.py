"""`kerntax ticks`."""

import argparse

from kerntax.cli.timing_options import add_timing_arguments, timing_options
from kerntax.collect.privileges import drop_to_caller
from kerntax.explain.study import load_study, parse_source
from kerntax.explain.ticks.explanation import WORST, explain_study
from kerntax.marker import get_include
from kerntax.render.terminal import console, print_json, print_notices
from kerntax.render.ticks import print_ticks
from kerntax.reports.json.ticks import ticks_json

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
        "sources", nargs="+", metavar="[LABEL=]SOURCE", help="a recording or a timing file"
    )
    parser.add_argument(
        "--worst",
        type=_worst,
        default=WORST,
        metavar="N",
        help=f"list the N ticks furthest above their usual time ({WORST})",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document instead")
    parser.add_argument("--all", action="store_true", help="add each listed tick's whole ledger")
    parser.add_argument(
        "--include-dir", action=_IncludeDir, nargs=0, help="print kerntax.h's folder and exit"
    )
    add_timing_arguments(parser, energy=False)


def execute(args: argparse.Namespace) -> None:
    sources = [parse_source(word) for word in args.sources]
    drop_to_caller(path for _, path in sources)
    study = load_study(sources, timing_options(args))
    found = explain_study(study, args.worst)
    notices = dict.fromkeys((*study.notices(), *(n for one in found for n in one.notices)))
    if args.json:
        print_json(ticks_json(found, tuple(notices), args.worst))
    else:
        print_ticks(console(), found, args.worst, everything=args.all)
        print_notices(console(), notices)


def _worst(word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 16 and int(word) <= MAX_WORST):
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number from 0 to {MAX_WORST}")
    return int(word)
