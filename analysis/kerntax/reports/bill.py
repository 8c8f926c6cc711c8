"""What `kerntax bill` says."""

from collections.abc import Iterator

from kerntax.explain.bill.results import BOTH_WAYS, Bill, Line, Part
from kerntax.model.units import count, duration, fine_duration
from kerntax.reports.blocks import Bar, Block, Column, Facts, Note, Paragraph, Span, Table
from kerntax.reports.figures import Tile
from kerntax.reports.links import line_name, line_stacks
from kerntax.statistics.intervals import Interval

_FUNCTIONS_SHOWN = 5
_PROCESSES_SHOWN = 8
_LINES_BY_PROCESS = 4
_TILES = 4
_LEAST_SHARE_BY_FUNCTION = 0.002
_BASES = {
    "measured": "timed with and without it",
    "replica": "its instructions, timed in user mode, times an exact count",
    "sampled": "the samples at its thunks, times a factor calibrated on this CPU",
    "published": "others' figures for this generation of CPU, times an exact count",
}


def bill_headline(bill: Bill) -> str:
    """Such as `Mitigations cost redis 12.3% of its CPU time (9.1% to 16.0%)`."""
    if not bill.lines:
        return f"No mitigation acts on {bill.subject}"
    if not _has_total(bill):
        return f"None of the mitigations that act on {bill.subject} could be priced"
    apart = f", not counting {', '.join(dict.fromkeys(bill.unpriced))}" * bool(bill.unpriced)
    cost, ends = _share(bill.total_ns, bill), _range(bill.total_ns_ci, bill)
    return f"Mitigations cost {bill.subject} {cost} of its CPU time ({ends}){apart}"


def bill_support(bill: Bill) -> str:
    unit = "window" if bill.attached else "run"
    cpu = duration(bill.cpu_ns)
    times = f"{duration(bill.total_ns)} of {cpu}" if _has_total(bill) else f"{cpu} of CPU time"
    return f"{times} in each {unit}, in mode {bill.mode}" + ", on an emulated CPU" * bill.emulated


def bill_tiles(bill: Bill) -> list[Tile]:
    """The dearest lines."""
    priced = [line for line in bill.lines if line.cost_ns is not None]
    return [
        Tile(
            line_name(line),
            _share(line.cost_ns, bill),
            f"{_range(line.cost_ns_ci, bill)}, {line.basis}",
        )
        for line in priced[:_TILES]
    ]


def bill_shares(bill: Bill) -> Iterator[tuple[str, str]]:
    """Each line and the total, with its share of the CPU time and its range."""

    def figure(cost_ns: float | None, ends_ns: Interval | None) -> str:
        share = "unpriced" if cost_ns is None else _share(cost_ns, bill)
        return f"{share} ({_range(ends_ns, bill)})" if ends_ns else share

    if _has_total(bill):
        yield "all that is priced", figure(bill.total_ns, bill.total_ns_ci)
    yield from ((line_name(line), figure(line.cost_ns, line.cost_ns_ci)) for line in bill.lines)


def line_blocks(bill: Bill) -> Iterator[Block]:
    """The lines and their total, and the functions that pay for thunks."""
    if bill.lines:
        yield _lines(bill)
        yield from map(Note, _remarks(bill))
        yield from _functions(bill)


def bill_blocks(bill: Bill, *, advice: bool = True) -> Iterator[Block]:
    """Those, and then the processes that pay, how to turn each line off, and what to do next."""
    if bill.lines:
        yield from line_blocks(bill)
        yield from _processes(bill)
        yield _ways_off(bill)
        used = {part.basis for line in bill.lines for part in line.parts}
        yield Facts([(basis, text) for basis, text in _BASES.items() if basis in used])
    yield from map(Paragraph, _advice(bill) if advice else ())


def _has_total(bill: Bill) -> bool:
    return len(bill.unpriced) < len(bill.lines)


def _share(cost_ns: float | None, bill: Bill) -> str:
    if cost_ns is None:
        return "-"
    percent = 100 * cost_ns / bill.cpu_ns
    return f"{percent:z.{2 if abs(percent) < 0.995 else 1}f}%"


def _range(ends_ns: Interval | None, bill: Bill) -> str:
    return " to ".join(_share(end, bill) for end in ends_ns) if ends_ns else "-"


def _figures(one: Line | Part, bill: Bill) -> list[str]:
    each = "-" if one.each_ns is None else fine_duration(one.each_ns)
    shares = _share(one.cost_ns, bill), _range(one.cost_ns_ci, bill)
    return [count(one.count), each, duration(one.cost_ns), *shares, one.basis]


