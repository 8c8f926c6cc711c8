"""Recognise units of time in column names."""

import re
import unicodedata

_SPELLINGS = {
    "ns": "ns nsec nsecs nanos nanosecond nanoseconds",
    "us": "us \u03bcs usec usecs micros microsecond microseconds",
    "ms": "ms msec msecs millis millisecond milliseconds",
    "s": "s sec secs second seconds",
}
_UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}


def split_unit(name: str) -> tuple[str, str | None]:
    """A column name's stem and the unit it ends in: `Time (ms)` gives `time` and `ms`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    words = re.findall(r"[^\W_]+", spaced.casefold())
    # Requests/s is a rate, not a time.
    rate = "per" in words or re.search(r"\w/s", name.casefold()) is not None
    if len(words) < 2 or words[-1] not in _UNITS or rate:
        return "".join(words), None
    return "".join(words[:-1]), _UNITS[words[-1]]


def unit_named(cell: str) -> str | None:
    """The unit that a cell such as `[ms]` or `ns/op` consists of."""
    word = unicodedata.normalize("NFKC", cell).casefold().strip("()[] ")
    return _UNITS.get(re.sub("/(op|iter|call)$", "", word))
