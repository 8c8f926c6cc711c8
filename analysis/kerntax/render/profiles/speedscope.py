"""speedscope's JSON, which holds any number of profiles."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import msgspec

from kerntax.model.units import printable
from kerntax.render.profiles.labels import frame_label, profile_label
from kerntax.stacks.profile import NS_PER_RUN, Frame, Profile
from kerntax.stacks.tree import ROOT


def render_speedscope(profiles: Sequence[Profile], *, first_shown: int = 0) -> bytes:
    """The profiles must be masked. Stacks are in order of name, as in a flame graph."""
    frames: defaultdict[Frame, int] = defaultdict(count().__next__)

    def sampled(profile: Profile) -> dict[str, object]:
        stacks = sorted(stack for stack, weight in profile.weights.items() if weight)
        return {
            "type": "sampled",
            "name": profile_label(profile),
            "unit": "nanoseconds" if profile.unit == NS_PER_RUN else "none",
            "startValue": 0,
            "endValue": profile.total,
            "samples": [[*map(frames.__getitem__, stack or (ROOT,))] for stack in stacks],
            "weights": [float(profile.weights[stack]) for stack in stacks],
        }

    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "kerntax",
        "name": printable(", ".join(dict.fromkeys(profile.mode for profile in profiles))),
        "activeProfileIndex": first_shown,
        "profiles": [*map(sampled, profiles)],
        "shared": {"frames": [*map(_frame, frames)]},
    }
    return msgspec.json.encode(document) + b"\n"


def _frame(frame: Frame) -> dict[str, str]:
    file = {"file": printable(frame.module)} if frame.module else {}
    return {"name": frame_label(frame), **file}
