"""`--fail-above`, for the commands that compare."""

import argparse
import re
from dataclasses import replace

from kerntax.cli.outputs import tell
from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.gate import gate_of
from kerntax.model.masking import masked


def add_gate_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-above",
        type=_percentage,
        metavar="PCT",
        help="exit with 3 if anything is surely slower by more than PCT percent, and with 4 if "
        "the data cannot tell",
    )


def gated(compared: ComparedStudy, args: argparse.Namespace) -> ComparedStudy:
    """With its `gate`, if one was asked for."""
    if args.fail_above is None:
        return compared
    effects = [one.effect for one in compared.comparisons]
    return replace(compared, gate=gate_of(compared.study, effects, args.fail_above))


def gate_status(compared: ComparedStudy, args: argparse.Namespace) -> int:
    """Say the last line, and give the command's exit status."""
    if compared.gate is None:
        return 0
    tell(args, masked(compared.gate.reason))
    return compared.gate.exit_status


def _percentage(word: str) -> float:
    number = re.fullmatch(r"\+?([0-9]{1,9}\.?[0-9]*|\.[0-9]+) ?%?", word)
    if not number:
        raise argparse.ArgumentTypeError(f"{word!r} is not a percentage such as 2 or 0.5")
    return float(number[1])
