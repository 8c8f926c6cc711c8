"""A temporary folder that goes when we end, even by `kill -9`."""

import subprocess
import tempfile
import weakref
from pathlib import Path


class Scratch:
    """A shell waits for a line from us, or for our end of its pipe to close, and removes it."""

    def __init__(self, prefix: str) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=prefix))
        remover = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; command -p rm -rf -- "$0"', self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.remove = weakref.finalize(self, remover.communicate, b"\n")

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()
