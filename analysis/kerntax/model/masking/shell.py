"""Split text into a shell's words, and remember where each character came from.

`shlex` gives no positions and refuses an open quote. The text here may be a command that was cut
short, or a sentence that quotes one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# An operator in the middle of a word stays in it, since a kernel argument's value may hold one.
_PIECE = re.compile(
    r"""(?P<space>[^\S\n]+|\\\n)
    |(?P<operator>[;&|`)]{1,3}[,.]?(?!\S)|(?<!\S)[;&|`(]|\n)
    |(?P<apostrophe>(?<=[a-z])'[st](?=\s))
    |\$'(?P<escaped>(?:[^'\\]|\\.)*)'?
    |'(?P<single>[^']*+)'?
    |"(?P<double>(?:[^"\\]|\\.)*)"?
    |(?P<bare>\\.|[^\s'"\\;&|`)$]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_CHARACTER = {
    "double": re.compile(r'\\["\\$`]|.', re.DOTALL),
    "escaped": re.compile(r"\\['\\]|.", re.DOTALL),
    "bare": re.compile(r"\\.|.", re.DOTALL),
}
_LITERAL = re.compile(".", re.DOTALL)


class Word(NamedTuple):
    """`text` has lost one level of quotes. `places` has the source of each of its characters."""

    text: str
    places: list[range]
    quoted: bool


def split_words(text: str) -> Iterator[Word]:
    """The words, and the operators between commands as words of their own."""
    places: list[range] = []
    quoted = False
    for piece in _PIECE.finditer(f"{text} " if text else ""):
        kind = piece.lastgroup or ""
        start, end = piece.start(kind), min(piece.end(kind), len(text))
        if kind in ("space", "operator"):
            if places or quoted:
                yield _word(text, places, quoted)
            if kind == "operator":
                yield Word("|" if piece[0] == "|" else ";", [range(start, end)], False)
            places, quoted = [], False
        else:
            characters = _CHARACTER.get(kind, _LITERAL).finditer(text, start, end)
            places += (range(*character.span()) for character in characters)
            quoted |= kind in ("single", "double", "escaped") or piece[0].startswith("\\")
    if places:
        yield _word(text, places, quoted)


def _word(text: str, places: list[range], quoted: bool) -> Word:
    return Word("".join(text[place[-1]] for place in places), places, quoted)
