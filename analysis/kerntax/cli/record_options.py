"""The recorder's options on kerntax's command line, and back on the recorder's."""

import argparse
from collections.abc import Collection

from kerntax.model.modes import parse_mode
from kerntax.model.options import USER_OPTIONS


def add_record_arguments(parser: argparse.ArgumentParser) -> None:
    """Each option lands in `args` under its name, as text, or as a list if it repeats."""
    group = parser.add_argument_group("recording")
    for option in USER_OPTIONS:
        flags = filter(None, (option.short, option.flag))
        text = option.help.replace("%", "%%")
        if option.metavar:
            action = "append" if option.repeats else "store"
            group.add_argument(*flags, action=action, metavar=option.metavar, help=text)
        else:
            group.add_argument(*flags, action="store_true", help=text)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")


def command_of(args: argparse.Namespace) -> list[str]:
    """The workload's command line."""
    words: list[str] = args.command
    return words[1:] if words[:1] == ["--"] else words


def recorder_arguments(args: argparse.Namespace, without: Collection[str] = ()) -> list[str]:
    """The recorder's command line for what the user asked, less the flags in `without`."""
    for mode in args.mode or ():
        parse_mode(mode)
    words = []
    for option in USER_OPTIONS:
        given = None if option.flag in without else getattr(args, option.name)
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                words.append(option.flag)
            elif isinstance(value, str):
                words += [option.flag, value]
    return [*words, "--", *command_of(args)]
