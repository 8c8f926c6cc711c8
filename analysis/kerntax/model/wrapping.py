"""Break text into lines by the columns that it takes, of which a wide character has two."""

import re
from collections.abc import Callable, Iterator

from rich.cells import cell_len, get_character_cell_size

UNBROKEN = "\N{NO-BREAK SPACE}"
"""Joins words that stay on one line if they fit. printable() leaves none in the text itself."""

_IN_A_FIGURE = re.compile(r"(?<=\d) (?=(?:[num]?s|[numkM]?J|W)\b)|(?<=\+/-) (?=\d)")
_LAST_SEAMS = re.compile(rf".*[{UNBROKEN} ](?=.)"), re.compile(r".*(?:[,(</]|::)(?=.)")
_MOST_MARKS = 8  # characters in one column, as with combining marks


def head(text: str, width: int) -> str:
    """The start of `text` that fits, and at least one character. It ends at a seam if it can."""
    if cell_len(text) <= width:
        return text
    used, end = 0, 0
    while (used := used + get_character_cell_size(text[end])) <= width and end + 1 < len(text):
        end += 1
    seams = (pattern.match(text[: end + 1]) for pattern in _LAST_SEAMS)
    return next((seam[0] for seam in seams if seam and seam.end() > end // 2), text[: max(end, 1)])


def wrapped(
    text: str, width: int, finish: Callable[[str], str] = str, *, hang: int = 0
) -> Iterator[str]:
    """Lines that are no wider than `width`, even after `finish` has escaped them.

    A word is broken only if no line can hold it. Lines after the first are indented by `hang`.
    """
    words, line, indent = _IN_A_FIGURE.sub(UNBROKEN, text).split(" ")[::-1], "", ""

    def finished(text: str) -> str:
        return indent + finish(text.replace(UNBROKEN, " ").rstrip())

    while words:
        word = words.pop()
        longer = f"{line} {word}" if line else word
        if len(longer) <= _MOST_MARKS * width and cell_len(finished(longer)) <= width:
            line = longer
            continue
        if not line:
            starts = (head(word, room) for room in range(width, 0, -1))
            line = next((one for one in starts if cell_len(finished(one)) <= width), word[0])
            word = word[len(line) :]
        yield finished(line)
        words.append(word)
        line, indent = "", " " * hang
    if line:
        yield finished(line)
