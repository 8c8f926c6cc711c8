"""In which functions the time changed, and which ones take most of it."""

from collections.abc import Iterator, Sequence

from kerntax.explain.causes.results import Cause
from kerntax.explain.functions.results import (
    PYTHON,
    FunctionChange,
    FunctionSearch,
    FunctionTime,
    Inlining,
    Space,
    leading_function,
)
from kerntax.explain.functions.sampled import MOST_CUT_SHORT
from kerntax.explain.pair import Comparison
from kerntax.model.units import duration, plus_minus, share
from kerntax.reports.blocks import Bar, Block, Column, Heading, Note, Paragraph, Span, Table, Text
from kerntax.reports.causes import stretch
from kerntax.reports.links import busy_stacks, cause_stacks, function_stacks
from kerntax.reports.wording import state_name

_FUNCTIONS_SHOWN = 8
_CALLERS_SHOWN = 4
_CAUSES_SHOWN = 3
_MOVES_SHOWN = 3
_LEAST_PART = 0.1  # of the change in time, for a function to be named in the answer
_NOTABLE_KERNEL_PART = 0.05
_MARGIN = Column("+/-", faint=True)
_FILE = Column("in", is_text=True, faint=True, spare=True)
_OVERLAP = (
    "A user function's time includes the syscalls and faults that it makes itself, so the part "
    "under 'kernel' is counted in the kernel's functions too."
)


def function_blocks(comparison: Comparison) -> Iterator[Block]:
    """The functions that surely changed, or else how small a change would have shown."""
    if (search := comparison.function_search) is None:
        if comparison.effect.changed and comparison.attribution.causes:
            yield Note(
                "To name the functions, record both sides with sample in --passes.", advice=True
            )
        return
    if search.withheld:
        yield Note(f"No functions are compared: {search.withheld}")
        return
    functions = comparison.functions
    if functions:
        yield Heading(f"Functions whose own time changed, {stretch(search)}", level=3)
        lead = leading_function(functions, functions[0].delta_ns) or functions[0]
        reach_ns = max(abs(one.delta_ns) for one in functions)
        for space in dict.fromkeys((lead.space, *(one.space for one in functions))):
            yield _changes(comparison, space, reach_ns)
        yield from _overlaps(functions, in_kernel=any(map(_kernel_part, functions)))
    else:
        yield Paragraph(f"No function's own time clearly changed. {_reach(search)}")
    if led := [cause for cause in comparison.attribution.causes if cause.functions]:
        yield _by_cause(comparison, led)
    if comparison.callers:
        yield _callers(comparison)
    yield from (Note(_moved(comparison, one)) for one in comparison.inlining[:_MOVES_SHOWN])
    if functions:
        yield Note(" ".join(_limits(search)))


def function_sentence(comparison: Comparison) -> str | None:
    """Names the leading function, if it explains a fair part of a clear change."""
    effect, search = comparison.effect, comparison.function_search
    if not effect.changed or not effect.delta_ns or search is None:
        return None
    one = leading_function(comparison.functions, effect.delta_ns)
    if one is None or one.delta_ns / effect.delta_ns < _LEAST_PART:
        return None
    where = "the kernel" if one.space == "kernel" else one.binary
    place = "" if one.name.startswith("[") or not where else f" in {where}"
    extra = f"{_extra(one.delta_ns)} +/- {plus_minus(one.delta_ns_ci)}"
    return f"The function that changed most is {one.name}{place}: {extra} {stretch(search)}."


def busiest_blocks(
    workload: str, mode: str, functions: Sequence[FunctionTime], reach_ns: float = 0
) -> Iterator[Block]:
    """One mode's functions, by their own time."""
    if not functions:
        return
    spare = Column("kernel", spare=True), Column("total", spare=True), _FILE
    table = Table(["function, as sampled", "own", "share", *spare], reach=reach_ns)
    overlaps = False
    for place, one in enumerate(functions):
        in_kernel = (one.kernel_ns or 0) >= _NOTABLE_KERNEL_PART * one.time_ns
        overlaps |= in_kernel and place < _FUNCTIONS_SHOWN
        times = duration(one.time_ns), share(one.share), duration(one.kernel_ns) * in_kernel
        bar = Bar(one.time_ns, one.space)
        name = Span(one.name, link=busy_stacks(workload, mode, one))
        table.add(name, *times, duration(one.total_ns), one.binary, bar=bar)
    table.fold(_FUNCTIONS_SHOWN)
    yield table
    yield from _overlaps(functions[:_FUNCTIONS_SHOWN], in_kernel=overlaps)


def _overlaps(
    functions: Sequence[FunctionChange | FunctionTime], *, in_kernel: bool
) -> Iterator[Note]:
    if in_kernel:
        yield Note(_OVERLAP)
    if any(one.name.startswith(PYTHON) for one in functions):
        yield Note("A Python function's time is counted in the native functions that it runs too.")


