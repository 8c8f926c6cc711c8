"""What an explanation of a slowdown is made of."""

from dataclasses import dataclass, field
from typing import Literal

from kerntax.explain.functions.results import FunctionPart
from kerntax.statistics.deltas import Delta
from kerntax.statistics.intervals import Interval

Basis = Literal["measured", "calibrated", "estimated", "residual"]

MAX_SHARE_MARGIN = 0.15
"""Shares are given only while the remainder's is known to within this much either way."""

COMBINATION = "combination"
"""Names the price that several mitigations have together beyond the sum of their own."""


@dataclass(frozen=True)
class MitigationPrice:
    """The whole change in CPU time per run that a mitigation makes. A saving is negative.

    `mitigations` that cannot be told apart share one, and `mitigation` joins them with `+`. Those
    in neither `turned_on` nor `turned_off` changed their form. `negligible` ones differed too, but
    ran too seldom to matter. It was measured between `from_mode` and `to_mode`. `cpu_pct` is of the
    baseline's CPU time. `direct_ns` is as in `CpuChange`, and `indirect_ns` is all the rest.
    """

    mitigation: str
    mitigations: tuple[str, ...]
    turned_on: tuple[str, ...]
    turned_off: tuple[str, ...]
    negligible: tuple[str, ...]
    from_mode: str
    to_mode: str
    delta_ns: float
    delta_ns_ci: Interval | None
    cpu_pct: float | None
    direct_ns: float | None
    direct_ns_ci: Interval | None
    indirect_ns: float | None
    clear: bool


@dataclass(frozen=True)
class ClassChange:
    """The sum of the causes of one `StateClass`. `share` and `clear` are as in `Cause`."""

    name: str
    baseline_ns: float
    delta_ns: float
    delta_ns_ci: Interval | None
    share: float | None = None
    clear: bool = False


@dataclass(frozen=True, eq=False)
class CpuChange:
    """The extra CPU time of a run that does `amount` ticks or operations, with its noise.

    `direct` is what events became costlier in the states where the differing mitigations' own code
    runs. The `negligible` among those mitigations ran too seldom to have a part in the `whole`.
    """

    whole: Delta
    amount: float
    direct: Delta | None = None
    negligible: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cause:
    """One state's difference between two modes, per run.

    `mitigations` are those that differ and act on this state; they are named only if its events
    surely changed in cost. `each_ns` is that change for one event. `likely` are reasons that fit
    but were not measured. `share` is of the extra CPU time. It is `clear` if it stands out of the
    noise of its whole table. `functions` are those that lead it.
    """

    kind: str
    name: str
    mitigations: tuple[str, ...]
    basis: Basis
    baseline_count: float | None
    count: float | None
    delta_ns: float
    delta_ns_ci: Interval | None
    more_events_ns: float | None
    costlier_events_ns: float | None
    each_ns: float | None = None
    share: float | None = None
    server_delta_ns: float | None = None
    likely: tuple[str, ...] = ()
    clear: bool = False
    functions: tuple[FunctionPart, ...] = ()


@dataclass(frozen=True)
class GroupChange:
    """The change in the CPU time of one process, cgroup or CPU, per run."""

    by: str
    name: str
    baseline_ns: float
    delta_ns: float
    delta_ns_ci: Interval | None
    leading_kind: str


@dataclass(frozen=True)
class OutsideTicks:
    """The change in the time that a run spends outside the ticks that count, as in its set-up.

    `leading_kind` and `leading_name` are of the state that changed most there, if that is known.
    """

    baseline_ns: float
    delta_ns: float
    delta_ns_ci: Interval | None
    leading_kind: str | None = None
    leading_name: str | None = None


@dataclass(frozen=True)
class Attribution:
    """The extra CPU time of a run and its causes, largest first. They are never scaled to fit.

    `waits` overlap each other and the CPU time. Without shares, `runs_needed` is about how many
    rounds in all would give them, or None if no practical number would. The figures are for the
    `stretch` of a run that its ticks cover, where it has ticks and the ledger can place them.
    """

    cpu_delta_ns: float | None = None
    cpu_delta_ns_ci: Interval | None = None
    baseline_cpu_ns: float | None = None
    server_cpu_delta_ns: float | None = None
    by_class: tuple[ClassChange, ...] = ()
    causes: tuple[Cause, ...] = ()
    waits: tuple[Cause, ...] = ()
    unexplained_ns: float | None = None
    unexplained_ns_ci: Interval | None = None
    unexplained_share: float | None = None
    runs_needed: int | None = None
    groups: tuple[GroupChange, ...] = ()
    stretch: Literal["run", "ticks"] = "run"
    outside_ticks: OutsideTicks | None = None
    cpu: CpuChange | None = field(default=None, compare=False, repr=False)
