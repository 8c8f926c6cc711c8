"""Work out the unit of a time column."""

import re
import unicodedata

from kerntax.timing.options import TimingOptions
from kerntax.timing.table import Table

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


def column_unit(
    table: Table, column: int, options: TimingOptions, stated: str | None = None
) -> str:
    """The unit that the format or the column's name states, or else the user's."""
    name = table.header.names[column]
    stated = stated or split_unit(name)[1]
    if stated and options.unit not in (None, stated):
        table.warn("unit-ignored", f"{name!r} is in {stated}, so --unit does not apply to it.")
    if unit := stated or options.unit:
        return unit
    raise table.header.text.error(
        f"nothing says what unit column {name!r} is in. Pass --unit ns, us, ms or s."
    )
