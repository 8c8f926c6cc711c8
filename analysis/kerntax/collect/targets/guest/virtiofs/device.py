"""The process behind a guest's virtiofs devices: the vhost-user protocol, and split virtqueues.

QEMU hands over the guest's memory and each queue's place in it. After that, requests come straight
from the guest. The arguments are, for each device, a socket's descriptor, ro or rw, and a folder.
"""

import mmap
import os
import resource
import select
import socket
import struct
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

from kerntax.collect.targets.guest.virtiofs.folder import Folder
from kerntax.collect.targets.guest.virtiofs.fuse import answer

_HEADER = struct.Struct("<III")  # the request, its flags and the size of what follows
_REPLY_FLAGS = 0x5  # version 1, and a reply
# VIRTIO_F_VERSION_1, and that we may be asked for protocol features, which QEMU 7 insists on.
_FEATURES = 1 << 32 | 1 << 30
_MOST_REGIONS = 8
_DESCRIPTOR = struct.Struct("<QIHH")  # address, length, flags, next
_HAS_NEXT, _IS_FOR_THE_REPLY = 1, 2
_FENCE = threading.Lock()


class _Message(IntEnum):
    """The others that QEMU sends to a device with no protocol features need nothing done."""

    GET_FEATURES = 1
    SET_MEM_TABLE = 5
    SET_VRING_NUM = 8
    SET_VRING_ADDR = 9
    SET_VRING_BASE = 10
    GET_VRING_BASE = 11
    SET_VRING_KICK = 12
    SET_VRING_CALL = 13
    GET_PROTOCOL_FEATURES = 15


@dataclass(frozen=True)
class _Region:
    """`in_guest` and `in_qemu` are its addresses."""

    in_guest: int
    in_qemu: int
    memory: memoryview


@dataclass
class _Queue:
    """It runs while it has a `kick`. `done` counts requests, in 16 bits."""

    size: int = 0
    addresses: Sequence[int] = ()  # QEMU's, of the descriptors and the used and available rings
    done: int = 0
    kick: int | None = None
    call: int | None = None
    answered: bool = False  # since it last started


