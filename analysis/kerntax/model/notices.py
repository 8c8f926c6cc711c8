"""Warnings that travel with a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """A reason to read a result with care. Scripts match on `code`, which never changes."""

    code: str
    message: str
