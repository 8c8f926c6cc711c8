"""What lies beside the workload's CPU time: kworkers, locks and the kernel's counters."""

from collections.abc import Iterator, Sequence

from kerntax.explain.ledger.breakdown import Breakdown
from kerntax.explain.pair import Comparison
from kerntax.explain.system.results import OWN_SOURCES, KworkerTime, LockWait, SystemChange, Unit
from kerntax.model.units import count, duration, plus_minus
from kerntax.reports.blocks import Block, Column, Heading, Note, Paragraph, Table
from kerntax.reports.wording import folded_unless

_TOTALS_SHOWN = 5
_COUNTERS_SHOWN = 6
_NOTABLE_SHARE = 0.01  # of the CPU time
_MARGIN = Column("+/-", faint=True)


def beside_ledger_blocks(one: Breakdown) -> Iterator[Block]:
    """One mode's kworkers and locks. Each is folded unless it took notable time."""
    notable_ns = _NOTABLE_SHARE * (one.cpu_ns or one.traced_cpu_ns or 0)
    if one.kworkers:
        time_ns = sum(row.time_ns for row in one.kworkers)
        line = f"Kworkers: {duration(time_ns)} on work that it queued, besides its own CPU time"
        blocks = [Paragraph(line), _totals("in kworkers", one.kworkers)]
        yield from folded_unless(time_ns >= notable_ns, "Kworkers", blocks)
    if one.locks:
        time_ns = sum(row.time_ns for row in one.locks)
        table = _totals("waiting for locks", one.locks)
        yield from folded_unless(time_ns >= notable_ns, "Locks", [table])


def _totals(title: str, rows: Sequence[KworkerTime | LockWait]) -> Table:
    kinds = Column("type", is_text=True, faint=True, spare=True)
    table = Table([title, "time", "count", "each", kinds], most_unfolded=20)
    for row in rows:
        each = duration(row.time_ns / row.count) if row.count else ""
        types = [kind for kind in getattr(row, "types", ()) if not row.name.startswith(kind)]
        table.add(row.name, duration(row.time_ns), count(row.count), each, ", ".join(types))
    shown = sum(row.time_ns >= _NOTABLE_SHARE * rows[0].time_ns for row in rows[:_TOTALS_SHOWN])
    rest = rows[shown:]
    table.fold(shown, duration(sum(r.time_ns for r in rest)), count(sum(r.count for r in rest)))
    return table


def system_blocks(comparison: Comparison) -> Iterator[Block]:
    """The kworkers' time if it is notable, and whatever moved beyond its noise."""
    kworkers, cpu_ns = comparison.kworkers, comparison.attribution.baseline_cpu_ns or 0
    if kworkers and max(kworkers.baseline, kworkers.value) > _NOTABLE_SHARE * cpu_ns:
        margin = f" +/- {plus_minus(kworkers.delta_ci)}" if kworkers.delta_ci else ""
        yield Paragraph(
            f"Extra time in kworkers per run: {duration(kworkers.delta, signed=True)}{margin}, on "
            f"{duration(kworkers.baseline)}. It is for work that the workload queued, and is not "
            "part of its CPU time."
        )
    if not comparison.system:
        return
    yield Heading("What else changed, per run", level=3)
    own = [one for one in comparison.system if one.source in OWN_SOURCES]
    if own:
        yield _changes("kworkers and locks", own, _TOTALS_SHOWN)
    if counters := [one for one in comparison.system if one not in own]:
        yield _changes("the machine's counters", counters, _COUNTERS_SHOWN)
        yield Note("These count other tasks too. They show what changed, not what it cost.")


def _changes(title: str, changes: Sequence[SystemChange], shown: int) -> Table:
    events = Column("count", spare=True)
    table = Table([title, "before", "after", "change", _MARGIN, events], most_unfolded=40)
    for one in changes:
        low, high = one.delta_ci or (0, 0)
        is_own = one.source in OWN_SOURCES
        table.add(
            f"{one.source}: {one.name}" if is_own else one.name,
            _amount(one.baseline, one.unit),
            _amount(one.value, one.unit),
            "+" * (one.delta > 0) + _amount(one.delta, one.unit),
            _amount((high - low) / 2, one.unit),
            f"{count(one.baseline_count)} > {count(one.count)}" if is_own else "",
        )
    table.fold(shown)
    return table


def _amount(amount: float, unit: Unit) -> str:
    if unit == "ns":
        return duration(amount)
    if unit == "kHz":
        return f"{count(amount / 1000)} MHz"
    return count(amount) + " KiB" * (unit == "KiB")