class Device:
    def __init__(self, connection: socket.socket, folder: Folder) -> None:
        self._connection, self._folder = connection, folder
        self._queues: defaultdict[int, _Queue] = defaultdict(_Queue)
        self._table, self._regions = b"", list[_Region]()

    def awaited(self) -> dict[int, Callable[[], None]]:
        """What to do when each descriptor can be read."""
        kicks = {q.kick: partial(self._serve, q) for q in self._queues.values() if q.kick}
        return {self._connection.fileno(): self._obey, **kicks}

    def _obey(self) -> None:
        header, descriptors, _, _ = socket.recv_fds(self._connection, _HEADER.size, _MOST_REGIONS)
        if not header:
            sys.exit()  # QEMU has ended
        message, _, size = _HEADER.unpack(header)
        body = self._connection.recv(size, socket.MSG_WAITALL) if size else b""
        if message == _Message.GET_FEATURES:
            self._reply(message, struct.pack("<Q", _FEATURES))
        elif message == _Message.GET_PROTOCOL_FEATURES:
            self._reply(message, struct.pack("<Q", 0))
        elif message == _Message.SET_MEM_TABLE:
            self._map(body, descriptors)
        elif _Message.SET_VRING_NUM <= message <= _Message.SET_VRING_CALL:
            self._set_up(message, body, descriptors.pop() if descriptors else None)
        for descriptor in descriptors:
            os.close(descriptor)

    def _reply(self, message: int, body: bytes) -> None:
        self._connection.sendall(_HEADER.pack(message, _REPLY_FLAGS, len(body)) + body)

    def _map(self, table: bytes, descriptors: Sequence[int]) -> None:
        if table == self._table:  # as whenever a stopped guest goes on
            return
        self._table, self._regions = table, []
        for number, descriptor in enumerate(descriptors):
            in_guest, size, in_qemu, offset = struct.unpack_from("<4Q", table, 8 + 32 * number)
            memory = memoryview(mmap.mmap(descriptor, offset + size))[offset:]
            self._regions.append(_Region(in_guest, in_qemu, memory))

    def _set_up(self, message: int, body: bytes, descriptor: int | None) -> None:
        queue, value = self._queues[body[0]], int.from_bytes(body[4:8], "little")
        match message:
            case _Message.SET_VRING_NUM:
                queue.size = value
            case _Message.SET_VRING_ADDR:
                queue.addresses = struct.unpack_from("<3Q", body, 8)
            case _Message.SET_VRING_BASE:
                queue.done = value
            case _Message.GET_VRING_BASE:  # which stops it
                _close(queue.kick)
                queue.kick, queue.answered = None, False
                self._reply(message, struct.pack("<II", body[0], queue.done))
            case _Message.SET_VRING_KICK:
                _close(queue.kick)
                queue.kick = descriptor
                self._serve(queue)  # what came while it was stopped
            case _Message.SET_VRING_CALL:
                _close(queue.call)
                queue.call = descriptor
                if descriptor and queue.answered:  # nobody may have been listening to the old one
                    os.eventfd_write(descriptor, 1)

    def _serve(self, queue: _Queue) -> None:
        if queue.kick and _readable([queue.kick], 0):
            os.eventfd_read(queue.kick)
        table, used, available = map(self._at, queue.addresses)
        # An index has to be read and written in one piece, as these views do.
        offered = available[: 4 + 2 * queue.size].cast("H")
        used_index, first = used[2:4].cast("H"), queue.done
        while queue.done != offered[1]:
            _barrier()  # the request is no older than the index that offers it
            slot = queue.done % queue.size
            head = offered[2 + slot]
            struct.pack_into("<II", used, 4 + 8 * slot, head, self._answer(table, head))
            _barrier()  # the guest has the reply before it sees the index
            used_index[0] = queue.done = (queue.done + 1) & 0xFFFF
        if queue.done != first:
            queue.answered = True
            if queue.call:
                os.eventfd_write(queue.call, 1)

    def _answer(self, table: memoryview, index: int) -> int:
        """Gives the length of the reply."""
        request, room, flags = list[memoryview](), list[memoryview](), _HAS_NEXT
        while flags & _HAS_NEXT:
            address, length, flags, index = _DESCRIPTOR.unpack_from(table, _DESCRIPTOR.size * index)
            (room if flags & _IS_FOR_THE_REPLY else request).extend(self._parts(address, length))
        reply = rest = memoryview(answer(self._folder, b"".join(request)))
        for part in room:
            part[: len(rest)] = rest[: len(part)]
            rest = rest[len(part) :]
        return len(reply) - len(rest)

    def _at(self, in_qemu: int) -> memoryview:
        (region,) = (r for r in self._regions if 0 <= in_qemu - r.in_qemu < len(r.memory))
        return region.memory[in_qemu - region.in_qemu :]

    def _parts(self, in_guest: int, length: int) -> list[memoryview]:
        """A buffer may cross from one region into the next."""
        return [
            region.memory[max(start, 0) : start + length]
            for region in self._regions
            if -length < (start := in_guest - region.in_guest) < len(region.memory)
        ]


def _barrier() -> None:
    """Keeps this CPU's reads and writes in order, as the guest's CPUs see them.

    Python has no fence. But arm64 moves nothing past a release that is followed by an acquire.
    """
    for _ in range(2):
        with _FENCE:
            pass


def _close(descriptor: int | None) -> None:
    if descriptor is not None:
        os.close(descriptor)


def serve(arguments: Sequence[str]) -> None:
    os.umask(0)  # the guest has applied its own
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    shares = zip(arguments[::3], arguments[1::3], arguments[2::3], strict=True)
    devices = [
        Device(socket.socket(fileno=int(descriptor)), Folder(path, writable=access == "rw"))
        for descriptor, access, path in shares
    ]
    while True:
        actions = {fd: action for device in devices for fd, action in device.awaited().items()}
        # One at a time, since a message may close another of these descriptors.
        actions[_readable(list(actions))[0]]()


def _readable(descriptors: Sequence[int], timeout_ms: int | None = None) -> list[int]:
    """select() would refuse the high numbers that they get while the guest has many files open."""
    waiting = select.poll()
    for descriptor in descriptors:
        waiting.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in waiting.poll(timeout_ms)]


if __name__ == "__main__":
    serve(sys.argv[1:])
