"""The Debian kernels that `make kernels` unpacks in build/kernels/RELEASE."""

import re
from pathlib import Path

from kerntax.collect.targets.guest.kernel import find_kernel

FOLDER = Path(__file__).resolve().parents[2] / "build" / "kernels"


def unpacked(parent=FOLDER):
    """The kernels in a folder, oldest first, each labelled with its series, such as `6.1`."""
    folders = [path.parent for path in parent.glob("[0-9]*/boot")]
    folders.sort(key=lambda folder: [int(number) for number in re.findall(r"\d+", folder.name)])
    return [find_kernel(f"{_series(folder.name)}={folder}") for folder in folders]


def every_kernel():
    """One kernel of each series for each architecture, from all that `make matrix` unpacks."""
    folders = FOLDER, FOLDER / "oldest", FOLDER / "arm64", *sorted(FOLDER.glob("matrix/*"))
    return [kernel for folder in folders for kernel in unpacked(folder)]


def fastest_image(kernel):
    """The decompressed kernel where there is one. It boots without address randomisation."""
    plain = kernel.image.parents[1] / "vmlinux"
    return plain if plain.is_file() else kernel.image


def _series(release):
    return ".".join(release.split(".")[:2])
