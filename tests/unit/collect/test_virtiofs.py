"""The virtiofs server's answers, to requests as Linux makes them. tests/guest has a real guest."""

import errno
import os
import struct

import pytest

from kerntax.collect.targets.guest.virtiofs import device
from kerntax.collect.targets.guest.virtiofs.folder import Folder
from kerntax.collect.targets.guest.virtiofs.fuse import answer

ROOT = 1
LOOKUP, GETATTR, UNLINK, OPEN, READ, WRITE = 1, 3, 10, 14, 15, 16


@pytest.fixture
def ask(tmp_path):
    """Gives a reply's body, or raises its error."""
    (tmp_path / "shared").mkdir()
    folder = Folder(str(tmp_path / "shared"), writable=True)

    def ask(code, node, body=b""):
        reply = answer(folder, struct.pack("<IIQQ16x", 40 + len(body), code, 1, node) + body)
        if error := -struct.unpack_from("<4xi", reply)[0]:
            raise OSError(error, os.strerror(error))
        return reply[16:]

    yield ask
    for node in folder.nodes.values():
        for descriptor in node.descriptors:
            os.close(descriptor)


def number_in(reply):
    return int.from_bytes(reply[:8], "little")


def opened(ask, node, flags):
    return number_in(ask(OPEN, node, struct.pack("<I4x", flags)))


def test_only_a_write_that_says_so_appends(ask, tmp_path):
    (file := tmp_path / "shared/log").write_text("abcd")
    node = number_in(ask(LOOKUP, ROOT, b"log\0"))
    handle = opened(ask, node, os.O_RDWR | os.O_APPEND)
    for text, flags in (b"X", 0), (b"Y", os.O_RDWR | os.O_APPEND):  # the first is a mapping's
        ask(WRITE, node, struct.pack("<QQI12xI4x", handle, 1, len(text), flags) + text)
    assert file.read_text() == "aXcdY"


def test_a_removed_file_that_is_open_can_be_opened_again(ask, tmp_path):
    (tmp_path / "shared/input").write_text("kept")
    node = number_in(ask(LOOKUP, ROOT, b"input\0"))
    opened(ask, node, os.O_RDONLY)
    ask(UNLINK, ROOT, b"input\0")
    again = opened(ask, node, os.O_RDONLY)
    assert ask(READ, node, struct.pack("<QQI20x", again, 0, 100)) == b"kept"


def test_a_folder_that_has_become_a_link_is_stale_and_not_followed(ask, tmp_path):
    (inside := tmp_path / "shared/folder").mkdir()
    (tmp_path / "outside").touch()
    node = number_in(ask(LOOKUP, ROOT, b"folder\0"))
    inside.rmdir()
    inside.symlink_to(tmp_path)
    for request in (UNLINK, node, b"outside\0"), (GETATTR, node), (GETATTR, node + 1):
        with pytest.raises(OSError, match=os.strerror(errno.ESTALE)):
            ask(*request)
    assert (tmp_path / "outside").exists()
    assert number_in(ask(LOOKUP, ROOT, b"folder\0")) != node


def test_barriers_part_a_request_and_its_reply_from_the_indexes(monkeypatch):
    """At each barrier: the reply, its length in the used ring, and that ring's index."""
    table, used, available, request, reply = range(0, 500, 100)
    memory, seen = bytearray(500), []
    struct.pack_into("<QIHHQIHH", memory, table, request, 4, 1, 1, reply, 4, 2, 0)
    memory[available + 2] = 1

    def barrier():
        memory[request : request + 4] = b"ping"  # as if it only now became visible
        seen.append((memory[reply : reply + 4], memory[used + 8], memory[used + 2]))

    monkeypatch.setattr(device, "_barrier", barrier)
    monkeypatch.setattr(device, "answer", lambda _, asked: asked.upper())
    served = device.Device(None, None)
    served._regions = [device._Region(0, 0, memoryview(memory))]
    served._serve(device._Queue(size=2, addresses=(table, used, available)))
    assert seen == [(bytes(4), 0, 0), (b"PING", 4, 0)]
    assert memory[used + 2] == 1