def _lines(bill: Bill) -> Table:
    figures = Column("events", spare=True), Column("each", spare=True), "cost", "of CPU", "range"
    table = Table(["mitigation", *figures, Column("basis", is_text=True)], style="bill")
    for line in bill.lines:
        bar = None if line.cost_ns is None else Bar(line.cost_ns, "slower", 0, line.cost_ns_ci)
        name = Span(line_name(line), link=line_stacks(bill, line))
        table.add(name, *_figures(line, bill), bar=bar)
        for part in line.parts if len(line.parts) > 1 else ():
            table.add(f"  {part.name}", *_figures(part, bill), tone="faint")
    if not _has_total(bill):
        return table
    shares = _share(bill.total_ns, bill), _range(bill.total_ns_ci, bill)
    table.add(
        "total priced" if bill.unpriced else "total",
        "",
        "",
        duration(bill.total_ns),
        *shares,
        tone="strong",
    )
    return table


def _remarks(bill: Bill) -> Iterator[str]:
    by_note: dict[str, list[str]] = {}
    for line in bill.lines:
        by_note.setdefault(line.note, []).append(line_name(line))
    yield from (f"{', '.join(names)}: {note}." for note, names in by_note.items() if note)
    if bill.entry_ns and bill.entry_ns > 0.01 * bill.cpu_ns:
        share = bill.entry_mitigations_ns / bill.entry_ns
        parts = [part for line in bill.lines for part in line.parts]
        # A whole run does not tell how much of a mitigation's cost is in the entry itself.
        known = share > 0 and not any(
            p.name == BOTH_WAYS and "syscalls" in p.occasions for p in parts
        )
        which = "Apart from thunks, the" if any(p.name == "thunks" for p in parts) else "The"
        yield (
            f"Entering and leaving the kernel takes {_share(bill.entry_ns, bill)} of the CPU time."
            + f" {which} priced mitigations are {share:.0%} of that." * known
        )
    if bill.virtual and not bill.emulated:
        yield "This is a virtual machine. What its host's mitigations cost is not on the bill."


def _processes(bill: Bill) -> Iterator[Table]:
    if len(bill.processes) < 2 or not _has_total(bill):
        return
    lines = [line for line in bill.lines[:_LINES_BY_PROCESS] if line.cost_ns is not None]
    of_lines = (Column(line_name(line), spare=True) for line in lines)
    table = Table(["process", "CPU time", "cost", "of its CPU", *of_lines])
    ranked = sorted(bill.processes, key=lambda one: -one.total_ns)
    for one in ranked:
        costs = map(duration, one.costs_ns[: len(lines)])
        share = f"{one.total_ns / one.cpu_ns:z.1%}"
        table.add(one.name, duration(one.cpu_ns), duration(one.total_ns), share, *costs)
    rest = ranked[_PROCESSES_SHOWN:]
    sums = sum(one.cpu_ns for one in rest), sum(one.total_ns for one in rest)
    table.fold(_PROCESSES_SHOWN, *map(duration, sums))
    yield table


def _functions(bill: Bill) -> Iterator[Table]:
    for line in bill.lines:
        whole_ns = sum(one.cost_ns for one in line.functions)
        if whole_ns < _LEAST_SHARE_BY_FUNCTION * bill.cpu_ns:
            continue
        table = Table([f"{line_name(line)}, by function", "cost", "of CPU"])
        for one in line.functions:
            name = Span(one.name, link=line_stacks(bill, line, one.name))
            table.add(name, duration(one.cost_ns), _share(one.cost_ns, bill))
        rest_ns = sum(one.cost_ns for one in line.functions[_FUNCTIONS_SHOWN:])
        table.fold(_FUNCTIONS_SHOWN, duration(rest_ns), _share(rest_ns, bill))
        yield table


def _ways_off(bill: Bill) -> Table:
    table = Table(["to turn off", Column("use", is_text=True), Column("also drops", is_text=True)])
    for line in bill.lines:
        way = Span(line.turn_off, "code") if line.turn_off else "nothing can"
        table.add(line_name(line), way, ", ".join(line.drops))
    return table


def _advice(bill: Bill) -> Iterator[str]:
    if bill.available:
        options = " or ".join(f"--mode {mode}" for mode in bill.available)
        how = "start it with" if bill.attached else "add"
        yield (
            f"The workload did not ask for {' or '.join(bill.available)}, which a task can turn on "
            f"for itself. To price that, {how} {options}."
        )
    if boot := bill.next_boot:
        yield (
            f"One boot with {boot.arguments} would narrow this most, by measuring "
            f"{boot.mitigation}. Bill the workload with -o in both boots, and then bill the two "
            "folders together."
            + " That boot's calibration is kept for this machine's later bills."
            * boot.kept
        )
