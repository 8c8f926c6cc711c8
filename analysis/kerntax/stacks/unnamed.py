"""The frame of a function that has no symbol: `[FILE+0xSTART#BUILD]`."""

import re
from typing import NamedTuple

_FORM = re.compile(r"\[(.+)\+0x([0-9a-f]{1,16})#([0-9a-f]{2,8})\]", re.DOTALL)


class Unnamed(NamedTuple):
    """`start` is in the file's own addresses, and means nothing in another `build`.

    `build` is the start of the file's build id, or else a checksum of its code.
    """

    file: str
    start: int
    build: str


def unnamed_function(name: str) -> Unnamed | None:
    """What a frame's name says, if it has that form."""
    found = _FORM.fullmatch(name)
    return Unnamed(found[1], int(found[2], 16), found[3]) if found else None
