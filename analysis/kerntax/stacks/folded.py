"""Read folded stacks: `root;caller;leaf weight`, as FlameGraph's stackcollapse scripts write."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from itertools import compress, count

from kerntax.model.architectures import ARCHITECTURES
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.stacks import limits
from kerntax.stacks.kernel_names import with_right_names
from kerntax.stacks.profile import TRANSITIONS, UNKNOWN, Frame, FrameKind, Profile, Stack

UNIT = "counts"
"""A folded file does not say whether its weights are samples, summed periods or times."""

_WEIGHT = re.compile(r"[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?")
_COMMENT = re.compile(r"[ \t]*+(?://\s|#(?![^\s;]*+;))")
_ANNOTATIONS = ("_[k]", "_[j]", "_[i]", "_[w]")
_NOT_PROCESSES = ("main", "_start", "start_thread", "clone", "clone3", UNKNOWN)
_KERNEL_DOOR = re.compile("|".join(["ret_from_fork", *(a.kernel_root for a in ARCHITECTURES)]))


def is_comment(line: str) -> bool:
    """Whether a line is a comment. `#job;main 3` is the stack of a process with such a name."""
    return _COMMENT.match(line) is not None


def split_line(line: str) -> tuple[str, float] | None:
    """A line's stack and weight, or None if it is not a folded stack."""
    parts = line.rsplit(None, 1)
    if len(parts) != 2 or not _WEIGHT.fullmatch(parts[1]):
        return None
    weight = float(parts[1])
    return (parts[0], weight) if weight <= limits.MAX_WEIGHT else None


def read_folded(lines: Iterable[str], name: str) -> Profile:
    """Add up the lines of each stack."""
    texts: defaultdict[str, float] = defaultdict(float)
    damage = limits.Damage(name)
    notices = []
    for number, line in enumerate(lines, 1):
        if is_comment(line):
            continue
        if parsed := split_line(line):
            limits.check_depth(line.count(";") + 1, name, number)
            texts[parsed[0]] += parsed[1]
            limits.check_stacks(len(texts), name)
            if not line.endswith("\n"):
                message = f"{name} ends without a newline: its last weight may be cut short."
                notices.append(Notice("incomplete", message))
        elif line.strip():
            damage.add(number)
    if not any(texts.values()):
        raise InputError(f"{name} holds no stack with any weight. Record for longer.")
    # Names alone, such as `worker 1`, are a list of threads and no differential profile.
    if len(texts) > 1 and all(map(split_line, texts)) and any(";" in text for text in texts):
        raise InputError(
            f"{name} has two weights a line, as a differential profile does. Give the two "
            "profiles' own files with --diff. If the first number is part of a name, join it to "
            "the name with _."
        )
    return Profile(
        "Flame graph",
        name,
        _stacks(texts),
        UNIT,
        notices=(*damage.notices(), *notices),
        per_run=False,
    )


def _stacks(texts: dict[str, float]) -> dict[Stack, float]:
    frame_of, kernel_frame_of = cache(_frame), cache(partial(_frame, kind="kernel"))
    starts_kernel = cache(lambda word: word.endswith("_[k]") or bool(_KERNEL_DOOR.match(word)))
    weights: defaultdict[Stack, float] = defaultdict(float)
    for text, weight in texts.items():
        words = text.split(";")
        # All that lies above a kernel frame is the kernel's. Many files have no annotations, and
        # stackcollapse-perf.pl leaves them off the frames of modules.
        door = next(compress(count(), map(starts_kernel, words)), len(words))
        frames = [*map(frame_of, words[:door]), *map(kernel_frame_of, words[door:])]
        if frames[0].kind == "user" and frames[0].name not in _NOT_PROCESSES:
            frames[0] = Frame(frames[0].name, "", "process")
        weights[tuple(frames)] += weight
    return with_right_names(weights)


def _frame(word: str, kind: FrameKind = "user") -> Frame:
    name = word[:-4] if word.endswith(_ANNOTATIONS) else word
    return Frame(name or UNKNOWN, "", "transition" if name in TRANSITIONS else kind)
