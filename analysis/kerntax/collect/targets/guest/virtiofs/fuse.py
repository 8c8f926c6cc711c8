"""Answer a guest's FUSE requests, as the kernel's include/uapi/linux/fuse.h lays them out.

The guest checks permissions. Here each request has our own rights, as QEMU's 9p server has, and
a change of owner that those do not allow is ignored. The guest keeps locks to itself, and does
without whatever gets ENOSYS.
"""

# ruff: noqa: PTH101, PTH102, PTH115, PTH211 - paths are bytes here

import errno
import os
import stat
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from kerntax.collect.targets.guest.virtiofs.folder import Folder, Node

_IN_HEADER = struct.Struct("<IIQQIIII")
_OUT_HEADER = struct.Struct("<IiQ")
_VERSION = 7, 31  # that of the first kernel with virtiofs
_ASYNC_READ, _BIG_WRITES, _AUTO_INVAL_DATA, _MAX_PAGES = 1 << 0, 1 << 5, 1 << 12, 1 << 22
_CACHE_SYMLINKS = 1 << 23
_PAGES_IN_A_REQUEST = 128
_KEEP_CACHE, _CACHE_DIR = 1 << 1, 1 << 3
_MODE, _UID, _GID, _SIZE, _ATIME, _MTIME, _FH, _ATIME_NOW, _MTIME_NOW = (1 << n for n in range(9))
_FORGET, _BATCH_FORGET = 2, 42
_OPEN_FLAGS = os.O_ACCMODE | os.O_SYNC | os.O_DSYNC
_CACHED_S = 1 << 30


@dataclass(frozen=True)
class _Request:
    folder: Folder
    node: Node
    owner: tuple[int, int]
    body: bytes

    def fields(self, layout: str) -> tuple[int, ...]:
        return struct.unpack_from(f"<{layout}", self.body)

    def names(self, start: int = 0) -> list[bytes]:
        return self.body[start:].split(b"\0")

    def descriptor(self, number: int | None = None) -> int:
        """By default, the one that the body starts with."""
        number = self.fields("Q")[0] if number is None else number
        if number not in self.node.descriptors:
            raise OSError(errno.EBADF, "not open")
        return number

    @property
    def valid_s(self) -> int:
        """Read-only files are not expected to change. In the others, host and guest talk."""
        return 0 if self.folder.writable else _CACHED_S


def answer(folder: Folder, message: bytes) -> bytes:
    """The reply, which is empty for a request that takes none."""
    _, code, unique, number, uid, gid, _, _ = _IN_HEADER.unpack_from(message)
    body, reply, error = message[_IN_HEADER.size :], b"", 0
    if code in (_FORGET, _BATCH_FORGET):
        pairs = body[8:] if code == _BATCH_FORGET else struct.pack("<Q", number) + body
        for pair in struct.iter_unpack("<QQ", pairs):
            folder.forget(*pair)
        return b""
    if code in _CHANGES and not folder.writable:
        error = errno.EROFS
    elif (operation := _READS.get(code) or _CHANGES.get(code)) is None:
        error = errno.ENOSYS
    else:
        try:
            reply = operation(_Request(folder, folder.node(number or 1), (uid, gid), body)) or b""
        except OSError as failure:
            error = failure.errno or errno.EIO
    return _OUT_HEADER.pack(_OUT_HEADER.size + len(reply), -error, unique) + reply


def _init(request: _Request) -> bytes:
    _, _, readahead, offered = request.fields("4I")
    wanted = _ASYNC_READ | _BIG_WRITES | _MAX_PAGES
    wanted |= _AUTO_INVAL_DATA if request.folder.writable else _CACHE_SYMLINKS
    pages = _PAGES_IN_A_REQUEST
    limits = 0, 0, pages << 12, 1, pages  # the guest's own for background requests; times in ns
    return struct.pack("<4I2H2IH34x", *_VERSION, readahead, offered & wanted, *limits)


def _attributes(folder: Folder, s: os.stat_result) -> bytes:
    times = (divmod(ns, 10**9) for ns in (s.st_atime_ns, s.st_mtime_ns, s.st_ctime_ns))
    seconds, nanoseconds = zip(*times, strict=True)
    sizes = folder.inode(s.st_dev, s.st_ino), s.st_size, s.st_blocks
    rest = s.st_mode, s.st_nlink, s.st_uid, s.st_gid, s.st_rdev & 0xFFFFFFFF, s.st_blksize
    return struct.pack("<3Q3q9I4x", *sizes, *seconds, *nanoseconds, *rest)


