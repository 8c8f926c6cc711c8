"""The options of every command that records."""

import argparse

from kerntax.model.modes import parse_mode
from kerntax.model.options import USER_OPTIONS
from kerntax.studies.backends import check_backend
from kerntax.studies.request import Request


def add_record_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `request_of` reads."""
    group = parser.add_argument_group("recording")
    for option in USER_OPTIONS:
        flags = filter(None, (option.short, option.flag))
        text = option.help.replace("%", "%%")
        if option.metavar:
            action = "append" if option.repeats else "store"
            group.add_argument(*flags, action=action, metavar=option.metavar, help=text)
        else:
            group.add_argument(*flags, action="store_true", help=text)
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the workload"
    )
    parser.add_argument(
        "--backend",
        choices=("libbpf", "bcc"),
        default="libbpf",
        help="bcc works without BTF, and counts events without timing them (libbpf)",
    )


def command_of(args: argparse.Namespace) -> list[str]:
    """The workload's command line."""
    words: list[str] = args.words
    return words[1:] if words[:1] == ["--"] else words


def request_of(args: argparse.Namespace, *, boots: bool = False) -> Request:
    """What the user asked for, once its modes and its backend are known to be usable."""
    for mode in args.mode or ():
        parse_mode(mode)
    options = {option.name: getattr(args, option.name) for option in USER_OPTIONS}
    request = Request(options, command_of(args), args.backend)
    check_backend(request, boots=boots)
    return request
