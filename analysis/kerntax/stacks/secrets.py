"""Profiles without secrets. Some profilers, such as py-spy, name a frame after a command."""

import re
from dataclasses import replace

from kerntax.model.masking import Masker
from kerntax.stacks.profile import Profile

_LIKE_A_COMMAND = re.compile(r"=|://| -")


def masked_profiles(*profiles: Profile) -> list[Profile]:
    """Masked together, so that their frames still line up."""
    masker = Masker()
    return [_masked(profile, masker) for profile in profiles]


def _masked(profile: Profile, masker: Masker) -> Profile:
    weights = profile.weights
    names = {frame.name for stack in weights for frame in stack}
    commands = sorted(filter(_LIKE_A_COMMAND.search, names))
    if secret := {name for name in commands if masker.text(name) != name}:
        weights = {
            tuple(masker.whole(frame) if frame.name in secret else frame for frame in stack): weight
            for stack, weight in weights.items()
        }
    return replace(masker.whole(replace(profile, weights={})), weights=weights)