def _entry(request: _Request, node: Node, status: os.stat_result) -> bytes:
    header = struct.pack("<4Q8x", node.number, 0, request.valid_s, request.valid_s)
    return header + _attributes(request.folder, status)


def _lookup(request: _Request) -> bytes:
    return _entry(request, *request.folder.look_up(request.node, request.names()[0]))


def _getattr(request: _Request) -> bytes:
    return struct.pack("<Q8x", request.valid_s) + _attributes(request.folder, request.node.status())


def _open(request: _Request) -> bytes:
    (flags,), node = request.fields("I"), request.node
    if flags & os.O_ACCMODE != os.O_RDONLY and not request.folder.writable:
        raise OSError(errno.EROFS, "read-only")
    if node.kind != stat.S_IFREG:  # the guest opens its own pipes and devices
        raise OSError(errno.EINVAL, "not a file")
    flags &= _OPEN_FLAGS
    if node.descriptors:  # /dev/stdin, for one, opens a file anew that may have been removed
        return _opened(request, node, os.open(f"/proc/self/fd/{min(node.descriptors)}", flags))
    return _opened(request, node, os.open(node.path(), flags | os.O_NOFOLLOW))


def _opened(request: _Request, node: Node, descriptor: int) -> bytes:
    node.descriptors.add(descriptor)
    return struct.pack("<QI4x", descriptor, 0 if request.folder.writable else _KEEP_CACHE)


def _read(request: _Request) -> bytes:
    _, offset, size = request.fields("QQI")
    return os.pread(request.descriptor(), size, offset)


def _release(request: _Request) -> None:
    request.node.descriptors.remove(descriptor := request.descriptor())
    os.close(descriptor)


def _opendir(request: _Request) -> bytes:
    if request.node.kind != stat.S_IFDIR:
        raise OSError(errno.ENOTDIR, "not a folder")
    os.scandir(request.node.path()).close()  # so that it fails now if it is closed to us
    flags = 0 if request.folder.writable else _KEEP_CACHE | _CACHE_DIR
    return struct.pack("<QI4x", next(request.folder.numbers), flags)


def _listing(folder: Folder, node: Node) -> list[tuple[bytes, int, int]]:
    """The name, inode and type of each entry. The guest asks about types that are left open."""
    dots = (b".", node), (b"..", node.parent or node)
    listing = [(name, folder.inode(*one.identity[:2]), stat.S_IFDIR) for name, one in dots]
    for entry in os.scandir(node.path()):
        kind = 0
        with suppress(OSError):
            if entry.is_symlink():
                kind = stat.S_IFLNK
            elif entry.is_dir() or entry.is_file():
                kind = stat.S_IFDIR if entry.is_dir() else stat.S_IFREG
        listing.append((entry.name, folder.inode(node.identity[0], entry.inode()), kind))
    return listing


def _readdir(request: _Request) -> bytes:
    (handle, offset, size), listings = request.fields("QQI"), request.folder.listings
    if not offset or handle not in listings:
        listings[handle] = _listing(request.folder, request.node)
    reply = bytearray()
    for after in range(offset + 1, len(listings[handle]) + 1):
        name, inode, kind = listings[handle][after - 1]
        entry = struct.pack("<QQII", inode, after, len(name), kind >> 12) + name
        entry += bytes(-len(entry) % 8)
        if len(reply) + len(entry) > size:
            break
        reply += entry
    return bytes(reply)


def _releasedir(request: _Request) -> None:
    request.folder.listings.pop(request.fields("Q")[0], None)


def _statfs(request: _Request) -> bytes:
    s = os.statvfs(request.node.path())
    counts = s.f_blocks, s.f_bfree, s.f_bavail, s.f_files, s.f_ffree
    return struct.pack("<5Q3I28x", *counts, s.f_bsize, s.f_namemax, s.f_frsize)


def _ioctl(_: _Request) -> None:
    raise OSError(errno.ENOTTY, "as overlayfs expects when it asks for a file's flags")


def _made(request: _Request, name: bytes) -> tuple[Node, os.stat_result]:
    with suppress(PermissionError):
        os.lchown(request.node.below(name), *request.owner)
    return request.folder.look_up(request.node, name)


