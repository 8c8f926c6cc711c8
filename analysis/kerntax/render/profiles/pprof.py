"""pprof's gzipped protobuf."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from kerntax.model.errors import InputError
from kerntax.model.units import printable
from kerntax.render.profiles.labels import frame_label, profile_label
from kerntax.reports import flame_captions
from kerntax.stacks.profile import NS_PER_RUN, Frame, Profile, Stack, whole_weights
from kerntax.stacks.tree import ROOT

# The fields that we use of pprof's profile.proto, with their numbers and types. A type in a list
# is repeated. Every text is an index into `string_table`.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Profile": {
        "sample_type": (1, ["ValueType"]),
        "sample": (2, ["Sample"]),
        "mapping": (3, ["Mapping"]),
        "location": (4, ["Location"]),
        "function": (5, ["Function"]),
        "string_table": (6, ["string"]),
        "comment": (13, ["int64"]),
    },
    "ValueType": {"type": (1, "int64"), "unit": (2, "int64")},
    "Sample": {"location_id": (1, ["uint64"]), "value": (2, ["int64"]), "label": (3, ["Label"])},
    "Label": {"key": (1, "int64"), "str": (2, "int64")},
    "Mapping": {"id": (1, "uint64"), "has_functions": (7, "bool")},
    "Location": {"id": (1, "uint64"), "mapping_id": (2, "uint64"), "line": (4, ["Line"])},
    "Line": {"function_id": (1, "uint64")},
    "Function": {"id": (1, "uint64"), "name": (2, "int64"), "filename": (4, "int64")},
}
_LARGEST_TOTAL = 2**62


def render_pprof(kind: str, profile: Profile, baseline: Profile | None = None) -> bytes:
    """The profiles must be masked. A `baseline` is negative, as `pprof -diff_base` saves it.

    Only `kind` and the unit name the values, so pprof compares any two modes and no two kinds.
    """
    strings: defaultdict[str, int] = defaultdict(count().__next__)
    frames: defaultdict[Frame, int] = defaultdict(count(1).__next__)
    message = _profile_class()()
    strings[""]  # the format reserves the first place
    what, unit = (kind, "nanoseconds") if profile.unit == NS_PER_RUN else (profile.unit, "count")
    message.sample_type.add(type=strings[printable(what)], unit=strings[unit])

    for one, sign in ((baseline, -1), (profile, 1)):
        if one is None:
            continue
        label = [{"key": strings["pprof::base"], "str": strings["true"]}] if sign < 0 else []
        for stack, weight in _whole(one):
            leaf_first = map(frames.__getitem__, reversed(stack or (ROOT,)))
            message.sample.add(location_id=leaf_first, value=[sign * weight], label=label)
        message.comment.extend(strings[line] for line in _comments(one, is_baseline=sign < 0))

    # With a mapping that has its names, pprof looks for no binary. With no system name, it does
    # not shorten a C++ name until two functions are one.
    message.mapping.add(id=1, has_functions=True)
    for frame, number in frames.items():
        name, module = strings[frame_label(frame)], strings[printable(frame.module)]
        message.function.add(id=number, name=name, filename=module)
        message.location.add(id=number, mapping_id=1, line=[{"function_id": number}])
    message.string_table.extend(strings)
    return gzip.compress(message.SerializeToString(), compresslevel=6, mtime=0)


def _whole(profile: Profile) -> Iterator[tuple[Stack, int]]:
    weights = list(profile.weights.values())
    fractions = profile.unit != NS_PER_RUN and any(weight % 1 for weight in weights)
    if fractions or profile.total > _LARGEST_TOTAL:
        raise InputError(
            f"pprof holds only whole numbers of 64 bits, and the weights of {profile.mode} are "
            "not such. Scale them, or write the profile for speedscope."
        )
    pairs = zip(profile.weights, whole_weights(weights).tolist(), strict=True)
    return ((stack, int(weight)) for stack, weight in pairs if weight)


def _comments(profile: Profile, *, is_baseline: bool) -> list[str]:
    """pprof shows those that start with # only when it is asked for its `comments`."""
    return [
        "Baseline " * is_baseline + profile_label(profile),
        *flame_captions.warnings([profile]),
        *(f"# {note}" for note in flame_captions.notes([profile])),
    ]


@cache
def _profile_class() -> Any:
    """Made here and not by protoc, whose code is tied to a version of the library."""
    file = descriptor_pb2.FileDescriptorProto(name="profile.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, shape) in fields.items():
            label, of = ("REPEATED", shape[0]) if isinstance(shape, list) else ("OPTIONAL", shape)
            typed = {"type_name": of} if of in _MESSAGES else {"type": f"TYPE_{of.upper()}"}
            message.field.add(name=field, number=number, label=f"LABEL_{label}", **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Profile"))
