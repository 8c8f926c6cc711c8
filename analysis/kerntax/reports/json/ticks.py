"""The JSON of `ticks`."""

from collections.abc import Sequence

from msgspec import Struct, field

from kerntax.explain.ticks.ranking import furthest
from kerntax.explain.ticks.results import Gap, LogFit, SlowTick, TickAnalysis
from kerntax.model.notices import Notice
from kerntax.reports.json.shapes import fields_of, filled, rows_of
from kerntax.statistics import Summary


class RateRow(Struct):
    own: bool
    kind: str
    name: str
    per_tick: float
    correlation: float | None
    each_ns: float | None
    slow_per_ms: float | None
    rest_per_ms: float | None
    follows_time: bool


class LedgerRow(Struct):
    own: bool
    kind: str
    name: str
    other: str
    count: float
    time_ns: float
    usual_count: float
    usual_ns: float
    excess_ns: float


class SeriesJson(fields_of(Summary, without=["notices"])):
    rates: list[RateRow]
    gap: Gap | None
    fits: tuple[LogFit, ...]


class TickJson(fields_of(SlowTick)):
    pass_name: str | None = field(name="pass")
    time_ns: int
    ledger: list[LedgerRow]


class TicksJson(Struct):
    series: list[SeriesJson]
    worst: list[TickJson]
    worst_untraced: list[TickJson]
    heavy: list[TickJson]
    worst_runs: list[TickJson]
    warnings: Sequence[Notice]


def ticks_json(found: Sequence[TickAnalysis], notices: Sequence[Notice], worst: int) -> TicksJson:
    """Each list of ticks has at most `worst`, over all the series."""
    series = [filled(SeriesJson, f.summary, f, rates=rows_of(RateRow, f.rates)) for f in found]
    lists = {
        key: [_tick(tick) for tick in furthest((getattr(one, key) for one in found), worst)]
        for key in ("worst", "worst_untraced", "heavy", "worst_runs")
    }
    return TicksJson(series, **lists, warnings=notices)


def _tick(tick: SlowTick) -> TickJson:
    ledger = [] if tick.ledger is None else rows_of(LedgerRow, tick.ledger)
    return filled(TickJson, tick, time_ns=round(tick.time_ns), ledger=ledger)
