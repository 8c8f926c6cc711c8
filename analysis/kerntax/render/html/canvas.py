"""matplotlib figures as inline SVG that takes its colours from the page's style sheet.

matplotlib knows no CSS variables. So charts are drawn in stand-in colours, and each is then
replaced by the variable that it stands for.
"""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

from markupsafe import Markup

# It would otherwise tell of its font cache, and of a home folder that it cannot write to.
logging.getLogger("matplotlib").setLevel(logging.ERROR)

import matplotlib  # noqa: E402
from matplotlib.axes import Axes  # noqa: E402
from matplotlib.backends.backend_svg import FigureCanvasSVG  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

MODE_COLOURS = 8

_VARIABLES = (
    *("faint", "rule", "rest", "slower", "faster"),
    *(f"mode{number}" for number in range(MODE_COLOURS)),
)
_STAND_INS = {name: f"#0102{number:02x}" for number, name in enumerate(_VARIABLES)}
_NAMES = {stand_in: name for name, stand_in in _STAND_INS.items()}
_FONT = re.compile(r"font(?:-family)?: [^;]*;? ?")
_LINK = "{http://www.w3.org/1999/xlink}href"

_STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 9.5,
    "text.parse_math": False,
    "path.simplify": False,
    "lines.markersize": 2.8,
    "axes.axisbelow": True,
    "axes.unicode_minus": False,
    "axes.edgecolor": _STAND_INS["rule"],
    "grid.color": _STAND_INS["rule"],
    "grid.linewidth": 0.7,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.{rank}.size": 0 for axis in "xy" for rank in ("major", "minor")},
    **dict.fromkeys(("xtick.color", "ytick.color", "axes.labelcolor"), _STAND_INS["faint"]),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 6),
}


def colour(variable: str) -> str:
    """What to draw in, for the page to show that CSS variable."""
    return _STAND_INS[variable]


@contextmanager
def drawing(size: tuple[float, float], place: tuple[float, float, float, float]) -> Iterator[Axes]:
    """Axes on a new figure, whatever the user's matplotlibrc says."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield Figure(figsize=size, frameon=False).add_axes(place, facecolor="none")


def as_markup(axes: Axes, label: str) -> Markup:
    """Call this within `drawing`."""
    data = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    FigureCanvasSVG(axes.figure).print_svg(data)  # type: ignore[no-untyped-call]
    root = ElementTree.fromstring(data.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        if element.tag == "g":  # the same in every chart
            element.attrib.pop("id", None)
        if _LINK in element.attrib:
            element.set("href", element.attrib.pop(_LINK))
        if style := element.get("style"):
            element.set("style", re.sub("#0102..", _variable, _FONT.sub("", style)))
    # Its one style rule would reach the whole page, and its metadata names web addresses.
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("style", "metadata")]
    root.attrib = {
        "class": "chart",
        "viewBox": root.attrib["viewBox"],
        "role": "img",
        "aria-label": label,
    }
    return Markup(re.sub(r"\s+", " ", ElementTree.tostring(root, encoding="unicode")))


def _variable(found: re.Match[str]) -> str:
    return f"var(--{_NAMES[found[0]]})"
