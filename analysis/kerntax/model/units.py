"""Figures and users' text, worded the same way in every output."""

from collections.abc import Sequence

TIME_UNITS = ((1e9, "s"), (1e6, "ms"), (1e3, "us"), (1, "ns"))
_JOULES = ((1e6, "MJ"), (1e3, "kJ"), (1, "J"), (1e-3, "mJ"), (1e-6, "uJ"), (1e-9, "nJ"))


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, so that `text` stays one plain line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def _escape(char: str) -> str:
    if "\udc80" <= char <= "\udcff":  # a byte that Python decoded with surrogateescape
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()


def scaled(amount: float, units: Sequence[tuple[float, str]]) -> tuple[float, str]:
    """`amount` in the largest of `units` in which it rounds to 1 or more."""
    size, unit = next((unit for unit in units if abs(amount) >= unit[0] * 0.9995), units[-1])
    return amount / size, unit


def three_digits(amount: float, units: Sequence[tuple[float, str]]) -> str:
    value, unit = scaled(amount, units)
    return f"{value:#.3g}".rstrip(".") + f" {unit}"


def duration(time_ns: float | None, *, signed: bool = False) -> str:
    """A time to about three significant digits, such as `4.82 us`."""
    if time_ns is None or time_ns != time_ns:
        return "-"
    value, unit = scaled(time_ns, TIME_UNITS)
    digits = 0 if abs(value) >= 99.95 or unit == "ns" else 1 if abs(value) >= 9.995 else 2
    return f"{value:{'+' if signed else ''}z,.{digits}f} {unit}"


def fine_duration(time_ns: float | None) -> str:
    """As `duration`, for an operation that may take only a nanosecond or two."""
    return f"{time_ns:.3g} ns" if time_ns and 0 < time_ns < 99.5 else duration(time_ns)


def plus_minus(interval_ns: tuple[float, float] | None) -> str:
    """Half of an interval of times."""
    return duration((interval_ns[1] - interval_ns[0]) / 2) if interval_ns else "-"


def count(events: float | None) -> str:
    """A number of events; a mean over runs keeps one decimal while it is small."""
    if events is None or events != events:
        return "-"
    return f"{events:,.0f}" if abs(events) >= 10 or events == round(events) else f"{events:.1f}"


def rate(per_second: float | None) -> str:
    """Two digits, such as `1.2M`."""
    if per_second is None:
        return "-"
    value, unit = scaled(float(f"{per_second:.2g}"), ((1e6, "M"), (1e3, "k"), (1, "")))
    return f"{value:g}{unit}"


def percent(change_pct: float | None) -> str:
    if change_pct is None:
        return "-"
    return f"{change_pct:+z.{2 if abs(change_pct) < 9.995 else 1}f}%"


def percent_interval(interval_pct: tuple[float, float] | None) -> str:
    return " to ".join(map(percent, interval_pct)) if interval_pct else "-"


def share(fraction: float | None) -> str:
    return "" if fraction is None or fraction != fraction else f"{fraction:z.0%}"


def joules(amount_j: float) -> str:
    return three_digits(amount_j, _JOULES) if amount_j else "0 J"


def watts(power_w: float) -> str:
    return f"{power_w:,.0f} W" if power_w >= 99.95 else f"{power_w:#.3g} W"
