"""Choose the command and turn failures into exit statuses.

A command is a module of this package with `add_arguments(parser)` and `execute(args)`. Only the
chosen one is imported, so `kerntax --help` does not wait for pandas.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Container, Sequence

from kerntax.cli.signals import reset_signals
from kerntax.model.errors import InputError, KerntaxError
from kerntax.model.units import printable

COMMANDS = {
    "bill": "say what each mitigation in force costs a workload, from one boot",
    "run": "record a command in each mode, compare, and write a report",
    "suite": "run a study of many workloads in each mode, from a TOML file",
    "bisect": "find the commit of a program or a kernel that made a workload slower",
    "record": "record a command, to analyse later or elsewhere",
    "report": "show where the time goes in each mode of a recording",
    "compare": "say how much slower each mode is, and why",
    "ticks": "show tick times, and why the worst ticks were slow",
    "flame": "draw a flame graph, or write its stacks for pprof or speedscope",
    "estimate": "predict the slowdown in a mode without running the workload there",
    "export": "write a timeline for Perfetto, tables, or profiles for pprof or speedscope",
    "status": "show which mitigations are in force",
    "top": "show live which processes enter the kernel most, and what that costs",
    "completion": "print a script that completes commands and options in bash, zsh or fish",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0 when done, 1 if the measurement failed, 2 for bad input.

    A command may return a status of its own, as --fail-above does.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    reset_signals()
    try:
        parser, _ = build_parsers(words[:1])
        args = parser.parse_args(words)
        status: int = args.execute(args) or 0
        sys.stdout.flush()
    except KerntaxError as error:
        return _fail(str(error), error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}", InputError.exit_status)
    except MemoryError:
        message = "out of memory. Give it less at a time, or raise the limit (see `ulimit -v`)."
        return _fail(message, InputError.exit_status)
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    return status


def _fail(message: str, status: int) -> int:
    if message:
        print("kerntax:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return status


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("kerntax", version("kerntax"))
        parser.exit()


def build_parsers(
    chosen: Container[str] = COMMANDS,
) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The program's parser, and each command's. Only the `chosen` commands get their options."""
    parser = argparse.ArgumentParser(
        prog="kerntax",
        description="What CPU vulnerability mitigations cost your workload, and where.",
        epilog="examples:\n  sudo kerntax bill -- ./benchmark\n"
        "  sudo kerntax run --mode default --mode ibpb -o out -- ./benchmark",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name in chosen:
            module = importlib.import_module(f"kerntax.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser, dict(commands.choices)
