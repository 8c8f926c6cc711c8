"""The stacks of the rows in a workload's tables of functions."""

from collections.abc import Iterator, Sequence

from kerntax.explain.functions.catalogue import Function
from kerntax.explain.functions.results import PYTHON, FunctionChange, FunctionTime
from kerntax.explain.functions.stacks import function_stacks
from kerntax.explain.pair import Comparison
from kerntax.explain.profiles import with_parts
from kerntax.recording import RecordedMode
from kerntax.reports import links
from kerntax.reports.figures import Selection
from kerntax.reports.report import Workload
from kerntax.reports.selections.sums import beside, change_of, other_stretch, sentences
from kerntax.stacks.profile import Part, Profile

_OWN, _TOTAL = "own", "total"
_ESTIMATE = "The table estimates the change from its rounds, and this is the samples' plain sum."


def with_functions(
    workload: Workload, modes: Sequence[RecordedMode], profiles: Sequence[Profile]
) -> list[Profile]:
    """With a part for each function of any of the tables, so that a search outlasts the mode."""
    changed = [one for comparison in workload.comparisons for one in comparison.functions]
    own = {function for one in changed for function in _merged(one)}
    if len(modes) == 1:
        own |= {_function(one) for listed in workload.busiest.values() for one in listed}
    totals = {_function(one) for comparison in workload.comparisons for one in comparison.callers}
    return [
        with_parts(profile, {(_TOTAL if total else _OWN, *f): s for (f, total), s in found.items()})
        for profile, found in zip(profiles, function_stacks(modes, own, totals), strict=True)
    ]


def function_selections(profiles: Sequence[Profile]) -> Iterator[Selection]:
    for part in dict.fromkeys(part for profile in profiles for part in profile.parts):
        if part[0] in (_OWN, _TOTAL):
            extent, name, binary, space = part
            title = links.function_name(name, binary, total=extent == _TOTAL)
            yield Selection(title, (part,), _meaning(extent, name, space))


def busy_selections(workload: Workload, mode: str) -> Iterator[Selection]:
    """The table's figures are these very sums."""
    for one in workload.busiest.get(mode, ()):
        target = links.busy_stacks(workload.name, mode, one)
        note = _meaning(_OWN, one.name, one.space)
        yield Selection(target.name, ((_OWN, *_function(one)),), note, target)


def change_selections(comparison: Comparison, profiles: Sequence[Profile]) -> Iterator[Selection]:
    search = comparison.function_search
    stretch = other_stretch(comparison, search.stretch) if search else ""
    own = ((_OWN, one, one.delta_ns, one.delta_ns_ci) for one in comparison.functions)
    totals = ((_TOTAL, f, f.total_delta_ns or 0, f.total_delta_ns_ci) for f in comparison.callers)
    for extent, one, delta_ns, interval in [*own, *totals]:
        functions = _merged(one) if extent == _OWN else [_function(one)]
        parts: tuple[Part, ...] = tuple((extent, *function) for function in functions)
        note = sentences(
            _meaning(extent, one.name, one.space),
            "Callees that one side has inlined into it are selected too." * (len(parts) > 1),
            beside("The table has", delta_ns, interval, change_of(profiles, parts), signed=True),
            _ESTIMATE,
            stretch,
        )
        target = links.function_stacks(comparison, one, total=extent == _TOTAL)
        yield Selection(target.name, parts, note, target)


def _meaning(extent: str, name: str, space: str) -> str:
    if extent == _TOTAL:
        return "These stacks hold the function."
    if name.startswith(PYTHON):
        return "In these stacks it is the innermost Python function."
    return "These stacks end in the function" + (
        ", or in a syscall or fault that it makes." if space == "user" else "."
    )


def _function(one: FunctionChange | FunctionTime) -> Function:
    return Function(one.name, one.binary, one.space)


def _merged(one: FunctionChange) -> list[Function]:
    """A compiler inlines only within one file."""
    return [Function(name, one.binary, one.space) for name in (one.name, *one.inlined)]
