"""Stop and continue a guest, through QEMU's machine protocol (QMP)."""

import json
import socket
from contextlib import suppress
from typing import Any

from kerntax.model.errors import MeasurementError


class Monitor:
    """Under TCG every clock of a stopped guest stands still, so it cannot tell that it was.

    Under KVM, QEMU sets back only kvm-clock. The TSC and the timers in the host's kernel go on.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._unread = connection, b""
        self._execute("qmp_capabilities")

    def stop(self) -> None:
        self._execute("stop")

    def resume(self) -> None:
        self._execute("cont")

    def _execute(self, command: str) -> None:
        # An OSError means that QEMU has ended or hangs, which its job will report.
        with suppress(OSError):
            self._connection.sendall(json.dumps({"execute": command}).encode())
            while "return" not in (message := self._next_message()):
                if "error" in message:
                    raise MeasurementError(f"QEMU refused {command}: {message['error']['desc']}")

    def _next_message(self) -> Any:
        while b"\n" not in self._unread:
            if not (more := self._connection.recv(4096)):
                raise ConnectionResetError
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)
