"""The folders that a guest gets: over 9p, which QEMU serves, or over virtiofs, which we do."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from kerntax.collect.children import ending_with_us
from kerntax.collect.targets.guest import qemu
from kerntax.collect.targets.guest.kernel import TRANSPORTS, Kernel, Transport
from kerntax.collect.targets.guest.options import Accelerator

_SERVER = f"{__package__}.virtiofs.device"
_QUEUE_SIZE = 1024  # a request takes an entry for each of its pages


@dataclass(frozen=True)
class Share:
    folder: Path
    tag: str
    writable: bool


def with_one_transport(kernels: Sequence[Kernel]) -> list[Kernel]:
    """If they share one. Files cost more over one, and that would pass for a kernel's doing."""
    shared = tuple(one for one in TRANSPORTS if all(one in kernel.transports for kernel in kernels))
    return [replace(kernel, transports=shared or kernel.transports) for kernel in kernels]


def kernel_arguments(transport: Transport, accel: Accelerator) -> list[str]:
    """The emulator drops its translation of a page's code only when it sees the page written.

    It does not see what the virtiofs server writes, so the guest has to clear each page first.
    """
    return ["init_on_alloc=1"] if transport == "virtiofs" and accel == "tcg" else []


@contextmanager
def offered(
    shares: Sequence[Share], transport: Transport, memory_mb: int, log: Path
) -> Iterator[tuple[list[str], list[socket.socket]]]:
    """QEMU's arguments, and the sockets that it is to inherit. A server's errors go to `log`."""
    if transport == "9p":
        yield (
            [word for s in shares for word in qemu.share(s.folder, s.tag, writable=s.writable)],
            [],
        )
        return
    arguments = ["-object", f"memory-backend-memfd,id=memory,size={memory_mb}M,share=on"]
    arguments += ["-machine", "memory-backend=memory"]
    command = [sys.executable, "-P", "-m", _SERVER]
    with ExitStack() as stack:
        pairs = [[*map(stack.enter_context, socket.socketpair())] for _ in shares]
        for share, (ours, theirs) in zip(shares, pairs, strict=True):
            command += str(ours.fileno()), "rw" if share.writable else "ro", os.fspath(share.folder)
            device = f"vhost-user-fs-pci,chardev={share.tag},tag={share.tag}"
            arguments += "-chardev", f"socket,id={share.tag},fd={theirs.fileno()}"
            arguments += "-device", f"{device},queue-size={_QUEUE_SIZE}"
        with log.open("ab") as errors:
            server = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
                pass_fds=[ours.fileno() for ours, _ in pairs],
                start_new_session=True,
                preexec_fn=ending_with_us(signal.SIGKILL),
            )
        stack.callback(server.wait)
        stack.callback(server.kill)
        for ours, _ in pairs:
            ours.close()
        yield arguments, [theirs for _, theirs in pairs]
