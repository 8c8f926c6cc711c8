"""hosts.json: the subfolders of a folder of results, each of which is another machine's."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from kerntax.recording.folder import HOSTS, RecordingFolder

LABEL = r"\w[\w.@+-]{0,99}"
_FORMAT, _VERSION, _MAX_BYTES = "kerntax-hosts", 1, 1 << 20


@dataclass(frozen=True)
class _Hosts:
    hosts: list[Annotated[str, Meta(pattern=rf"\A{LABEL}\Z")]]


def hosts_text(labels: Sequence[str]) -> str:
    return json.dumps({"format": _FORMAT, "version": _VERSION, "hosts": labels}, indent=2) + "\n"


def read_hosts(path: Path) -> list[str]:
    """Their labels. Empty unless `path` holds the results of several hosts."""
    if not (path / HOSTS).is_file():
        return []
    folder = RecordingFolder(path)
    content = folder.document(HOSTS, _MAX_BYTES, _FORMAT, _VERSION)
    return [] if content is None else folder.convert(content, _Hosts, HOSTS).hosts
