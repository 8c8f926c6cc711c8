"""A TIME, as the recorder's config/values.c reads it."""

import re

from kerntax.model.errors import InputError

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600}
_TIME = re.compile(r" *\+?((?:[0-9]{1,18}\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,2})?)([a-z]*)")


def seconds_in(text: str) -> float:
    """Such as `500ms`, `90s` or `5m`."""
    time = _TIME.fullmatch(text.lower())
    if not time or time[2] not in _SECONDS:
        raise InputError(f"{text!r} is not a time such as 90s or 5m")
    return float(time[1]) * _SECONDS[time[2]]
