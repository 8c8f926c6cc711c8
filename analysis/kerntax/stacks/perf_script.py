"""Read the samples in the text that `perf script` prints."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from kerntax.model.notices import Notice
from kerntax.stacks import limits
from kerntax.stacks.profile import COMM_LENGTH, UNKNOWN, Frame, Stack

JIT = "[jit]"
KERNEL = "kernel"

_TASK = r"(?: ++(?:-?\d{1,10}/)?(?P<tid>-?\d{1,10}))"
_CPU = r"(?: ++\[-?\d{1,6}\])?"
_TIME = r"(?: ++[KUHGgMESp]{1,3})? ++\d{1,10}\.\d{1,9}:"
_PERIOD = r"(?: ++(?P<period>\d{1,20})(?= |$))?"
_EVENT = r"(?: ++(?P<event>[A-Za-z_]\S{0,200}):(?= |$))"
_COMM = r" {0,64}+(?P<comm>.{0,64}?)"
_FLAGS = re.ASCII | re.DOTALL
_TIMED = re.compile(f"{_COMM}{_TASK}?{_CPU}{_TIME}{_PERIOD}{_EVENT}?(?P<rest>.*)", _FLAGS)
_UNTIMED = re.compile(f"{_COMM}{_TASK}?{_CPU}{_PERIOD}{_EVENT}(?P<rest>.*)", _FLAGS)
_BARE = re.compile(f"{_COMM}{_TASK}{_CPU}{_PERIOD}(?P<event>)(?P<rest> +)", _FLAGS)
_FRAME = re.compile(r"[ \t]*+([0-9a-f]{1,16})(?: (.*))?", _FLAGS)
_OFFSET = re.compile(r"\+0x([0-9a-f]{1,15})$")
_MODULE_START = re.compile(r"(?:^| )\((?=[/\[])")
_JIT_FILE = re.compile(r"perf-\d+\.map|jitted-\d+-\d+\.so")
# Words such as `add` read as hexadecimal too, so a frame without its tab needs more than that.
_PLAIN_FRAME = re.compile(
    r" *+(?:(?=[a-f]*+\d)[0-9a-f]{4,16}(?: |$)|[0-9a-f]{1,16} .*(?:\+0x[0-9a-f]|\([/\[]))", _FLAGS
)
_SOURCE_LINE = re.compile(
    r".*(?::(?:\d+|\?)|\[[0-9a-f]+\])(?: \(discriminator \d+\))?(?: \(inlined\))? *"
)
_LOST = re.compile(r"PERF_RECORD_LOST\w* .*?(\d{1,20})$")
_KERNEL_SPACE = 0xFF00 << 48


class PerfSample(NamedTuple):
    """One sample. What perf did not record is None.

    `frames` run from the process to the leaf. `offset` tells the leaf's instructions apart, and
    `user_offset` those of the innermost user frame. Neither ever holds a kernel address.
    """

    event: str
    period: int | None
    frames: Stack
    offset: int | None
    user_offset: int | None


class _Place(NamedTuple):
    frame: Frame
    offset: int


def count_known(lines: Iterable[str]) -> int:
    """How many of these lines are recognisably perf's."""
    texts = [line.rstrip("\r\n") for line in lines]
    headers = [found for found in map(_header, texts) if found]
    frames = [text for text in texts if _indented_or_plain_frame(text)]
    # A name and a number alone could be a folded stack, unless a call chain follows.
    if any(found.re is not _BARE for found in headers) or (
        headers and any(text.startswith("\t") for text in frames)
    ):
        others = set(texts).difference(frames, (found.string for found in headers))
        sources = sum(text in others and _is_source_line(text, "") for text in texts)
        return len(headers) + len(frames) + sources
    return 0


def parse_samples(lines: Iterable[str], name: str, notices: list[Notice]) -> Iterator[PerfSample]:
    """The samples in order. Once they are all read, `notices` has what was wrong with the text."""
    damage = limits.Damage(name)
    header: re.Match[str] | None = None
    chain: list[_Place] = []
    comm = previous = line = ""
    fragments: list[tuple[int, str]] = []  # perf prints a newline in a process name as it is
    lost = 0
    for number, line in enumerate(lines, 1):
        text = line.rstrip("\r\n")
        place = _place(text) if text.startswith("\t") else None
        start = None if place or not text else _header(text)
        if not place and not start and header and text:
            if _is_source_line(text, previous if chain else ""):
                continue
            if chain and _continues_symbol(text, previous):
                text = f"{previous}\n{text}"
                chain.pop()
            place = _indented_or_plain_frame(text)
        if place and header:
            chain.append(place)
            previous = text
            limits.check_depth(len(chain), name, number)
            continue
        if header:
            yield _sample(header, comm, chain)
        header, chain = start, []
        if start:
            comm = start["comm"]
            while fragments and len(comm) + len(fragments[-1][1]) < COMM_LENGTH:
                comm = f"{fragments.pop()[1]}\n{comm}"
            if (start["event"] or start["rest"]).lstrip().startswith("PERF_RECORD_"):
                header = None
                lost += int(found[1]) if (found := _LOST.match(start["rest"].strip())) else 0
        elif text.strip() and not text.startswith(("#", "PERF_RECORD_")):
            fragments.append((number, text.lstrip(" ")))
        while len(fragments) > (0 if start else COMM_LENGTH):
            damage.add(fragments.pop(0)[0])
    for number, _ in fragments:
        damage.add(number)
    notices += damage.notices()
    if header and line.endswith(("\n", ")")):
        yield _sample(header, comm, chain)
    elif header:
        notices.append(Notice("incomplete", f"{name} ends within a sample, which is left out."))
    if lost:
        message = f"perf lost {lost:,} events of {name}. Record with a lower -F or a larger -m."
        notices.append(Notice("lost-events", message))


