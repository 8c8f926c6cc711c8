"""Arguments that several commands take in the same way."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document instead")


def add_output_argument(parser: argparse.ArgumentParser, metavar: str, what: str) -> None:
    text = f"{what}; - is standard output"
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar, help=text)


def whole_number(least: int, most: int | None = None) -> Callable[[str], int]:
    """A `type` for argparse. int() alone would also take `1_0`, and digits of other scripts."""
    bounds = f", {least} or more" if most is None else f" from {least} to {most}"

    def parse(word: str) -> int:
        if word.isascii() and word.isdigit() and least <= int(word) <= (most or 10**15):
            return int(word)
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number{bounds}")

    return parse
