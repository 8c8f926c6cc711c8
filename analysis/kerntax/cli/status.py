"""`kerntax status`: which mitigations are in force, here or in a dump."""

import argparse
import sys
from pathlib import Path

from kerntax.cli.arguments import add_json_argument
from kerntax.collect.features import check_tracing
from kerntax.explain.status import describe, own_task_status
from kerntax.machine import Machine, read_machine
from kerntax.machine.dump import HOW_TO_DUMP, read_dump
from kerntax.model.errors import InputError
from kerntax.render.terminal import console, print_blocks, print_json
from kerntax.reports.json.status import status_json
from kerntax.reports.status import status_blocks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="dump",
        metavar="DUMP",
        help="read another machine's state: a file with the output of lscpu or inxi -Ca, or of "
        "grep or tail on the vulnerabilities files; - for standard input; or a recording",
    )
    add_json_argument(parser)
    parser.epilog = (
        "examples:\n"
        "  kerntax status\n"
        "  ssh server lscpu | kerntax status --from -\n"
        f"  {HOW_TO_DUMP} > dump.txt\n"
        "  kerntax status --from dump.txt --json"
    )


def execute(args: argparse.Namespace) -> None:
    if args.dump is None:
        status = describe(read_machine(Path("/")), own_task_status(), check_tracing())
    else:
        status = describe(_read(args.dump))
    if args.json:
        print_json(status_json(status))
    else:
        print_blocks(console(), status_blocks(status))


def _read(source: str) -> Machine:
    if source == "-":
        return read_dump(sys.stdin.buffer, "standard input")
    path = Path(source)
    if not path.is_dir():
        with path.open("rb") as file:
            return read_dump(file, source)
    if not (path / "machine").is_dir():
        raise InputError(
            f"{source} is a folder, but not the recording of one boot: give a folder that has "
            f"machine/ in it, or a file with the output of `{HOW_TO_DUMP}`"
        )
    return read_machine(path / "machine")
