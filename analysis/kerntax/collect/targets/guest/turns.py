"""Guests that are alive together and take turns, so that the host's noise falls on all alike.

This is the host's side of the recorder's session/guest_turns.h.
"""

import select
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from kerntax.collect.targets.guest.monitor import Monitor
from kerntax.collect.targets.guest.session import POLL_S, Job, Session

SLICE_S = 0.02

_QEMU_MB = 512  # its own, besides the guest's: mostly translated code


class Player:
    """A guest whose recorder is running. `on_end` gets the recorder's exit status."""

    def __init__(self, session: Session, job: Job, on_end: Callable[[int], None]) -> None:
        self._session, self._port, self._job, self._on_end = session, session.port, job, on_end
        self._monitor: Monitor | None = None
        self._left = time.monotonic()
        self.status: int | None = None
        self._waiting = False

    @property
    def busy(self) -> bool:
        """False once it waits for the others, or has ended."""
        return not self._waiting and self.status is None

    def begin_slices(self) -> None:
        """From now on it is stopped except in its own turns."""
        self._session.share_one_cpu()
        self._monitor = Monitor(self._session.monitor)
        self._monitor.stop()

    def release(self, answer: str = "") -> None:
        if self._waiting:
            with suppress(OSError):  # it has died, which its job will report
                self._port.sendall(f"{answer}\n".encode())
        self._waiting = False

    def play(self) -> None:
        """Let it run for a moment."""
        self._job.excuse(time.monotonic() - self._left)
        if self._monitor:
            self._monitor.resume()
        if select.select([self._port], [], [], SLICE_S if self._monitor else POLL_S)[0]:
            with suppress(OSError):
                self._waiting = bool(self._port.recv(1))
        if self._monitor:
            self._monitor.stop()
        self.status = self._job.poll()
        self._left = time.monotonic()
        if self.status is not None:
            self._on_end(self.status)

    def play_alone(self) -> None:
        while self.busy:
            self.play()


def take_turns(players: Sequence[Player], answer: str, *, sliced: bool) -> None:
    """Run waiting players to their ends. `answer` is the first that each gets."""
    order, steps = list(players), 0
    for player in order if sliced else ():
        player.begin_slices()
    while any(player.status is None for player in order):
        for player in order:
            player.release("" if steps else answer)
            if not sliced:
                player.play_alone()
        while busy := [player for player in order if player.busy]:
            for player in busy:
                player.play()
        steps += 1
        if steps % 2:  # a round has two steps, and no guest is to be always the first
            order.reverse()


def memory_obstacle(guests: int, memory_mb: int) -> str | None:
    """Why so many guests do not fit in this machine's memory, if they do not."""
    needed_mb, free_mb = guests * (memory_mb + _QEMU_MB), _free_bytes() >> 20
    if needed_mb <= free_mb:
        return None
    return (
        f"{guests} guests need {needed_mb:,} MB of memory, and {free_mb:,} MB is free "
        "(see --guest-memory)"
    )


def _free_bytes() -> int:
    """A container's limit is in its cgroup, or in one above it."""
    available = Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]
    own = Path("/proc/self/cgroup").read_text("latin-1").partition("0::/")[2].rstrip("\n")
    limits = [int(available) << 10]
    for group in Path(own), *Path(own).parents:
        with suppress(OSError, ValueError, IndexError):  # it has no limit
            folder = Path("/sys/fs/cgroup", group)
            # Its page cache can be dropped, and what its programs hold cannot.
            held = int((folder / "memory.stat").read_text().partition("anon ")[2].split()[0])
            limits.append(int((folder / "memory.max").read_text()) - held)
    return min(limits)
