"""The files of this machine that a command line names."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from kerntax.studies.request import Request

_SHELL_OPTIONS = ("prepare", "server", "ready", "background")
_VARIABLE = re.compile(r"\w+=")
_OPERATORS = "();<>|&"
_NOT_FILES = ("/dev", "/proc", "/sys")


def started_programs(request: Request) -> list[str]:
    """The first word of each command."""
    return list(dict.fromkeys(words[0] for words in _commands(request)))


def own_programs(request: Request) -> list[Path]:
    """Those that are started by a relative path, such as ./benchmark."""
    starts = (word for word in started_programs(request) if "/" in word)
    return [path for path in _files(starts) if not path.is_absolute()]


def named_files(request: Request) -> list[Path]:
    """Every program, and every argument that is a file's name, outside the folder of results."""
    words: list[str] = []
    for program, *arguments in _commands(request):
        words += shutil.which(program) or program, *(w.rpartition("=")[2] for w in arguments)
    apart = [Path(request.options["output"]).resolve(), *map(Path, _NOT_FILES)]
    return [p for p in _files(iter(words)) if not any(map(p.resolve().is_relative_to, apart))]


def _files(words: Iterator[str]) -> list[Path]:
    # Unlike Path.is_file(), this does not raise for a word that is too long to be a name.
    usable = (w for w in words if os.path.isfile(w) and os.access(w, os.R_OK))  # noqa: PTH113
    return list(dict.fromkeys(map(Path, usable)))


def _commands(request: Request) -> Iterator[list[str]]:
    """The words of each simple command, without the variables before it."""
    options, command = request.options, list(request.command)
    texts = [options[name] for name in _SHELL_OPTIONS if options[name]]
    for text in options["command"] or ():
        texts += text, re.sub(r"\A[\w.+-]+=", "", text)  # it may or may not have a label
    if command:
        yield command
    if command[1:2] == ["-c"] and Path(command[0]).name in ("sh", "bash"):
        texts += command[2:3]
    for text in texts:
        yield from filter(None, _simple_commands(text))


def _simple_commands(text: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:  # the shell will say what is wrong with it
        return
    words: list[str] = []
    written = False
    for token in tokens:
        if token and not token.strip(_OPERATORS):
            written = ">" in token
            if not written and "<" not in token:
                yield words
                words = []
        elif written:
            written = False
        elif words or not (_VARIABLE.match(token) or token == "exec"):
            words.append(token)
    yield words
