"""What each mitigation that differs costs in all."""

from collections.abc import Iterator, Sequence

from kerntax.explain.causes.results import COMBINATION, MitigationPrice
from kerntax.explain.pair import Comparison
from kerntax.model.units import duration, percent, plus_minus
from kerntax.reports.blocks import Bar, Block, Column, Note, Paragraph, Span, Table
from kerntax.reports.links import price_stacks

_MOST_NAMED = 3


def price_blocks(comparison: Comparison) -> Iterator[Block]:
    """Nothing where no mitigation differs."""
    if reason := comparison.by_mitigation_withheld:
        yield Paragraph(f"No mitigation is given a price: {reason}")
    if lines := comparison.by_mitigation:
        yield _table(comparison)
        yield Note(" ".join(_notes(lines, comparison.effect.baseline)))


def price_name(line: MitigationPrice) -> str:
    """Such as `ibpb and ssbd`, `without pti` or `retpoline instead of ibrs`."""
    if line.mitigation == COMBINATION:
        return "their combination"
    if len(line.mitigations) > _MOST_NAMED:
        how = "without " * (line.turned_off == line.mitigations)
        return f"{how}{len(line.mitigations)} mitigations"
    on, off = _listed(line.turned_on), _listed(line.turned_off)
    changed = [name for name in line.mitigations if name not in line.turned_on + line.turned_off]
    switched = f"{on} instead of {off}" if on and off else f"without {off}" if off else on
    reshaped = f"{_listed(changed)} in another form" if changed else ""
    return "; ".join(filter(None, (switched, reshaped)))


def price_sentence(comparison: Comparison) -> str | None:
    """The largest clear price, for the top of a report."""
    lines = [one for one in comparison.by_mitigation if one.mitigation != COMBINATION]
    line = max(lines, key=lambda one: abs(one.delta_ns), default=None)
    if line is None or not line.clear:
        return None
    name = price_name(line).replace("without", "going without", 1)
    margin = f" +/- {plus_minus(line.delta_ns_ci)}"
    price = f"{duration(line.delta_ns, signed=True)}{margin} of CPU time per run"
    if len(lines) > 1:
        return f"The largest price is that of {name}: {price}."
    return f"The whole price of {name} is {price}."


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _table(comparison: Comparison) -> Table:
    figures = "price", Column("+/-", faint=True), "of CPU", "direct", "indirect"
    table, start_ns = Table(["mitigation", *figures], style="causes", waterfall=True), 0.0
    for line in comparison.by_mitigation:
        parts = (duration(ns, signed=True) for ns in (line.direct_ns, line.indirect_ns))
        table.add(
            Span(price_name(line), link=price_stacks(comparison, line)),
            duration(line.delta_ns, signed=True),
            plus_minus(line.delta_ns_ci),
            percent(line.cpu_pct),
            *(parts if line.mitigation != COMBINATION else ()),
            tone="strong" if line.clear else "faint",
            bar=Bar(line.delta_ns, "total", start_ns, line.delta_ns_ci, line.clear),
        )
        start_ns += line.delta_ns
    return table


def _notes(lines: Sequence[MitigationPrice], baseline: str) -> Iterator[str]:
    parts = [line for line in lines if line.mitigation != COMBINATION]
    if not any(line.clear for line in lines) and all(line.delta_ns_ci for line in lines):
        yield "That is within the noise."
    if any(line.direct_ns is not None for line in parts):
        yield "Direct is the cost in the states where the mitigation itself runs."
        yield "Indirect is all the rest, with what is unexplained."
    else:
        yield "Direct and indirect are told apart only by a timed ledger with a calibration."
    if len(parts) < len(lines):
        yield "The combination is what they cost together beyond the sum of their prices."
    if any(line.from_mode != baseline for line in parts):
        yield "Each price holds with the changes above it already made."
    for line in parts:
        if len(line.mitigations) > 1:
            yield f"No mode here tells {_listed(line.mitigations)} apart, so they share a price."
    if seldom := list(dict.fromkeys(name for line in parts for name in line.negligible)):
        yield f"What ran too seldom to matter is left out: {_listed(seldom)}."
