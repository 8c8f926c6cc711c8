"""Call the functions of host.sh on a host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath

from kerntax.collect.targets.ssh.connection import Call, Connection, Result, Word

LOCK = "/var/lib/kerntax-campaign"


class Scripts:
    """For one holder of the lock. Most functions fail once somebody else has taken it over."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._token = os.urandom(8).hex()
        self.proof = PurePosixPath(LOCK, f"held-{self._token}")
        """A file that is there for just as long as we hold the lock."""

    def run(self, function: str, *arguments: Word) -> Result:
        return self.connection.shell(_script(function), LOCK, self._token, *arguments)

    def checked(self, doing: str, function: str, *arguments: Word) -> str:
        """See `Connection.checked`."""
        return self.connection.checked(doing, _script(function), LOCK, self._token, *arguments)

    @contextmanager
    def call(self, function: str, *arguments: Word) -> Iterator[Call]:
        """See `Connection.call`."""
        with self.connection.call(_script(function), LOCK, self._token, *arguments) as call:
            yield call


@cache
def _script(function: str) -> str:
    # The shell reads it a byte at a time, so what it does not need is left out.
    lines = map(str.strip, files(__package__).joinpath("host.sh").read_text().splitlines())
    return "\n".join([*(line for line in lines if line[:1] not in "#"), f'{function} "$@"'])
