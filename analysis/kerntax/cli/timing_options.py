"""The sources and options of every command that reads tick times."""

import argparse
from dataclasses import replace
from pathlib import Path

from kerntax.cli.arguments import whole_number
from kerntax.collect.privileges import drop_to_caller
from kerntax.explain.study import Source, parse_source
from kerntax.timing.options import UNIT_NS, TimingOptions

_DECIMAL_MARKS = {"point": ".", "comma": ","}
_ALIGNED = {"auto": None, "same": True, "varies": False}


def add_tick_arguments(parser: argparse.ArgumentParser, *, energy: bool = True) -> None:
    """Add the options that `tick_options` reads. A command that shows no `energy` has fewer."""
    ticks = parser.add_argument_group("ticks")
    ticks.add_argument(
        "--skip-ticks",
        type=whole_number(0),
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
    parser.set_defaults(watt_log=None, watt_column=None)
    if energy:
        meter = parser.add_argument_group("energy from an external meter")
        meter.add_argument(
            "--watt-log",
            type=_existing,
            metavar="FILE",
            help="a CSV of clock times and watts that covers the runs, to use instead of RAPL",
        )
        meter.add_argument(
            "--watt-column", metavar="NAME", help="its column of watts, by name or number from 1"
        )


def add_timing_arguments(parser: argparse.ArgumentParser, *, energy: bool = True) -> None:
    """Add the options that `timing_options` reads."""
    add_tick_arguments(parser, energy=energy)
    parser.add_argument(
        "--workload",
        action="append",
        default=[],
        dest="workloads",
        metavar="NAME",
        help="keep only this workload (repeats)",
    )


def add_source_arguments(parser: argparse.ArgumentParser, *, energy: bool = True) -> None:
    """Add what `sources_of` and `timing_options` read."""
    parser.add_argument(
        "sources", nargs="+", metavar="[LABEL=]SOURCE", help="a recording or a timing file"
    )
    add_timing_arguments(parser, energy=energy)


def sources_of(args: argparse.Namespace) -> list[Source]:
    """Reading them needs no root, so this also gives it up."""
    sources = [parse_source(word) for word in args.sources]
    drop_to_caller(path for _, path in sources)
    return sources


def tick_options(args: argparse.Namespace) -> TimingOptions:
    """What the user chose, for a command that has only one workload."""
    return TimingOptions(
        column=args.column,
        unit=args.unit,
        decimal=_DECIMAL_MARKS.get(args.decimal),
        skip_ticks=args.skip_ticks,
        aligned=_ALIGNED[args.tick_work],
        watt_log=args.watt_log,
        watt_column=args.watt_column,
    )


def timing_options(args: argparse.Namespace) -> TimingOptions:
    """What the user chose."""
    return replace(tick_options(args), workloads=tuple(args.workloads))


def _existing(word: str) -> Path:
    """A log is read after the runs, but a mistyped name should not have to wait for them."""
    try:
        Path(word).stat()
    except OSError as error:
        raise argparse.ArgumentTypeError(
            f"{word!r}: {error.strerror}. Start the meter's log first, or give it to "
            "`kerntax compare` afterwards"
        ) from None
    return Path(word)
