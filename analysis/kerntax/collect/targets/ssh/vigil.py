"""Notice a host that hangs behind the user's ControlMaster.

ssh's ServerAlive options act only in the process that has the connection, which is then the master.
"""

import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence

from kerntax.collect.children import ending_with_us


class Vigil(threading.Thread):
    """After `half_s` of silence it asks the host, and after as long again it calls `give_up`."""

    def __init__(
        self, ssh: Sequence[str], destination: str, half_s: float, give_up: Callable[[], object]
    ) -> None:
        super().__init__(daemon=True)
        self._ssh, self._destination = ssh, destination
        self._half_s, self._give_up = half_s, give_up
        self._ended = threading.Event()
        self.heard()

    def heard(self) -> None:
        """The host has shown a sign of life."""
        self._due = time.monotonic() + self._half_s

    def end(self) -> None:
        self._ended.set()

    def run(self) -> None:
        while not self._ended.wait(self._due - time.monotonic()):
            if time.monotonic() < self._due:
                continue
            if self._status("-Ocheck", "--", self._destination):  # no master, so ssh asks by itself
                return
            # A refusal is a sign of life too, and a master that has died ends the call itself.
            if self._status("--", self._destination, "true") is None:
                self._give_up()
                return
            self.heard()

    def _status(self, *words: str) -> int | None:
        """None if there was no answer."""
        try:
            return subprocess.call(
                [*self._ssh, *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                preexec_fn=ending_with_us(signal.SIGTERM),
                timeout=self._half_s,
            )
        except subprocess.TimeoutExpired:
            return None
