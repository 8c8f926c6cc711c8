"""Folded stacks, as flamegraph.pl, inferno and speedscope read them."""

import re
from collections import defaultdict
from functools import cache

import numpy as np

from kerntax.model.units import printable
from kerntax.stacks.alignment import lined_up
from kerntax.stacks.profile import NS_PER_RUN, UNKNOWN, Frame, Profile, whole_weights
from kerntax.stacks.secrets import masked_profiles
from kerntax.stacks.tree import ROOT, check_comparable

# What a reader would take for a separator, an annotation, a comment or a weight.
_SYNTAX = re.compile(r";|(?<=_)\[(?=[kjiw]\]$)|^[ #]| (?=[0-9.]*$)")


def render_folded(profile: Profile) -> str:
    """One line for each stack. Kernel and transition frames end in `_[k]`."""
    return "".join(
        f"{stack} {weight}\n" for stack, weight in _fold(*masked_profiles(profile)).items()
    )


def render_folded_pair(baseline: Profile, other: Profile) -> str:
    """Each stack with both its weights, which flamegraph.pl draws as a differential."""
    check_comparable(baseline, other)
    before, after = map(_fold, masked_profiles(*lined_up(baseline, other)))
    return "".join(
        f"{stack} {before.get(stack, 0)} {after.get(stack, 0)}\n"
        for stack in sorted(before | after)
    )


def _fold(profile: Profile) -> dict[str, str]:
    word = cache(_word)
    sums: defaultdict[str, float] = defaultdict(float)
    for stack, weight in profile.weights.items():
        if weight:
            sums[";".join(map(word, stack or (ROOT,)))] += weight
    stacks = sorted(sums)
    exact = [sums[stack] for stack in stacks]
    weights = whole_weights(exact) if profile.unit == NS_PER_RUN else np.array(exact)
    return {
        stack: np.format_float_positional(weight, trim="-")
        for stack, weight in zip(stacks, weights, strict=True)
        if weight
    }


def _word(frame: Frame) -> str:
    name = _SYNTAX.sub(lambda found: f"\\x{ord(found[0]):02x}", printable(frame.name or UNKNOWN))
    return f"{name}_[k]" if frame.kind in ("kernel", "transition") else name
