"""The programs and headers that come with kerntax."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def bundled(in_wheel: str, in_checkout: str) -> Path:
    """A file or folder by its place in the installed package, or else in a checkout."""
    installed = _PACKAGE / in_wheel
    return installed if installed.exists() else _PACKAGE.parent.parent / in_checkout


def bundled_recorder() -> Path:
    """Where kerntax-record is, once it has been built."""
    return bundled("bin/kerntax-record", "build/kerntax-record")