def _create(request: _Request) -> bytes:
    (flags, mode), name = request.fields("II"), request.names(16)[0]
    flags = flags & (_OPEN_FLAGS | os.O_EXCL | os.O_TRUNC) | os.O_CREAT | os.O_NOFOLLOW
    descriptor = os.open(request.node.below(name), flags, stat.S_IMODE(mode))
    node, status = _made(request, name)
    return _entry(request, node, status) + _opened(request, node, descriptor)


def _mkdir(request: _Request) -> bytes:
    name = request.names(8)[0]
    os.mkdir(request.node.below(name), request.fields("I")[0])
    return _entry(request, *_made(request, name))


def _mknod(request: _Request) -> bytes:
    (mode,), name = request.fields("I"), request.names(16)[0]
    if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
        raise OSError(errno.EPERM, "it would be one of the host's devices")
    os.mknod(request.node.below(name), mode)
    return _entry(request, *_made(request, name))


def _symlink(request: _Request) -> bytes:
    name, target = request.names()[:2]
    os.symlink(target, request.node.below(name))
    return _entry(request, *_made(request, name))


def _link(request: _Request) -> bytes:
    old, name = request.folder.node(*request.fields("Q")), request.names(8)[0]
    os.link(old.path(), request.node.below(name), follow_symlinks=False)
    return _entry(request, *request.folder.look_up(request.node, name))


def _remove(request: _Request, how: Callable[[bytes], None]) -> None:
    name = request.names()[0]
    how(request.node.below(name))
    request.folder.unname(request.node, name)


def _rename(request: _Request) -> None:
    new_parent, (name, new_name) = request.folder.node(*request.fields("Q")), request.names(8)[:2]
    request.folder.rename(request.node, name, new_parent, new_name)


def _write(request: _Request) -> bytes:
    """Each write says whether it appends. A mapping's do not, however the file was opened."""
    _, offset, size, flags = request.fields("QQI12xI")
    how = os.RWF_APPEND if flags & os.O_APPEND else 0
    written = os.pwritev(request.descriptor(), [request.body[40:][:size]], offset, how)
    return struct.pack("<I4x", written)


def _setattr(request: _Request) -> bytes:
    valid, handle, size, atime, mtime, atime_ns, mtime_ns, mode, uid, gid = request.fields(
        "I4xQQ8xqq8xII4xI4xII"
    )
    node = request.node
    if node.kind == stat.S_IFLNK and valid & (_MODE | _SIZE):
        raise OSError(errno.EOPNOTSUPP, "it would reach the link's target")
    place = min(node.descriptors) if node.descriptors else node.path()
    follow = isinstance(place, int)
    if valid & (_UID | _GID):
        with suppress(PermissionError):
            owner = uid if valid & _UID else -1, gid if valid & _GID else -1
            os.chown(place, *owner, follow_symlinks=follow)
    if valid & _MODE:
        os.chmod(place, stat.S_IMODE(mode))
    if valid & _SIZE:
        os.truncate(request.descriptor(handle) if valid & _FH else node.path(), size)
    if valid & (_ATIME | _MTIME):
        status, now = node.status(), time.time_ns()
        accessed = atime * 10**9 + atime_ns if valid & _ATIME else status.st_atime_ns
        modified = mtime * 10**9 + mtime_ns if valid & _MTIME else status.st_mtime_ns
        times = now if valid & _ATIME_NOW else accessed, now if valid & _MTIME_NOW else modified
        os.utime(place, ns=times, follow_symlinks=follow)
    return _getattr(request)


_Operations = dict[int, Callable[[_Request], bytes | None]]
_READS: _Operations = {
    1: _lookup,
    3: _getattr,
    5: lambda request: os.readlink(request.node.path()),
    14: _open,
    15: _read,
    17: _statfs,
    18: _release,
    20: lambda request: os.fsync(request.descriptor()),
    26: _init,
    27: _opendir,
    28: _readdir,
    29: _releasedir,
    39: _ioctl,
}
_CHANGES: _Operations = {
    4: _setattr,
    6: _symlink,
    8: _mknod,
    9: _mkdir,
    10: lambda request: _remove(request, os.unlink),
    11: lambda request: _remove(request, os.rmdir),
    12: _rename,
    13: _link,
    16: _write,
    35: _create,
}
