"""Lists of CPUs, as sysfs and --cpus write them."""

import re

_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def cpus_in(text: str) -> list[int]:
    """The CPUs of a list such as `0-3,8`, in order. None at all if `text` is no such list."""
    ranges = []
    for part in filter(None, text.strip().split(",")):
        ends = _RANGE.fullmatch(part.strip())
        if not ends or int(ends[1]) > int(ends[2] or ends[1]):
            return []
        ranges.append((int(ends[1]), int(ends[2] or ends[1])))
    cpus: list[int] = []
    for low, high in sorted(ranges):  # each CPU is visited once, however often the ranges overlap
        cpus += range(max(low, cpus[-1] + 1) if cpus else low, high + 1)
    return cpus
