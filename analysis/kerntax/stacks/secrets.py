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


def masked_name(name: str) -> str:
    """A generated function's name may hold a URL or a pattern. Each is masked by itself."""
    return Masker().text(name) if _LIKE_A_COMMAND.search(name) else name


def _masked(profile: Profile, masker: Masker) -> Profile:
    names = {frame.name for stack in profile.weights for frame in stack}
    commands = sorted(filter(_LIKE_A_COMMAND.search, names))
    if secret := {name for name in commands if masker.text(name) != name}:
        profile = profile.restacked(
            lambda stack: tuple(masker.whole(f) if f.name in secret else f for f in stack)
        )
    words = masker.whole(replace(profile, weights={}, parts={}))
    return replace(words, weights=profile.weights, parts=profile.parts)
