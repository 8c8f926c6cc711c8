"""Where a profile's weight lies: by kind of code, and in the code of each mitigation."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from kerntax.model.mitigations.table import mitigation_of_symbol
from kerntax.stacks.kernel_names import unaliased
from kerntax.stacks.profile import UNKNOWN, Frame, Profile, Stack, summed


@dataclass(frozen=True)
class Share:
    """A named weight, and its fraction of the whole profile."""

    name: str
    weight: float
    share: float


@dataclass(frozen=True)
class ThunkShare:
    """The weight sampled in one mitigation's own symbols, with its callers, largest first.

    It is not the mitigation's cost. Inlined sequences have no symbol, a timer cannot sample masked
    code, and a mispredicted branch is paid for at its target.
    """

    mitigation: str
    weight: float
    share: float
    callers: tuple[Share, ...]
    basis: str = "samples"


@lru_cache(maxsize=1 << 16)
def mitigation_of_frame(frame: Frame, caller: str = "") -> str | None:
    """The mitigation whose code this frame is, if any."""
    is_code = frame.kind in ("kernel", "user")
    return mitigation_of_symbol(unaliased(frame.name), caller) if is_code else None


def _mitigation_of_leaf(stack: Stack) -> str | None:
    """Some routines serve several mitigations, and only their caller tells which."""
    return mitigation_of_frame(stack[-1], stack[-2].name if len(stack) > 1 else "")


def caller_of_leaf(stack: Stack) -> str:
    """The nearest function below the leaf that is not a mitigation's."""
    # Where the kernel's unwinder gave up, the user frame below is not the caller.
    below = (frame for frame in reversed(stack[:-1]) if frame.kind == stack[-1].kind)
    return next((frame.name for frame in below if not mitigation_of_frame(frame)), UNKNOWN)


def thunk_shares(profile: Profile) -> tuple[ThunkShare, ...]:
    """Each mitigation that was sampled, largest first.

    Only leaves count. A thunk further down a stack is a stale return address or was interrupted,
    and the time belongs to the code above it.
    """
    callers: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for stack, weight in profile.weights.items():
        if weight and stack and (mitigation := _mitigation_of_leaf(stack)):
            callers[mitigation][caller_of_leaf(stack)] += weight
    total = profile.total
    sums = {mitigation: math.fsum(weights.values()) for mitigation, weights in callers.items()}
    return tuple(
        ThunkShare(part.name, part.weight, part.share, _ranked(callers[part.name], total))
        for part in _ranked(sums, total)
    )


def kind_shares(profile: Profile) -> tuple[Share, ...]:
    """The weight of each kind of leaf, outside mitigations: with `thunk_shares`, all of it."""
    kinds: dict[str, float] = summed(
        (stack[-1].kind if stack else "process", weight)
        for stack, weight in profile.weights.items()
        if not (stack and _mitigation_of_leaf(stack))
    )
    return _ranked(kinds, profile.total)


def leaf_shares(profile: Profile) -> tuple[Share, ...]:
    """The weight of each leaf's name, largest first."""
    names = (stack[-1].name if stack else UNKNOWN for stack in profile.weights)
    return _ranked(summed(zip(names, profile.weights.values(), strict=True)), profile.total)


def truncated_share(profile: Profile) -> float | None:
    """The fraction of the weight whose stacks were cut short, if that is known."""
    total = profile.total
    return None if profile.truncated is None or not total else profile.truncated / total


def _ranked(weights: dict[str, float], total: float) -> tuple[Share, ...]:
    order = sorted(filter(weights.get, weights), key=lambda name: (-weights[name], name))
    return tuple(Share(name, weights[name], weights[name] / total) for name in order)
