"""Names that lead to their stacks, and what a flame graph's search calls those."""

from kerntax.explain.bill.results import Bill, Line
from kerntax.explain.causes.results import Cause, MitigationPrice
from kerntax.explain.functions.results import FunctionChange, FunctionPart, FunctionTime
from kerntax.explain.pair import Comparison
from kerntax.reports.blocks import Span, Stacks
from kerntax.reports.wording import cause_name, state_name


def _changed(comparison: Comparison, name: str) -> Stacks:
    return Stacks(comparison.effect.workload, comparison.effect.mode, name, change=True)


def cause_stacks(comparison: Comparison, cause: Cause) -> Stacks:
    return _changed(comparison, state_name(cause.kind, cause.name))


def cause_link(comparison: Comparison, cause: Cause) -> Span:
    return Span(cause_name(cause), link=cause_stacks(comparison, cause))


def class_stacks(comparison: Comparison, name: str) -> Stacks:
    return _changed(comparison, f"class: {name}")


def price_stacks(comparison: Comparison, price: MitigationPrice) -> Stacks:
    return _changed(comparison, f"price: {price.mitigation}")


def function_name(name: str, binary: str, *, total: bool = False) -> str:
    """Two files can each have a function of one name."""
    return f"{'total' if total else 'own'} time: {name}" + f" in {binary}" * bool(binary)


def function_stacks(
    comparison: Comparison, one: FunctionChange | FunctionPart, *, total: bool = False
) -> Stacks:
    return _changed(comparison, function_name(one.name, one.binary, total=total))


def busy_stacks(workload: str, mode: str, one: FunctionTime) -> Stacks:
    return Stacks(workload, mode, function_name(one.name, one.binary))


def line_name(line: Line) -> str:
    return line.mitigation + " (in programs)" * (line.space == "user")


def line_stacks(bill: Bill, line: Line, payer: str = "") -> Stacks:
    """Those of a line of the bill, or of the part of its thunks that one function pays."""
    name = f"bill: {line_name(line)}" + f", paid by {payer}" * bool(payer)
    return Stacks(bill.workload, bill.mode, name)
