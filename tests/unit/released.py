"""The recordings that releases made."""

import tarfile
from pathlib import Path

KEPT = Path(__file__).with_name("kept")


def unpack_format(version, folder):
    with tarfile.open(KEPT / f"format-{version}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder
