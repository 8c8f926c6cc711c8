"""Merge the stacks of one or two profiles into a call tree of bounded size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from kerntax.model.errors import InputError
from kerntax.stacks.profile import Frame, Part, Profile

ROOT = Frame("all", "", "process")
MAX_NODES = 20_000
_PARTS_PINNED, _STACKS_PINNED = 200, 2


@dataclass(frozen=True, eq=False)
class Node:
    """A frame at one place in the tree, with its inclusive weight in each profile.

    A node without a frame stands for all those callees of its parent that are too light to keep.
    `parts` has the weights of each part's stacks that end here.
    """

    frame: Frame | None
    weights: tuple[float, ...]
    children: list["Node"] = field(default_factory=list, repr=False)
    parts: dict[Part, list[float]] = field(default_factory=dict, repr=False)


def check_comparable(baseline: Profile, other: Profile) -> None:
    """Refuse two profiles whose difference would mean nothing."""
    if baseline.unit != other.unit:
        raise InputError(
            f"{baseline.mode} is weighted in {baseline.unit} and {other.mode} in {other.unit}, so "
            "they have no difference. Record both with the same event, and give both in one format."
        )


def call_tree(profiles: Sequence[Profile], max_nodes: int = MAX_NODES) -> Node:
    """The root of the tree. Callees are in order of name, and no weight is dropped.

    Frames merge by name and kind, because a library's file name may differ between two systems.
    The heaviest stacks of the larger parts are kept whole, beyond `max_nodes`.
    """
    stacks = [stack for profile in profiles for stack in profile.weights]
    weights = np.zeros((len(stacks), len(profiles)))
    first = 0
    for column, profile in enumerate(profiles):
        weights[first : first + len(profile.weights), column] = list(profile.weights.values())
        first += len(profile.weights)

    numbers: defaultdict[Frame, int] = defaultdict(count().__next__)
    flat = np.fromiter(map(numbers.__getitem__, chain.from_iterable(stacks)), np.int64)
    frames, ranks = _merge_frames(list(numbers))
    depths = np.fromiter(map(len, stacks), np.int64)
    parents, frame_numbers, sums, ends = _grow(ranks[flat], depths, weights, len(frames))

    sizes = sums.max(axis=1)
    floor = np.partition(sizes, -max_nodes - 1)[-max_nodes - 1] if len(sizes) > max_nodes else 0
    kept = sizes > floor  # a caller is never lighter than its callee, so this is still a tree
    kept[0] = True
    parts = list(_part_ends(profiles, ends))
    for _, _, leaves, own in sorted(parts, key=lambda part: -part[-1].sum())[:_PARTS_PINNED]:
        path = leaves[np.argsort(-own, kind="stable")[:_STACKS_PINNED]]
        while len(path := path[~kept[path]]):
            kept[path] = True
            path = parents[path]
    nodes = {0: Node(ROOT, tuple(profile.total for profile in profiles))}
    for number in np.flatnonzero(kept)[1:].tolist():
        nodes[number] = Node(frames[frame_numbers[number]], tuple(sums[number].tolist()))
        nodes[parents[number]].children.append(nodes[number])

    light = ~kept & kept[parents]
    callers, members = np.unique(parents[light], return_inverse=True)
    for caller, rest in zip(callers, _sum_by(members, sums[light]).tolist(), strict=True):
        nodes[~caller] = Node(None, tuple(rest))
        nodes[caller].children.append(nodes[~caller])

    keepers = _nearest_kept(parents, kept)
    for part, column, leaves, own in parts:
        places = np.where(kept[leaves], leaves, ~keepers[leaves])
        for place, weight in zip(places.tolist(), own.tolist(), strict=True):
            nodes[place].parts.setdefault(part, [0] * len(profiles))[column] += weight
    return nodes[0]


def _part_ends(
    profiles: Sequence[Profile], ends: np.ndarray
) -> Iterator[tuple[Part, int, np.ndarray, np.ndarray]]:
    """Each part of each profile, with the last node and the weight of each of its stacks."""
    first = 0
    for column, profile in enumerate(profiles):
        rows = dict(zip(profile.weights, count(first))) if profile.parts else {}
        first += len(profile.weights)
        for part, weights in profile.parts.items():
            own = np.fromiter(weights.values(), float)
            leaves = ends[np.fromiter(map(rows.__getitem__, weights), np.int64)]
            yield part, column, leaves[own > 0], own[own > 0]


def _nearest_kept(parents: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """For each node, itself or its nearest caller that is kept. Each step doubles the reach."""
    nearest = np.where(kept, np.arange(len(kept)), parents)
    while not kept[nearest].all():
        nearest = nearest[nearest]
    return nearest


def _merge_frames(frames: list[Frame]) -> tuple[list[Frame], np.ndarray]:
    """The distinct frames in order, and the place of each given frame among them."""
    modules: defaultdict[tuple[str, str], dict[Frame, None]] = defaultdict(dict)
    for frame in frames:
        modules[frame.name, frame.kind][frame] = None
    places = {key: place for place, key in enumerate(sorted(modules))}
    merged = []
    for key in places:
        one, *others = modules[key]
        merged.append(one._replace(module="") if others else one)
    return merged, np.array([places[frame.name, frame.kind] for frame in frames], dtype=np.int64)


def _grow(
    flat: np.ndarray, depths: np.ndarray, weights: np.ndarray, frame_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each node's parent, frame and weights, and each stack's last node, a level at a time."""
    starts = np.cumsum(depths) - depths
    parents, frames = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)]
    sums = [weights.sum(axis=0, keepdims=True)]
    active = np.flatnonzero(weights.any(axis=1))
    at = np.zeros(len(depths), np.int64)
    nodes = 1
    for level in range(depths.max(initial=0)):
        active = active[depths[active] > level]
        keys = at[active] * frame_count + flat[starts[active] + level]
        distinct, members = np.unique(keys, return_inverse=True)
        at[active] = nodes + members
        nodes += len(distinct)
        parents.append(distinct // frame_count)
        frames.append(distinct % frame_count)
        sums.append(_sum_by(members, weights[active]))
    return np.concatenate(parents), np.concatenate(frames), np.concatenate(sums), at


def _sum_by(groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column) for column in weights.T])
