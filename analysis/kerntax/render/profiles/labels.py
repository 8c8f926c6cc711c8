"""What other viewers are to call a profile and its frames."""

from kerntax.model.units import printable
from kerntax.reports import flame_captions
from kerntax.stacks.profile import UNKNOWN, Frame, Profile

# pprof adds up all frames of one name. But the kernel has a `memcpy` of its own, and the process
# `sort` has a function `sort`.
_MARKS = {"kernel": "_[k]", "process": " (process)"}


def frame_label(frame: Frame) -> str:
    return printable(frame.name or UNKNOWN) + _MARKS.get(frame.kind, "")


def profile_label(profile: Profile) -> str:
    """Such as `ibpb: CPU time (412 ms per run, 8,000 samples)`."""
    return printable(f"{profile.mode}: {profile.title} ({flame_captions.summary(profile)})")
