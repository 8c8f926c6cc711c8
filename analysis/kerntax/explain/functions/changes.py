"""The functions whose time differs between two recorded modes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerntax.explain.functions.callers import changed_callers
from kerntax.explain.functions.catalogue import catalogue_of
from kerntax.explain.functions.columns import Columns, columns_of
from kerntax.explain.functions.inlining import Move, undo_inlining
from kerntax.explain.functions.results import (
    SPACES,
    FunctionChange,
    FunctionSearch,
    Inlining,
    Space,
)
from kerntax.explain.functions.sampled import (
    SampledPass,
    in_ticks,
    sampled_pass,
)
from kerntax.explain.functions.table import FunctionTable, Yardstick
from kerntax.explain.matched_modes import MatchedModes
from kerntax.explain.ticks.placement import windows
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import PROBE_TICKS
from kerntax.statistics import Effect
from kerntax.statistics.intervals import Drift, t_quantile
from kerntax.statistics.sampled_times import TimeChanges, time_changes

_SAMPLES_TO_SHOW_SPEED = 50
_FUNCTIONS_TO_SHOW_SPEED = 5


@dataclass(frozen=True, eq=False)
class FunctionChanges:
    """As in `Comparison`. The `table` behind them can say more."""

    functions: tuple[FunctionChange, ...] = ()
    callers: tuple[FunctionChange, ...] = ()
    inlining: tuple[Inlining, ...] = ()
    search: FunctionSearch | None = None
    table: FunctionTable | None = None


def compare_functions(both: MatchedModes, effect: Effect, speed: Drift | None) -> FunctionChanges:
    """`speed` is by how much the machine's own differed, if it was seen to."""
    passes = [one.with_lost_samples() for one in map(sampled_pass, both.modes) if one]
    if len(passes) < 2:
        return FunctionChanges()
    ticked = _within_ticks(both, passes)
    passes, both = ticked or passes, replace(both, counted_only=bool(ticked))
    search = FunctionSearch(
        baseline_runs=len(passes[0].runs),
        runs=len(passes[1].runs),
        baseline_samples=len(passes[0].samples),
        samples=len(passes[1].samples),
        stretch="ticks" if ticked else "run",
        cut_short=max(one.cut_short("user") for one in passes),
    )
    catalogue = catalogue_of(passes)
    anchored = not ticked and all(map(_has_anchor, both.modes))
    sides: Sequence[Columns] = [
        columns_of(
            one,
            numbers,
            len(catalogue.functions),
            both.scales(mode, "sample"),
            _bare_runs(both, mode) if anchored else None,
        )
        for mode, one, numbers in zip(both.modes, passes, catalogue.numbers, strict=True)
    ]
    first = time_changes(*(side.own() for side in sides), by_boot=both.by_boot)
    if first is None:
        units = "boots" if both.by_boot else "runs"
        reason = f"an interval takes samples from two {units} of each side."
        return FunctionChanges(search=replace(search, withheld=reason))

    yardstick = Yardstick(both.by_boot)
    if not effect.paired and not both.by_boot:
        yardstick = _allowing_for_drift(first, speed)
        first = first.drifting(yardstick.shift, yardstick.shift_error)
        search = replace(search, drift_pct=100 * math.expm1(yardstick.shift))
    sides, moves = undo_inlining(sides, first, _rebuilt(both, effect), yardstick.own)
    table = FunctionTable(catalogue, sides, yardstick, moves)
    rows = [table.row(number, chance) for number, chance in table.listed.items()]
    callers = list(changed_callers(table)) if effect.changed else []
    sign = 1 if effect.verdict == "faster" else -1
    return FunctionChanges(
        functions=tuple(sorted(rows, key=lambda row: sign * row.delta_ns)),
        callers=tuple(sorted(callers, key=lambda row: sign * (row.total_delta_ns or 0))),
        inlining=tuple(_inlining(table, m) for m in sorted(moves, key=lambda m: -abs(m.moved_ns))),
        search=replace(search, cpu_ns=sides[0].cpu_ns, detectable_ns=table.own.detectable()),
        table=table,
    )


def _within_ticks(both: MatchedModes, passes: Sequence[SampledPass]) -> list[SampledPass] | None:
    """None unless every run has ticks with a place on the clock, as those of a log have not."""
    found = []
    for mode, one in zip(both.modes, passes, strict=True):
        if not mode.first.manifest.tick:
            return None
        ticks = windows(mode, "sample")
        if ticks["run"].nunique() < len(one.runs):
            return None
        found.append(replace(one, samples=in_ticks(one.samples, ticks, both.counted(mode))))
    return found


def _has_anchor(mode: RecordedMode) -> bool:
    """Whether its bare runs say how much CPU time the sampled work takes without the sampler."""
    manifest, runs = mode.first.manifest, mode.runs
    timed = (runs.loc[runs["pass"].isin(("bare", "sample")), "cpu_ns"] > 0).all()
    probed = manifest.attached or manifest.tick_type in PROBE_TICKS
    return bool(timed) and not probed and len(mode.runs_of("bare")) > 1


def _bare_runs(both: MatchedModes, mode: RecordedMode) -> pd.DataFrame:
    runs = mode.runs_of("bare")
    return runs.assign(cpu_ns=runs["cpu_ns"] * both.scales(mode, "bare"))


def _allowing_for_drift(changes: TimeChanges, speed: Drift | None) -> Yardstick:
    """Between recordings made apart, what most functions have in common may be the machine's."""
    seen = changes.smaller > _SAMPLES_TO_SHOW_SPEED * changes.noise_per_ns
    ratios = np.log1p(changes.change[seen] / changes.baseline[seen])
    common = abs(float(np.median(ratios))) if len(ratios) >= _FUNCTIONS_TO_SHOW_SPEED else 0.0
    if speed is None:
        return Yardstick(False, common)
    error = speed.log_width / t_quantile(changes.speed_freedom)
    return Yardstick(False, max(common, abs(speed.shift)), error)


def _rebuilt(both: MatchedModes, effect: Effect) -> list[Space]:
    """The spaces in which the two sides may run different builds."""
    before, after = (mode.conditions() for mode in both.modes)
    kernels = {(one.build_id, one.version) for one in (*before.machines, *after.machines)}
    labels = {mode.command_label for mode in both.modes}
    same_program = effect.paired and before.command == after.command and len(labels) == 1
    differs = {"user": not same_program, "kernel": len(kernels) > 1}
    return [space for space in SPACES if differs[space]]


def _inlining(table: FunctionTable, move: Move) -> Inlining:
    functions, inlining = table.catalogue.functions, 0 if move.moved_ns > 0 else 1
    instead, callees = move.by_side[inlining], move.by_side[1 - inlining]
    return Inlining(
        *functions[move.caller],
        callees=tuple(functions[one].name for one in callees),
        instead=tuple(functions[one].name for one in instead),
        inlined_in="mode" if inlining else "baseline",
        moved_ns=abs(move.moved_ns),
        sure=move.sure,
    )
