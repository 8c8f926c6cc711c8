"""Words and small blocks that several parts of a document use."""

from collections.abc import Iterable, Mapping

from kerntax.explain.causes.results import Cause
from kerntax.model.states import Kind
from kerntax.reports.blocks import Block, Details, Heading, Span, Tabs, Tone

EMULATED = " (emulated times)"
VERDICTS = {
    "slower": "slower",
    "faster": "faster",
    "no-difference": "within 1%",
    "inconclusive": "inconclusive",
}
_TONES: dict[str, Tone] = {
    "slower": "slower",
    "more": "slower",
    "faster": "faster",
    "less": "faster",
}


def tone_of(verdict: str) -> Tone:
    """Only a clear change, in time or in energy, has one."""
    return _TONES.get(verdict, "")


def state_name(kind: str, name: str) -> str:
    """Such as `syscall: read`."""
    return "user code" if kind == Kind.USER else kind if kind == name else f"{kind}: {name}"


def cause_name(cause: Cause) -> str:
    """The state, with the mitigations that it is charged to."""
    named = f" ({', '.join(cause.mitigations)})" if cause.mitigations else ""
    return state_name(cause.kind, cause.name) + named


def mode_name(mode: str) -> Span:
    return Span(mode, mode=mode)


def section(
    title: str, blocks: Iterable[Block], emulated: bool = False, *, anchor: str = ""
) -> list[Block]:
    """`blocks` under a heading, or nothing if there are none."""
    blocks = list(blocks)
    heading = Heading((title, Span(EMULATED * emulated, "warning")), anchor=anchor or title)
    return [heading, *blocks] if blocks else []


def by_mode(panels: Mapping[str, Iterable[Block]], suffix: str = "") -> list[Block]:
    """A tab for each mode that has something to show."""
    filled = {mode: listed for mode, blocks in panels.items() if (listed := list(blocks))}
    return [Tabs(filled, suffix=suffix)] if filled else []


def folded_unless(shown: object, summary: str, blocks: Iterable[Block]) -> list[Block]:
    blocks = list(blocks)
    return blocks if shown or not blocks else [Details(summary, blocks)]
