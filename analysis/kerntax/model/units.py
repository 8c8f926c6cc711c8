"""Figures and users' text, worded the same way in every output."""

_UNITS = ((1e9, "s"), (1e6, "ms"), (1e3, "us"))


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, so that `text` stays one plain line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def _escape(char: str) -> str:
    if "\udc80" <= char <= "\udcff":  # a byte that Python decoded with surrogateescape
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()


def duration(time_ns: float | None, *, signed: bool = False) -> str:
    """A time to about three significant digits, such as `4.82 us`."""
    if time_ns is None or time_ns != time_ns:
        return "-"
    scale, unit = next((u for u in _UNITS if abs(time_ns) >= u[0] * 0.9995), (1, "ns"))
    value = time_ns / scale
    digits = 0 if abs(value) >= 99.95 or unit == "ns" else 1 if abs(value) >= 9.995 else 2
    return f"{value:{'+' if signed else ''}z,.{digits}f} {unit}"


def count(events: float | None) -> str:
    """A number of events; a mean over runs keeps one decimal while it is small."""
    if events is None or events != events:
        return "-"
    return f"{events:,.0f}" if abs(events) >= 10 or events == round(events) else f"{events:.1f}"
