"""Turn the bytes of a user's file into text. Every reader gets its text from here.

The text has plain newlines and no byte-order marks. charset-normalizer names the encoding.
"""

import codecs
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

from kerntax.model.errors import InputError

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 20
ZERO_BYTES = (
    "it has a zero byte, so it is not text, or is damaged. If it is UTF-16 without a byte-order "
    "mark, save it as UTF-8"
)

# The library takes UTF-16 and UTF-32 under these names only with a byte-order mark. Allowed to do
# without, it reads ASCII that is dense with symbols or colours as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_MOST_MESS = 10.0  # the library's default suits prose, and refuses some tables and C++ names
_UNPACKERS = {
    b"\x1f\x8b": "zcat",
    b"\x28\xb5\x2f\xfd": "zstdcat",
    b"\xfd7zXZ": "xzcat",
    b"BZh91AY": "bzcat",
}


def refuse_compressed(start: bytes, name: str) -> None:
    """Fail if a file's first bytes show that it is compressed."""
    for signature, tool in _UNPACKERS.items():
        if start.startswith(signature):
            raise InputError(f"{name} is compressed. Unpack it, or give <({tool} FILE) instead.")


def decode(data: bytes, name: str) -> str:
    """The text of a whole file. `name` is what messages call the file."""
    return _plain(_decoder(data, name).decode(data))


def decode_blocks(stream: IO[bytes], name: str) -> Iterator[str]:
    """The text of a file that is too large to hold. Its first block settles the encoding."""
    block = stream.read(BLOCK_BYTES)
    decoder, held = _decoder(block, name), ""
    while block:
        text = held + decoder.decode(block)
        # The newline that belongs to a carriage return may be in the next block.
        end = max(len(text.rstrip("\r")), len(text) - 2)
        yield _plain(text[:end])
        held, block = text[end:], stream.read(BLOCK_BYTES)
    yield _plain(held)


def _decoder(data: bytes, name: str) -> codecs.IncrementalDecoder:
    # Only whole lines are judged, because the data may stop in the middle of a character.
    end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    lines = data[: end - end % 2] or data
    matches = from_bytes(
        lines, cp_isolation=_ENCODINGS, threshold=_MOST_MESS, preemptive_behaviour=False
    )
    # The best comes first, but the library may rank a garbled micro sign above the real one.
    # Bytes are hardly ever valid UTF-8 by accident.
    match = min(matches, key=lambda one: one.encoding != "utf_8", default=None)
    if match is None:
        raise InputError(f"{name} is not text. Check that it is the right file.")
    return codecs.getincrementaldecoder(match.encoding)("backslashreplace")


def _plain(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\ufeff", "")  # joined files have one each
