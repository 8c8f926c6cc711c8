"""Write timelines as Perfetto's protobuf, or as the Trace Event JSON that it also reads."""

import json
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, BinaryIO

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (  # type: ignore[import-untyped]
    Trace,
    TrackEvent,
)

from kerntax.reports.timeline import Slice, Timeline, Track

_TRACK_NAMES = {"ticks": "ticks", "states": "kernel states", "sums": "sums, not spans"}
_SEQUENCE = 1
_PACKETS_AT_ONCE = 20_000
_PID_LIMIT = 1 << 22  # the kernel's: ids above it belong to no real task


class _Ids:
    """A task's own id, unless an earlier run, perhaps of another boot, has used it."""

    def __init__(self) -> None:
        self._given: dict[tuple[int, int], int] = {}
        self._used = {0}
        self._spare = count(_PID_LIMIT)

    def of(self, run: int, task: int) -> int:
        if (run, task) not in self._given:
            self._given[run, task] = task if 0 < task < _PID_LIMIT else 0
            if self._given[run, task] in self._used:
                self._given[run, task] = self.spare()
            self._used.add(self._given[run, task])
        return self._given[run, task]

    def spare(self) -> int:
        return next(self._spare)


def _placed(timelines: Iterable[Timeline], ids: _Ids) -> Iterator[tuple[Track, int, int, str]]:
    for run, timeline in enumerate(timelines):
        for track in timeline.tracks:
            process = f"{timeline.title}: {track.process}" if track.process else timeline.title
            yield track, ids.of(run, track.pid), ids.of(run, track.tid), process


def write_protobuf(stream: BinaryIO, timelines: Iterable[Timeline]) -> None:
    """States are on each thread's own track, and its ticks and sums on tracks below that."""
    trace, numbers = Trace(), count(1)
    uuids: dict[tuple[int, int | None], int] = {}

    def describe(**fields: object) -> int:
        uuid = next(numbers)
        descriptor = {"uuid": uuid, **fields}
        trace.packet.add(trusted_packet_sequence_id=_SEQUENCE, track_descriptor=descriptor)
        return uuid

    for track, pid, tid, process in _placed(timelines, _Ids()):
        if (pid, None) not in uuids:
            uuids[pid, None] = describe(process={"pid": pid, "process_name": process})
        if (pid, tid) not in uuids:
            name = track.thread or "unknown thread"
            uuids[pid, tid] = describe(thread={"pid": pid, "tid": tid, "thread_name": name})
        uuid = uuids[pid, tid]
        if track.content != "states":
            uuid = describe(parent_uuid=uuid, name=_TRACK_NAMES[track.content])
        for one in track.slices:
            _add_slice(trace, uuid, one)
            if len(trace.packet) >= _PACKETS_AT_ONCE:  # traces may simply be joined
                stream.write(trace.SerializeToString())
                trace = Trace()
    stream.write(trace.SerializeToString())


def _add_slice(trace: Any, uuid: int, one: Slice) -> None:
    def event(time_ns: int, kind: int) -> Any:
        added = trace.packet.add(timestamp=time_ns, trusted_packet_sequence_id=_SEQUENCE)
        added.track_event.type, added.track_event.track_uuid = kind, uuid
        return added.track_event

    lasts = one.end_ns > one.start_ns
    first = event(one.start_ns, TrackEvent.TYPE_SLICE_BEGIN if lasts else TrackEvent.TYPE_INSTANT)
    first.name = one.name
    first.categories.append(one.category)
    for name, value in one.details.items():
        field = "string_value" if isinstance(value, str) else "int_value"
        first.debug_annotations.add(name=name, **{field: value})
    if lasts:
        event(one.end_ns, TrackEvent.TYPE_SLICE_END)


def write_json(stream: BinaryIO, timelines: Iterable[Timeline]) -> None:
    """This format has one track for a thread, so ticks and sums pose as further threads."""
    stream.write(b'{"displayTimeUnit":"ns","traceEvents":[')
    for number, event in enumerate(_json_events(timelines)):
        stream.write(b",\n" * bool(number) + json.dumps(event, separators=(",", ":")).encode())
    stream.write(b"]}\n")


def _json_events(timelines: Iterable[Timeline]) -> Iterator[dict[str, object]]:
    ids = _Ids()
    for track, pid, tid, process in _placed(timelines, ids):
        thread = track.thread
        if track.content != "states":
            thread = f"{thread} {track.tid or ''}: {_TRACK_NAMES[track.content]}".lstrip(" :")
            tid = ids.spare()
        place = {"pid": pid, "tid": tid}
        yield {"ph": "M", **place, "name": "process_name", "args": {"name": process}}
        yield {"ph": "M", **place, "name": "thread_name", "args": {"name": thread}}
        for one in track.slices:
            length_us = (one.end_ns - one.start_ns) / 1000
            shape = {"ph": "X", "dur": length_us} if length_us else {"ph": "i", "s": "t"}
            named = {"name": one.name, "cat": one.category, "args": one.details}
            yield {**shape, **place, "ts": one.start_ns / 1000, **named}
