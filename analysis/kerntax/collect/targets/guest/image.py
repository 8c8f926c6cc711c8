"""What a kernel's image says of itself: its architecture and its release."""

import gzip
import re
import tempfile
import zlib
from pathlib import Path

from virtme import architectures as virtme_architectures
from virtme.kernel_image import KernelImageError, normalize_kernel_image

from kerntax.model.architectures import ARM64, X86_64, Architecture
from kerntax.model.errors import InputError

MAX_IMAGE_BYTES = 256 << 20  # QEMU's own limit


def identify(image: Path) -> tuple[Architecture, str]:
    """The release is empty if the image has none."""
    try:
        with image.open("rb") as file:
            header = file.read(0x10400)
        # Documentation/arch/x86/boot.rst
        if header[0x202:0x206] == b"HdrS":
            start = int.from_bytes(header[0x20E:0x210], "little") + 0x200
            return X86_64, re.split(rb"[ \0]", header[start : start + 256])[0].decode("latin-1")
        with tempfile.TemporaryDirectory(prefix="kerntax-image-") as scratch:
            release = _arm64_release(bootable(image, ARM64, Path(scratch)))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return ARM64, ""
    except OSError as error:
        raise InputError(f"{image}: {error.strerror}. A guest needs a readable image") from None
    if release is None:
        raise InputError(
            f"{image} is not an x86 or arm64 boot image: give a vmlinuz, bzImage or Image file, "
            "or a build tree"
        )
    return ARM64, release


def bootable(image: Path, architecture: Architecture, scratch: Path) -> Path:
    """The image as QEMU can load it. One that unpacks itself under EFI is unpacked in `scratch`."""
    try:
        kind = virtme_architectures.get(architecture.machine)
        return Path(normalize_kernel_image(kind, str(image), scratch))
    except (KernelImageError, zlib.error) as error:
        raise InputError(f"{image} cannot be unpacked: {error}") from None


def _arm64_release(image: Path) -> str | None:
    """Its header (Documentation/arch/arm64/booting.rst) has no release, so the banner gives it."""
    with image.open("rb") as file:
        packed = file.peek(2).startswith(b"\x1f\x8b")
        plain = gzip.GzipFile(fileobj=file) if packed else file
        if plain.read(0x3C)[0x38:] != b"ARM\x64":
            return None
        banner = re.search(rb"Linux version (\d\S*) \(", plain.read(MAX_IMAGE_BYTES))
    return banner[1].decode("latin-1") if banner else ""
