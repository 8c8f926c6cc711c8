"""The recorder's options, taken from its own --help so that they are described once."""

import argparse
import re
import subprocess
from collections.abc import Collection, Iterator

from kerntax.collect import recorder
from kerntax.model.modes import parse_mode

_OPTION = re.compile(r"^  (?:(-\w), )?(--[\w-]+)(?: (\S+))? {2,}(.*(?:\n {10,}.*)*)", re.MULTILINE)
_OURS_TO_GIVE = ("--features", "--progress-lines", "--check")


def add_record_arguments(parser: argparse.ArgumentParser) -> None:
    """Each option lands in `args` under its long name, as text; --mode and --pid as lists."""
    usage = subprocess.run([recorder.executable(), "--help"], capture_output=True, text=True).stdout
    group = parser.add_argument_group("recording")
    names = []
    for short, name, value, words in _OPTION.findall(usage):
        if name in _OURS_TO_GIVE:
            continue
        flags, text = filter(None, (short, name)), " ".join(words.split())
        if value:
            action = "append" if name in ("--mode", "--pid") else "store"
            group.add_argument(*flags, action=action, metavar=value, help=text)
        else:
            group.add_argument(*flags, action="store_true", help=text)
        names.append(name)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    parser.set_defaults(recorder_options=names)


def command_of(args: argparse.Namespace) -> list[str]:
    """The workload's command line."""
    words: list[str] = args.command
    return words[1:] if words[:1] == ["--"] else words


def recorder_arguments(args: argparse.Namespace, without: Collection[str] = ()) -> list[str]:
    """The recorder's command line for what the user asked, less the options in `without`."""
    for mode in args.mode or ():
        parse_mode(mode)
    return [*_options(args, without), "--", *command_of(args)]


def _options(args: argparse.Namespace, without: Collection[str]) -> Iterator[str]:
    for name in args.recorder_options:
        given = None if name in without else getattr(args, name[2:].replace("-", "_"))
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                yield name
            elif isinstance(value, str):
                yield from (name, value)
