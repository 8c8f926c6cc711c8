"""Blocks as Markdown that also reads as plain text, as in mail.

Tables are indented, which keeps their columns in mail and makes them literal in Markdown.
"""

import io
import re
from collections.abc import Iterable

from rich.console import Console

from kerntax.model.units import printable
from kerntax.model.wrapping import UNBROKEN, wrapped
from kerntax.render.prose import worded
from kerntax.render.terminal import print_blocks
from kerntax.reports.blocks import Block

WIDTH = 72
TABLE_WIDTH = 78

_INDENT = "    "
_MARKUP = re.compile(r"[\\`*<>\[\]|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_CODE = re.compile(r"(?<!`)`([^`]+)`(?!`)")
_BLOCK_START = re.compile(r"^(?:(?=#|[-+](?: |$)|[-=]+ *$|=)|\d+(?=[.)](?: |$)))")


def render_markdown(document: Iterable[Block], *, everything: bool = False) -> str:
    parts = (
        _prose(part) if isinstance(part, str) else _indented(part, everything)
        for part in worded(document, everything)
    )
    return "\n\n".join(parts) + "\n"


def _indented(block: Block, everything: bool) -> str:
    text_file = io.StringIO()
    width = TABLE_WIDTH - len(_INDENT)
    out = Console(file=text_file, width=width, color_system=None, markup=False, emoji=False)
    print_blocks(out, [block], everything=everything)
    return "\n".join(f"{_INDENT}{line}".rstrip() for line in text_file.getvalue().splitlines())


def _prose(text: str) -> str:
    """Each line is escaped by itself, so that no escape or quoted command is cut in two."""
    return "\n".join(wrapped(_CODE.sub(_unbroken, printable(text).strip()), WIDTH, _escaped))


def _unbroken(code: re.Match[str]) -> str:
    """A command that is too long for a line is quoted again on each."""
    return " ".join(f"`{part}`".replace(" ", UNBROKEN) for part in wrapped(code[1], WIDTH - 6))


def _escaped(line: str) -> str:
    """Between two backticks nothing is markup, so that stays as it is."""
    parts = enumerate(_CODE.split(line))
    escaped = (f"`{part}`" if at % 2 else _MARKUP.sub(r"\\\g<0>", part) for at, part in parts)
    return _BLOCK_START.sub(r"\g<0>\\", "".join(escaped))
