"""The JSON of `report`."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.functions.busiest import busiest_functions
from kerntax.explain.functions.results import FunctionTime
from kerntax.explain.ledger.breakdown import Breakdown
from kerntax.explain.meters import MeterMeans
from kerntax.explain.missing_names import naming_notices
from kerntax.model.notices import Notice
from kerntax.reports.json.bill import BillJson, bill_json
from kerntax.reports.json.shapes import fields_of, filled, records, rows_of
from kerntax.stacks.shares import ThunkShare

_INTERNAL = ("mode", "states", "by_role", "groups", "attached", "unseen_flushes", "sees_flushes")


class StateRow(Struct):
    kind: str
    name: str
    count: float
    time_ns: float | None
    corrected_ns: float | None
    pages: float
    full_flushes: float
    share: float | None


class WaitRow(Struct):
    kind: str
    name: str
    other: str
    count: float
    time_ns: float


class TaskRow(Struct):
    pid: int
    tid: int
    name: str
    process: str
    cgroup: str
    ssbd: bool
    ibpb: bool


class Caller(Struct):
    name: str
    time_ns: float
    share: float


class Thunk(fields_of(ThunkShare, without=["weight"])):
    time_ns: float
    callers: list[Caller]


class ModeJson(fields_of(Breakdown, MeterMeans, without=_INTERNAL)):
    ledger: list[StateRow]
    roles: dict[str, list[StateRow]]
    waits: list[WaitRow]
    by: dict[str, list[dict[str, str | float | None]]]  # the kinds of state name the columns
    tasks: list[TaskRow] | None
    thunks: list[Thunk] | None
    functions: tuple[FunctionTime, ...]
    bill: BillJson | None


class ReportJson(Struct):
    modes: dict[str, ModeJson]
    warnings: tuple[Notice, ...]


def report_json(
    study: ComparedStudy,
    breakdowns: Sequence[Breakdown],
    thunks: Mapping[str, Sequence[ThunkShare]],
) -> ReportJson:
    several = len({one.workload for one in breakdowns}) > 1
    modes = {}
    for one, means, mode in zip(breakdowns, study.meters, study.study.recorded, strict=True):
        bill = study.bill(mode)
        name = f"{one.workload} ({one.mode})" if several else one.mode
        modes[name] = filled(
            ModeJson,
            one,
            means,
            ledger=rows_of(StateRow, one.states),
            roles={role: rows_of(StateRow, rows) for role, rows in one.by_role.groupby("role")},
            waits=rows_of(WaitRow, one.waits),
            by={by: records(rows) for by, rows in one.groups.items()},
            tasks=None if one.tasks is None else rows_of(TaskRow, one.tasks),
            thunks=[_thunk(thunk) for thunk in thunks[name]] if name in thunks else None,
            functions=busiest_functions(mode),
            bill=bill_json(bill) if bill else None,
        )
    return ReportJson(modes, (*study.notices, *naming_notices(study.study.recorded)))


def _thunk(thunk: ThunkShare) -> Thunk:
    callers = [Caller(one.name, one.weight, one.share) for one in thunk.callers]
    return filled(Thunk, thunk, time_ns=thunk.weight, callers=callers)
