"""What every reader of large text files refuses before it parses anything."""

from kerntax.model.errors import InputError

MAX_LINE_BYTES = 1 << 20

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
