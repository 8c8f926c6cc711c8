"""A recording's frames, under the names that can be compared with another's."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode, Recording
from kerntax.stacks.debuginfod import FetchedNames, fetch_names
from kerntax.stacks.perf_script import JIT
from kerntax.stacks.profile import Frame
from kerntax.stacks.runtimes import lasting_name
from kerntax.stacks.secrets import masked_name

_FETCHED: WeakKeyDictionary[Recording, FetchedNames] = WeakKeyDictionary()


class FrameTree(NamedTuple):
    """Both by row of the recording's stacks."""

    frames: list[Frame]
    parents: list[int]


def frame_tree(recording: Recording) -> FrameTree:
    table = recording.stacks()
    frames = list(map(Frame, *(table[column].tolist() for column in ("name", "module", "kind"))))
    distinct = set(frames)
    if recording not in _FETCHED:
        names = (frame.name for frame in distinct)
        _FETCHED[recording] = fetch_names(names, recording.manifest.build_ids)
    fetched = _FETCHED[recording].names
    renamed = {
        frame: frame._replace(
            name=masked_name(lasting_name(frame.name))
            if frame.module == JIT
            else fetched.get(frame.name, frame.name)
        )
        for frame in distinct
    }
    return FrameTree([renamed[frame] for frame in frames], table["parent"].tolist())


def fetch_notices(mode: RecordedMode) -> Iterator[Notice]:
    """What went wrong in fetching names for the frames that were read so far."""
    fetched = (_FETCHED.get(part.recording, FetchedNames()) for part in mode.parts)
    yield from dict.fromkeys(notice for one in fetched for notice in one.notices)
