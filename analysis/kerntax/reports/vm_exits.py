"""The table of one mode's VM exits."""

from collections.abc import Sequence

from kerntax.explain.ledger.vm_exits import VmExits
from kerntax.model.units import count, duration
from kerntax.reports.blocks import Column, Table

_SHOWN = 8


def exits_table(exits: Sequence[VmExits]) -> Table:
    """The times are for one exit."""
    handled = Column("handled in", is_text=True)
    table = Table(
        ["VM exits, as traced", handled, "count", "to next entry", "in KVM", "in handler"]
    )
    for one in exits:
        times_ns = one.to_entry_ns, one.kernel_ns, one.handler_ns
        each = (duration(ns / one.count) if ns and one.count else "" for ns in times_ns)
        table.add(one.name, "user space" if one.to_user else "kernel", count(one.count), *each)
    table.fold(_SHOWN)
    return table