def _indented_or_plain_frame(text: str) -> _Place | None:
    return _place(text) if text.startswith((" ", "\t")) or _PLAIN_FRAME.match(text) else None


def _is_source_line(text: str, frame_above: str) -> bool:
    """Whether this is the `file:line` that `-F +srcline` prints below a frame."""
    if text.startswith("\t") or not _SOURCE_LINE.fullmatch(text[-1000:]):
        return False
    # A symbol may end in `:line` too. Where frames have their tab, a line without one is no frame.
    return frame_above.startswith("\t") or not _PLAIN_FRAME.match(text)


def _continues_symbol(text: str, frame_above: str) -> bool:
    """Whether a newline in a symbol has put the rest of a frame on this line."""
    unfinished = frame_above.startswith((" ", "\t")) and not frame_above.endswith(")")
    return unfinished and text.endswith(")") and text[0] != " "


def _header(text: str) -> re.Match[str] | None:
    if text.startswith("#"):  # a comment, unless a process is so named
        found = _TIMED.match(text)
        return found if found and len(found["comm"]) <= COMM_LENGTH and found["event"] else None
    if found := _TIMED.match(text):
        return found
    # With no time to go by, only a whole header or a one-line sample is not prose.
    found = _UNTIMED.match(text)
    if found and (_place(found["rest"]) or (found["tid"] and not found["rest"].strip())):
        return found
    return _BARE.fullmatch(text)


def _sample(header: re.Match[str], comm: str, chain: list[_Place]) -> PerfSample:
    if not chain and (only := _place(header["rest"])):
        chain = [only]
    return PerfSample(
        header["event"] or "",
        int(header["period"]) if header["period"] else None,
        (Frame(comm or UNKNOWN, "", "process"), *[place.frame for place in reversed(chain)]),
        chain[0].offset if chain else None,
        next((place.offset for place in chain if place.frame.kind == "user"), None),
    )


@lru_cache(maxsize=1 << 16)
def _place(text: str) -> _Place | None:
    """Read `address symbol+offset (file)`, of which only the address must be there."""
    found = _FRAME.fullmatch(text)
    if not found:
        return None
    address = int(found[1], 16)
    symbol, path = _split_module((found[2] or "").strip(" "))
    module = path.removesuffix(" (deleted)").rpartition("/")[2]
    in_kernel = address >= _KERNEL_SPACE and module != "[vsyscall]"
    if module.startswith(("[kernel.", "[guest.kernel", "vmlinux")):
        module, in_kernel = KERNEL, True
    elif module in (UNKNOWN, "inlined"):
        module = ""
    elif _JIT_FILE.fullmatch(module):
        module = JIT
    elif in_kernel or ".ko" in module[-7:]:
        module, in_kernel = module.partition(".ko")[0].strip("[]"), True

    if suffix := _OFFSET.search(symbol[-18:]):
        symbol, offset = symbol[: -len(suffix[0])], int(suffix[1], 16)
    else:  # the place within a page gives away nothing of the kernel's layout
        offset = address & (0xFFF if in_kernel else (1 << 63) - 1)
    if symbol in ("", UNKNOWN):
        symbol = f"[{module.strip('[]')}]" if module else UNKNOWN
    return _Place(Frame(symbol, module, "kernel" if in_kernel else "user"), offset)


def _split_module(text: str) -> tuple[str, str]:
    """Both C++ symbols and paths may hold brackets, but only a path starts with `/` or `[`."""
    if not text.endswith(")"):
        return text, ""
    if starts := list(_MODULE_START.finditer(text)):
        return text[: starts[-1].start()], text[starts[-1].end() : -1]
    symbol, bracket, module = text[:-1].rpartition(" (")
    return (symbol, module) if bracket else (text, "")
