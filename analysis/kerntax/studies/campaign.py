"""campaign.json: what the boots in a folder of `run` or `bill` are of, so that it can be resumed.

It has only digests, since a command may hold a secret.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from kerntax.collect.privileges import make_folder
from kerntax.model.errors import InputError
from kerntax.model.options import USER_OPTIONS
from kerntax.recording.folder import RecordingFolder
from kerntax.studies import results_folder
from kerntax.studies.request import Request
from kerntax.studies.results_folder import ELSEWHERE, MANIFEST, SET_ASIDE, complete

NAME = "campaign.json"
UNFINISHED = "unfinished"

_FORMAT, _VERSION, _MAX_BYTES = "kerntax-campaign", 1, 256 << 20
_FREE_TO_CHANGE = ("output", "timeout", "recalibrate")


@dataclass
class Campaign:
    """`asked` is by option, `files` by path, and `boots` by subfolder. A file's "" matches any.

    `tag` is new whenever the folder starts afresh.
    """

    asked: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)
    boots: dict[str, str] = field(default_factory=dict)
    tag: str = field(default_factory=lambda: os.urandom(8).hex())

    def save(self, folder: Path) -> None:
        content = {"format": _FORMAT, "version": _VERSION, **asdict(self)}
        results_folder.save_journal(folder / NAME, json.dumps(content, indent=2) + "\n")

    def difference(self, earlier: "Campaign") -> str | None:
        """In words that follow "was recorded"."""
        for name in sorted({*self.asked, *earlier.asked}):
            if name not in self.asked or name not in earlier.asked:
                return f"with{'out' * (name in self.asked)} {name}"
            if self.asked[name] != earlier.asked[name]:
                return f"with another {name}"
        for name in sorted({*self.files, *earlier.files}):
            digests = self.files.get(name), earlier.files.get(name)
            if digests[0] != digests[1] and "" not in digests:
                return f"before {name} changed"
        return None


def asked_in(request: Request, settings: Mapping[str, object]) -> dict[str, str]:
    """All that decides what is measured. `settings` are those that are not in `request`."""
    options = (one for one in USER_OPTIONS if one.name not in _FREE_TO_CHANGE)
    asked = {one.flag: request.options[one.name] for one in options}
    asked |= {"command": list(request.command), "--boots": request.boots}
    asked |= {"--ladder": request.ladder, **settings}
    return {name: digest_of(value) for name, value in asked.items() if value}


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def file_digests(paths: Iterable[Path]) -> dict[str, str]:
    digests = {}
    for path in paths:
        with path.open("rb") as file:
            digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def read_campaign(path: Path) -> Campaign | None:
    """None if `path` is missing or empty. A folder with anything else in it is refused."""
    if os.path.lexists(path) and not path.is_dir():
        raise InputError(f"{path} is not a folder. {ELSEWHERE}")
    if results_folder.is_unused(path / NAME):
        return None
    folder = RecordingFolder(path)
    if (content := folder.document(NAME, _MAX_BYTES, _FORMAT, _VERSION)) is None:
        raise InputError(f"{path} is not empty: give -o a new folder, or remove this one")
    return folder.convert(content, Campaign, NAME)


def has_results(campaign: Campaign, folder: Path) -> bool:
    return any(complete(folder / Path(name).name) for name in campaign.boots)


def clear_place(path: Path) -> None:
    """An unfinished recording gives way. If somebody added to it, it is kept out of comparisons."""
    if results_folder.is_only_a_recording(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        if results_folder.is_folder(path) and os.path.lexists(path / MANIFEST):
            (path / MANIFEST).replace(path / SET_ASIDE)
        make_folder(aside := path.with_name(UNFINISHED))
        names = (aside / f"{path.name}~{number}" for number in count(1))
        path.rename(next(name for name in names if not os.path.lexists(name)))
