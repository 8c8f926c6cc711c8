"""Blocks as Markdown that also reads as plain text, as in mail.

Tables are indented, which keeps their columns in mail and makes them literal in Markdown.
"""

import io
import re
import textwrap
from collections.abc import Iterable, Iterator

from rich.console import Console

from kerntax.model.units import printable
from kerntax.render.terminal import flattened, print_blocks
from kerntax.reports.blocks import Block, Details, Heading, Note, Paragraph, Warnings, plain

WIDTH = 72
TABLE_WIDTH = 78

_INDENT = "    "
_MARKUP = re.compile(r"[\\`*<>\[\]|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=([num]?s|[numkM]?J|W)\b)")
_UNBROKEN = "\N{NO-BREAK SPACE}"  # printable() leaves none in the text itself
_BLOCK_START = re.compile(r"^(?:(?=#|[-+](?: |$)|[-=]+ *$|=)|\d+(?=[.)](?: |$)))")


def render_markdown(document: Iterable[Block], *, everything: bool = False) -> str:
    return "\n\n".join(_parts(document, everything)) + "\n"


def _parts(document: Iterable[Block], everything: bool) -> Iterator[str]:
    for block in flattened(document, everything):
        match block:
            case Heading():
                text = plain(block.text)
                yield _prose(text + ("." if ": " in text else ":"))
            case Paragraph() | Note():
                yield _prose(plain(block.text))
            case Warnings():
                yield from (_prose(f"Warning ({n.code}): {n.message}") for n in block.notices)
            case Details():
                yield from _parts([Heading(block.summary), *block.blocks], everything)
            case _:
                text_file = io.StringIO()
                width = TABLE_WIDTH - len(_INDENT)
                out = Console(
                    file=text_file, width=width, color_system=None, markup=False, emoji=False
                )
                print_blocks(out, [block], everything=everything)
                lines = text_file.getvalue().splitlines()
                yield "\n".join(f"{_INDENT}{line}".rstrip() for line in lines)


def _prose(text: str) -> str:
    """Wrapped before it is escaped, so that no escape is cut in two."""
    joined = _BEFORE_UNIT.sub(_UNBROKEN, printable(text).strip())
    for width in range(WIDTH, 0, -4):
        wrapped = textwrap.wrap(joined, width, break_on_hyphens=False)
        lines = [_BLOCK_START.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", line)) for line in wrapped]
        if max(map(len, lines), default=0) <= TABLE_WIDTH:
            break
    return "\n".join(lines).replace(_UNBROKEN, " ")
