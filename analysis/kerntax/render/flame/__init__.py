"""Flame graphs as self-contained SVG."""

from kerntax.stacks.profile import Profile


def render_flame(profile: Profile, *, scale: float | None = None) -> str:
    """Draw one profile. `scale` is the weight that fills the width; by default, its total."""
    raise NotImplementedError


def render_differential(baseline: Profile, other: Profile, *, scale: float | None = None) -> str:
    """Draw the inclusive change from `baseline` to `other`."""
    raise NotImplementedError
