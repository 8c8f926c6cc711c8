"""The Phoronix Test Suite's composite.xml: each result is a workload, and each system a mode."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from kerntax.timing.options import UNIT_NS
from kerntax.timing.results.output import NUMBER, Output, Result, number, rounding
from kerntax.timing.units import unit_named

MAX_XML_BYTES = 32 << 20

_LONG_UNITS_NS = {
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60e9),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600e9),
    **dict.fromkeys(("day", "days"), 86400e9),
}
_RATES_NS = {"iops": 1e9, "mips": 1e9, "rpm": 60e9, "tpm": 60e9, "nopm": 60e9}
_PER_SECOND = re.compile(r"\b(?:[kmgt]?(?:fl)?ops?|[fqrt]ps|[kmg]bps)\b")
_NO_SPEED = re.compile(r"watt|joule|dollar|\$|%|percent|ratio\b|\bdb\b|hertz|hz\b|psnr|accuracy")
_CYCLES = re.compile(r"\b(?:clock|cycle|tick)s?\b")


def read(output: Output) -> None:
    """The runs are in `RawString`, and `Value` is their mean."""
    if not output.has("<PhoronixTestSuite"):
        return
    for result in _parse(output).iterfind("Result"):
        title = " ".join(filter(None, (_text(result, "Title"), _text(result, "AppVersion"))))
        scale, more_is_better = _text(result, "Scale"), _text(result, "Proportion") == "HIB"
        name = ": ".join(filter(None, (title, _text(result, "Description")))) + f" ({scale})"
        # Sensors, means of other results and times to install belong to no test profile.
        derived = result.findtext("Identifier") == "" or _text(result, "Parent")
        if derived or _text(result, "DisplayFormat") not in ("", "BAR_GRAPH"):
            output.remark("not-a-time", name, "this is no test's own figure, so it is left out.")
        elif unit_ns := _unit_ns(output, name, scale.casefold(), _text(result, "Proportion")):
            for entry in result.iterfind("Data/Entry"):
                values, error = _runs(output, name, entry)
                for value in values:
                    time_ns = unit_ns / value if more_is_better and value else unit_ns * value
                    is_whole = not more_is_better and len(scale.split()) == 1 and "/" not in scale
                    output.add(
                        Result(
                            name,
                            time_ns,
                            measure="" if is_whole else scale,
                            setting=_text(result, "Arguments"),
                            mode=_text(entry, "Identifier"),
                            rounding=error,
                        )
                    )


def _parse(output: Output) -> Element:
    text = output.text
    if len(text.content) > MAX_XML_BYTES:
        raise text.error(f"it is over {MAX_XML_BYTES >> 20} MiB of XML. Split it by test.")
    # Entities can be declared nowhere else, so without one nothing expands and nothing is fetched.
    if output.has("<!DOCTYPE"):
        raise text.error("it has a DOCTYPE, which the Phoronix Test Suite never writes. Remove it.")
    start = text.content.index("<PhoronixTestSuite")
    try:
        return ElementTree.fromstring(text.content[start:])
    except ElementTree.ParseError as error:
        line = text.content.count("\n", 0, start) + error.position[0]
        raise text.error("the XML is cut or damaged. Give the whole file.", line) from error


def _text(element: Element, tag: str) -> str:
    return " ".join(element.findtext(tag, "").split())


def _time_ns(word: str) -> float | None:
    return UNIT_NS.get(unit_named(word) or "") or _LONG_UNITS_NS.get(word)


def _unit_ns(output: Output, name: str, scale: str, proportion: str) -> float | None:
    """The time that a value of 1 stands for. None if the scale is not one of speed."""
    words = re.findall(r"[^\W\d_]+", scale.replace("/", " per "))
    if proportion == "LIB":
        before = words[: words.index("per")] if "per" in words else words
        if unit_ns := next(filter(None, map(_time_ns, before)), None):
            return unit_ns
        notional = 1.0 if _CYCLES.search(scale) else None
    elif proportion == "HIB" and not _NO_SPEED.search(scale):
        periods = (_time_ns(words[n]) for n in range(1, len(words)) if words[n - 1] == "per")
        if unit_ns := next(filter(None, (*periods, *map(_RATES_NS.get, words))), None):
            return unit_ns
        notional = 1e9
        if _PER_SECOND.search(scale):
            return notional
    else:
        notional = None
    remark = (
        "a score is taken as so many a second, and a cycle as 1 ns. Only the change has a meaning."
        if notional
        else "this is neither a time nor a speed, so it is left out."
    )
    output.remark("not-a-time", name, remark)
    return notional


def _runs(output: Output, name: str, entry: Element) -> tuple[list[float], float]:
    """An entry's values, and their rounding."""
    stated, raw = _text(entry, "Value"), _text(entry, "RawString")
    if not stated:
        output.fail(name, f"the test gave no result in {_text(entry, 'Identifier')[:60]!r}")
        return [], 0
    printed = [stated, *(one.strip() for one in raw.split(":") if one.strip())]
    if bad := next((one for one in printed if not re.fullmatch(NUMBER, one)), None):
        raise output.text.error(f"{bad[:40]!r} in {name[:100]!r} is not a number. Correct it.")
    mean, *values = map(number, printed)
    slack = 1.01 + 2 * rounding(stated)
    if values and not min(values) / slack <= mean <= max(values) * slack:
        output.only_mean(name, "Its runs are in another unit, or are another figure's")
        values = []
    # Zeros at the end are dropped, so the longest figure shows how many digits they all have.
    return values or [mean], min(map(rounding, printed))
