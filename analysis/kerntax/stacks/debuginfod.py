"""Names from the debuginfod servers in DEBUGINFOD_URLS, for functions that were recorded unnamed.

The analysis fetches them and the recorder never does, so that no download meets a timed run, the
cache is the user's and not root's, and a guest or a remote host needs no network.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from kerntax.files.bundled import bundled_recorder
from kerntax.model.notices import Notice
from kerntax.stacks.unnamed import unnamed_function

_CLIENT = "debuginfod-find"
# Unless the user has set them. elfutils would wait three times 90 s for each file, or for ever.
_PATIENCE = {"DEBUGINFOD_TIMEOUT": "10", "DEBUGINFOD_RETRY_LIMIT": "0", "DEBUGINFOD_MAXTIME": "120"}
_NOT_THERE = "No such file or directory"


class _FetchError(Exception):
    """Its text says why a file gave no names."""


@dataclass(frozen=True)
class FetchedNames:
    """`names` has a function's name by that of its unnamed frame."""

    names: Mapping[str, str] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()


@dataclass
class _Servers:
    """Each build is asked for once, so all the modes of a comparison get the same answer."""

    files: dict[str, str | None] = field(default_factory=dict)
    failure: str = ""

    def debug_file(self, build_id: str) -> str | None:
        """Its path in the cache. After one failure, no time is spent on other files."""
        if build_id not in self.files and not self.failure:
            try:
                self.files[build_id] = _download(build_id)
            except _FetchError as error:
                self.failure = str(error)
        if build_id not in self.files:
            raise _FetchError(self.failure)
        return self.files[build_id]


@cache
def _servers(_urls: str) -> _Servers:
    return _Servers()


def fetch_names(frame_names: Iterable[str], build_ids: Collection[str]) -> FetchedNames:
    """Does nothing unless DEBUGINFOD_URLS is set. Only build ids are sent."""
    urls = os.environ.get("DEBUGINFOD_URLS", "").strip()
    if not urls:
        return FetchedNames()
    by_build: dict[str, dict[str, int]] = {}
    for name in frame_names:
        if unnamed := unnamed_function(name):
            by_build.setdefault(unnamed.build, {})[name] = unnamed.start
    names: dict[str, str] = {}
    problems = []
    for build_id in build_ids:
        starts = by_build.get(build_id[:8])
        try:
            if starts and (path := _servers(urls).debug_file(build_id)):
                names |= _names_in(path, build_id, starts)
        except _FetchError as error:
            problems.append(f"Some functions have no name, because {error}.")
    return FetchedNames(names, tuple(Notice("debuginfod", p) for p in dict.fromkeys(problems)))


def _download(build_id: str) -> str | None:
    client = shutil.which(_CLIENT)
    if client is None:
        raise _FetchError(
            f"DEBUGINFOD_URLS needs {_CLIENT}. Install it (Debian: debuginfod), or unset that"
        )
    result = subprocess.run(
        [client, "debuginfo", build_id],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=_PATIENCE | os.environ | {"LC_ALL": "C"},
        check=False,
    )
    if not result.returncode:
        return os.fsdecode(result.stdout).removesuffix("\n")
    # The lines before it, which DEBUGINFOD_VERBOSE adds, may hold a server's password.
    reason = os.fsdecode(result.stderr).strip().rpartition("\n")[2].rpartition(": ")[2]
    if reason == _NOT_THERE:
        return None
    raise _FetchError(
        f"{_CLIENT} failed ({reason or 'it gave no reason'}). Check DEBUGINFOD_URLS, raise "
        "DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME, or unset it"
    )


def _names_in(path: str, build_id: str, starts: Mapping[str, int]) -> dict[str, str]:
    """By the recorder's own reader, which picks among aliases as it does for an installed file."""
    try:
        result = subprocess.run(
            [bundled_recorder(), "--name-functions", build_id, path],
            input="".join(f"{start:x}\n" for start in starts.values()).encode(),
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise _FetchError(f"kerntax-record, which reads them, cannot run: {error}") from None
    if result.returncode:
        raise _FetchError(
            f"a debuginfod server sent a file that is damaged, or of another build. Remove {path}"
        )
    found = zip(starts, json.loads(result.stdout), strict=True)
    return {frame: name for frame, name in found if name}
