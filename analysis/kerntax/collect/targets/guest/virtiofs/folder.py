"""A shared folder's files, under the numbers by which a guest knows them."""

import errno
import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

_ROOT = 1
_INODE_BITS = 48


@dataclass(eq=False)
class Node:
    """A file under one name. It has no `parent` if it is the root or has lost that name."""

    number: int
    parent: "Node | None"
    name: bytes
    identity: tuple[int, int, int]  # its device, inode and type
    lookups: int = 0
    descriptors: set[int] = field(default_factory=set)

    @property
    def kind(self) -> int:
        return self.identity[2]

    def path(self) -> bytes:
        if self.parent:
            return os.path.join(self.parent.path(), self.name)  # noqa: PTH118 - they are bytes
        if self.number != _ROOT:
            raise OSError(errno.ESTALE, "it has lost its name")  # the guest then looks it up anew
        return self.name

    def below(self, name: bytes) -> bytes:
        """The guest follows links itself, so no path here passes one or leaves the folder."""
        if self.kind != stat.S_IFDIR or b"/" in name or name in (b"", b".", b".."):
            raise OSError(errno.EINVAL, "not a name in a folder")
        return os.path.join(self.path(), name)  # noqa: PTH118

    def status(self) -> os.stat_result:
        """A file that is open has one even after it was removed."""
        return os.fstat(min(self.descriptors)) if self.descriptors else os.lstat(self.path())


class Folder:
    def __init__(self, path: str, *, writable: bool) -> None:
        self.writable = writable
        root = os.fsencode(os.path.realpath(path))
        self.nodes = {_ROOT: Node(_ROOT, None, root, _identity(os.lstat(root)), lookups=1)}
        self.listings: dict[int, list[tuple[bytes, int, int]]] = {}
        self.numbers = count(_ROOT + 1)
        self._named: dict[tuple[Node | None, bytes], Node] = {}
        self._devices: dict[int, int] = {}

    def node(self, number: int) -> Node:
        """The host, or another guest, may have put another file or a link where it was."""
        if (node := self.nodes.get(number)) is None:
            raise OSError(errno.ESTALE, "it was forgotten")
        if self.writable and node.parent:
            with suppress(OSError):
                if _identity(os.lstat(node.path())) == node.identity:
                    return node
            self.unname(node.parent, node.name)
        return node

    def look_up(self, parent: Node, name: bytes) -> tuple[Node, os.stat_result]:
        """The guest holds the node until it has forgotten it as often as it has looked it up."""
        status = os.lstat(parent.below(name))
        node = self._named.get((parent, name))
        if node is None or node.identity != _identity(status):
            self.unname(parent, name)
            node = Node(next(self.numbers), parent, name, _identity(status))
            self.nodes[node.number] = self._named[parent, name] = node
        node.lookups += 1
        return node, status

    def forget(self, number: int, lookups: int) -> None:
        if number != _ROOT and (node := self.nodes.get(number)):
            node.lookups -= lookups
            if node.lookups <= 0:
                del self.nodes[number]
                self._named.pop((node.parent, node.name), None)

    def unname(self, parent: Node, name: bytes) -> Node | None:
        if node := self._named.pop((parent, name), None):
            node.parent = None
        return node

    def rename(self, parent: Node, name: bytes, new_parent: Node, new_name: bytes) -> None:
        os.rename(parent.below(name), new_parent.below(new_name))  # noqa: PTH104
        node = self.unname(parent, name)
        self.unname(new_parent, new_name)
        if node:
            node.parent, node.name = new_parent, new_name
            self._named[new_parent, new_name] = node

    def inode(self, device: int, inode: int) -> int:
        """The guest sees one file system, so those mounted within it must not share numbers."""
        return inode ^ self._devices.setdefault(device, len(self._devices)) << _INODE_BITS


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_dev, status.st_ino, stat.S_IFMT(status.st_mode)
