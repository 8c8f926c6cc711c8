"""Mark a Python program's ticks for `--tick marker`, as tools/tick/kerntax.h does for C.

This file needs only the standard library, so it can also be copied into a program.
"""

import itertools
import mmap
import os
import socket
import struct
import threading
from pathlib import Path
from time import monotonic_ns

_SOCKET_VARIABLE = "KERNTAX_TICK_SOCKET"
_PROTOCOL = 1
_GREETING = struct.Struct("=II")
_ENTRY = struct.Struct("=QQI")  # its sequence number follows, and is written last
_HEADER_BYTES, _ENTRY_BYTES = 64, 24
_WORD = 2**32 - 1
_STRIDE = 0x9E3779B9


class _Log:
    """One process's memory that it shares with the recorder."""

    def __init__(self, boundary_fd: int, log_fd: int, capacity: int) -> None:
        flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
        self._boundary = memoryview(mmap.mmap(boundary_fd, 4, flags)).cast("I")
        self._bytes = mmap.mmap(log_fd, _HEADER_BYTES + capacity * _ENTRY_BYTES, flags)
        self._words, self._claimed = (memoryview(self._bytes).cast(size) for size in ("I", "Q"))
        self._capacity = capacity
        # Python has no atomic add. The probes only look for a change, so a fresh value will do.
        self._fresh = itertools.count(int.from_bytes(os.urandom(4), "little"), _STRIDE)
        self._lock = threading.RLock()
        self._thread = threading.local()

    def tid(self) -> int:
        """Asking the kernel is a syscall, so each thread does it once."""
        if not hasattr(self._thread, "tid"):
            self._thread.tid = threading.get_native_id()
        return int(self._thread.tid)

    def mark(self) -> int:
        """Tell the probes of a boundary, and return its time."""
        self._boundary[0] = next(self._fresh) & _WORD
        now_ns = monotonic_ns()
        self._boundary[0] = next(self._fresh) & _WORD
        return now_ns

    def append(self, start_ns: int, end_ns: int, tid: int) -> None:
        with self._lock:
            number = self._claimed[0]
            self._claimed[0] = number + 1
        place = _HEADER_BYTES + number % self._capacity * _ENTRY_BYTES
        _ENTRY.pack_into(self._bytes, place, start_ns, end_ns, tid)
        self._words[(place + _ENTRY.size) // 4] = (number + 1) & _WORD


class _Process:
    """Connects at the first tick. A forked child starts anew, with a log of its own."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.log: _Log | None = None
        self.tried = False
        self._lock = threading.RLock()

    def connect(self) -> None:
        with self._lock:
            if not self.tried and (name := os.environ.get(_SOCKET_VARIABLE)):
                self.log = _open_log(name)
            self.tried = True


def _open_log(name: str) -> _Log | None:
    fds: list[int] = []
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"\0{name}")
            greeting, fds, _, _ = socket.recv_fds(connection, _GREETING.size, 2)
        protocol, capacity = _GREETING.unpack(greeting)
        boundary_fd, log_fd = fds
        return _Log(boundary_fd, log_fd, capacity) if protocol == _PROTOCOL else None
    except (OSError, ValueError, struct.error):
        return None  # the variable outlived its recorder, which must not break the program
    finally:
        for fd in fds:
            os.close(fd)


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.reset)


class tick:
    """`with kerntax.tick():` marks its body as one tick. Without kerntax it does nothing."""

    __slots__ = ("_log", "_start_ns", "_tid")

    def __enter__(self) -> None:
        if not _process.tried:
            _process.connect()
        log = self._log = _process.log
        if log:
            self._tid = log.tid()
            self._start_ns = log.mark()

    def __exit__(self, *_: object) -> None:
        log = self._log
        # A child that was forked inside the tick leaves it to its parent.
        if log and log is _process.log:
            log.append(self._start_ns, log.mark(), self._tid)


def get_include() -> str:
    """The folder that holds kerntax.h, for a compiler's `-I`."""
    package = Path(__file__).resolve().parent
    installed = package / "include"
    return str(installed if installed.is_dir() else package.parent.parent / "tools" / "tick")
