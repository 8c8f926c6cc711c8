"""A kernel of this machine, made ready to send: its image, its config and its modules."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from kerntax.collect.targets.guest.kernel import Kernel, modules_remedy
from kerntax.model.architectures import X86_64, Architecture
from kerntax.model.errors import InputError

# Links to a source tree, and Fedora's second copies of what is sent anyway.
_NOT_SENT = {"build", "source", "vmlinuz", "config"}
_PE_SIGNATURE_ENTRY = 24 + 112 + 4 * 8  # in a 64-bit PE header, the fifth data directory


@dataclass(frozen=True)
class Parcel:
    release: str
    image: Path
    config: Path | None
    modules: Path | None
    architecture: Architecture = X86_64

    @cached_property
    def image_digest(self) -> str:
        return _digest(self.image)

    @cached_property
    def digest(self) -> str:
        """Two builds may differ in one module alone."""
        modules = [(name, _digest(path)) for name, path in self._contents() if ".ko" in path.name]
        return hashlib.sha256(repr((self.image_digest, modules)).encode()).hexdigest()

    @cached_property
    def has_modules(self) -> bool:
        return any(".ko" in path.name for _, path in self._contents())

    @property
    def signed(self) -> bool:
        """Whether the image has a signature at all. Only the host knows which keys it trusts."""
        with self.image.open("rb") as file:
            header = file.read(4096)
        start = int.from_bytes(header[0x3C:0x40], "little")
        size_at = start + _PE_SIGNATURE_ENTRY + 4
        return header[start : start + 4] == b"PE\0\0" and any(header[size_at : size_at + 4])

    def write_archive(self, stream: IO[bytes]) -> None:
        """What belongs in /lib/modules/RELEASE, with the image as `vmlinuz`, and `config`."""
        extra = [("vmlinuz", self.image), *([("config", self.config)] if self.config else [])]
        with tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT) as archive:
            for name, path in (*extra, *self._contents()):
                with path.open("rb") as file:
                    member, status = tarfile.TarInfo(name), os.fstat(file.fileno())
                    member.size = status.st_size
                    archive.addfile(member, file)

    def _contents(self) -> Iterator[tuple[str, Path]]:
        for top in sorted(self.modules.iterdir()) if self.modules else ():
            if top.name not in _NOT_SENT:
                for path in (top, *sorted(top.rglob("*"))):
                    if path.is_file():
                        yield str(path.relative_to(top.parent)), path


def parcel_of(kernel: Kernel, scratch: Path) -> Parcel:
    """A build tree is copied to the empty folder `scratch`, so that it can be built anew."""
    config = kernel.config.read_text(encoding="latin-1") if kernel.config else ""
    modular = re.search(r"^CONFIG_\w+=m$", config, re.M)
    if not kernel.tree:
        if modular and not kernel.modules:
            raise InputError(f"{kernel.image} needs its modules. {modules_remedy(kernel)}")
        return Parcel(
            kernel.release, kernel.image, kernel.config, kernel.modules, kernel.architecture
        )
    image, copy = (shutil.copy(path, scratch) for path in (kernel.image, kernel.tree / ".config"))
    modules = _install_modules(kernel.tree, kernel.release, scratch) if modular else None
    return Parcel(kernel.release, Path(image), Path(copy), modules, kernel.architecture)


def _install_modules(tree: Path, release: str, scratch: Path) -> Path:
    """Kbuild strips, signs and compresses them as the config says. The host runs depmod."""
    if not (tree / "modules.order").is_file():
        raise InputError(f"the modules in {tree} are not built: run `make modules` there")
    settings = [f"INSTALL_MOD_PATH={scratch}", "INSTALL_MOD_STRIP=1", "DEPMOD=true"]
    result = subprocess.run(
        ["make", "--silent", "-C", tree, "modules_install", *settings],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        raise InputError(f"`make modules_install` failed in {tree}:\n{result.stderr[-1000:]}")
    if not (folder := scratch / "lib/modules" / release).is_dir():
        raise InputError(f"the modules in {tree} are not those of its image: run `make` there")
    return folder


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
