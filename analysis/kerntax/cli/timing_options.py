"""The options of every command that reads tick times."""

import argparse
from dataclasses import replace

from kerntax.timing.options import UNIT_NS, TimingOptions

_DECIMAL_MARKS = {"point": ".", "comma": ","}
_ALIGNED = {"auto": None, "same": True, "varies": False}


def add_tick_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `tick_options` reads."""
    ticks = parser.add_argument_group("ticks")
    ticks.add_argument(
        "--skip-ticks",
        type=_count,
        default=0,
        metavar="N",
        help="leave out the first N ticks of every run, as warm-up",
    )
    ticks.add_argument(
        "--tick-work",
        choices=_ALIGNED,
        default="auto",
        help="whether tick N is the same work in every run, as the best case needs (default: auto)",
    )
    logs = parser.add_argument_group("timing files and tick logs")
    logs.add_argument(
        "--column", metavar="NAME", help="the column that holds the time; A,B reads several"
    )
    logs.add_argument("--unit", choices=UNIT_NS, help="the time's unit, if the file does not say")
    logs.add_argument(
        "--decimal", choices=_DECIMAL_MARKS, help="the decimal mark, if 1,234 could be either"
    )


def add_timing_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `timing_options` reads."""
    add_tick_arguments(parser)
    parser.add_argument(
        "--workload",
        action="append",
        default=[],
        dest="workloads",
        metavar="NAME",
        help="keep only this workload (repeats)",
    )


def tick_options(args: argparse.Namespace) -> TimingOptions:
    """What the user chose, for a command that has only one workload."""
    return TimingOptions(
        column=args.column,
        unit=args.unit,
        decimal=_DECIMAL_MARKS.get(args.decimal),
        skip_ticks=args.skip_ticks,
        aligned=_ALIGNED[args.tick_work],
    )


def timing_options(args: argparse.Namespace) -> TimingOptions:
    """What the user chose."""
    return replace(tick_options(args), workloads=tuple(args.workloads))


def _count(word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 16):
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number, 0 or more")
    return int(word)