def _name(comparison: Comparison, one: FunctionChange, *, total: bool = False) -> Text:
    name = Span(one.name, link=function_stacks(comparison, one, total=total))
    if one.inlined:
        return name, f" (with {_some(one.inlined, 1)})"
    if one.only_in:
        return name, f" ({'new' if one.only_in == 'mode' else 'gone'})"
    return name


def _extra(time_ns: float | None) -> str:
    return duration(time_ns, signed=True)


def _kernel_part(one: FunctionChange) -> str:
    notable = abs(one.kernel_delta_ns or 0) >= _NOTABLE_KERNEL_PART * abs(one.delta_ns)
    return _extra(one.kernel_delta_ns) * notable


def _changes(comparison: Comparison, space: Space, reach_ns: float) -> Table:
    """A large saving is shown as readily as a large cost."""
    functions = [one for one in comparison.functions if one.space == space]
    shown = sorted(functions, key=lambda one: -abs(one.delta_ns))[:_FUNCTIONS_SHOWN]
    totals = Column("total", spare=True), Column("+/-", faint=True, page_only=True)
    headings = f"{space} function", "before", "extra", _MARGIN, "kernel", *totals, _FILE
    table = Table(headings, style="functions", reach=reach_ns)
    for one in functions:
        table.add(
            _name(comparison, one),
            *(duration(one.baseline_ns), _extra(one.delta_ns), plus_minus(one.delta_ns_ci)),
            _kernel_part(one),
            *(_extra(one.total_delta_ns), plus_minus(one.total_delta_ns_ci)),
            "" if one.binary == "[kernel]" else one.binary,
            bar=Bar(one.delta_ns, space, 0, one.delta_ns_ci),
            folded=one not in shown,
        )
    table.sum_up("", _extra(sum(one.delta_ns for one in functions if one not in shown)))
    return table


def _by_cause(comparison: Comparison, causes: Sequence[Cause]) -> Table:
    table = Table(["cause", Column("led by", is_text=True), "extra", _MARGIN], style="functions")
    largest = sorted(causes, key=lambda cause: -abs(cause.delta_ns))[:_CAUSES_SHOWN]
    for cause in causes:
        for part in cause.functions:
            name = state_name(cause.kind, cause.name) * (part is cause.functions[0])
            extra = _extra(part.delta_ns), plus_minus(part.delta_ns_ci)
            linked = Span(name, link=cause_stacks(comparison, cause))
            function = Span(part.name, link=function_stacks(comparison, part))
            table.add(linked, function, *extra, folded=cause not in largest)
    table.sum_up()
    return table


def _callers(comparison: Comparison) -> Table:
    title = "changed through many callees"
    table = Table([title, "total before", "extra", _MARGIN, _FILE], style="functions")
    for one in comparison.callers:
        extra = _extra(one.total_delta_ns), plus_minus(one.total_delta_ns_ci)
        bar = Bar(one.total_delta_ns or 0, one.space, 0, one.total_delta_ns_ci)
        before = duration(one.baseline_total_ns)
        table.add(_name(comparison, one, total=True), before, *extra, one.binary, bar=bar)
    table.fold(_CALLERS_SHOWN)
    return table


def _some(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _moved(comparison: Comparison, one: Inlining) -> str:
    effect = comparison.effect
    side = effect.baseline if one.inlined_in == "baseline" else effect.mode
    callees, moved = _some(one.callees, 3), duration(one.moved_ns)
    if one.instead:
        return (
            f"In {side}, {one.name} calls {_some(one.instead, 3)} in place of {callees}. They are "
            "all compared as one."
        )
    if one.sure:
        return (
            f"{callees} seems inlined into {one.name} in {side}: {moved} only moved between "
            "them, so they are compared as one."
        )
    return (
        f"{one.name} never calls {callees} in {side}. That {moved} may be inlined there, so "
        "they are compared as one."
    )


def _reach(search: FunctionSearch) -> str:
    if not search.detectable_ns or not search.cpu_ns:
        return ""
    part = search.detectable_ns / search.cpu_ns
    if part >= 1:
        return "The samples are too few or too uneven to show one. Add --runs."
    drift = f", given a drift of {search.drift_pct:.0f}%" if (search.drift_pct or 0) >= 1 else ""
    return (
        f"The samples would show a rise of {duration(search.detectable_ns)} "
        f"({part:.1%} of the CPU time) in any one{drift}."
    )


def _limits(search: FunctionSearch) -> Iterator[str]:
    yield f"That rests on {search.baseline_samples:,} and {search.samples:,} samples."
    if search.drift_pct is not None:
        yield (
            "The sides were recorded apart, so the intervals allow for a drift of "
            f"{search.drift_pct:.0f}%."
        )
    if search.cut_short > MOST_CUT_SHORT:
        yield f"User functions have no totals: {share(search.cut_short)} of stacks are cut short."
