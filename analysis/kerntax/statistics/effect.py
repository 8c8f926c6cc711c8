"""How much slower one mode is than the baseline, on one workload."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from kerntax.model.notices import Notice
from kerntax.model.series import Series
from kerntax.statistics.best_case import best_case_change, best_case_margin
from kerntax.statistics.intervals import Interval, Margin, change_pct, ratio_margin
from kerntax.statistics.matching import Match, Unit, match
from kerntax.statistics.run_counts import impossible_counts
from kerntax.statistics.summary import percentiles, require_ticks
from kerntax.statistics.verdicts import Verdict, among_many, verdict


@dataclass(frozen=True, kw_only=True)
class Effect:
    """A mode against the baseline. Positive means slower; what cannot be known is None.

    `baseline_mean_ns` and `mean_ns` are the time per `unit`, and `mean_pct` compares them.
    `delta_ns` is per run: for the units `tick` and `op`, the extra time for as many of them as a
    baseline run does. The percentile changes are of single ticks, and have no interval.
    `p_value` is how often so large a change would be seen with no real one.
    """

    workload: str
    mode: str
    baseline: str
    verdict: Verdict = "inconclusive"
    mean_pct: float | None = None
    mean_pct_ci: Interval | None = None
    min_pct: float | None = None
    min_pct_ci: Interval | None = None
    delta_ns: float | None = None
    delta_ns_ci: Interval | None = None
    median_pct: float | None = None
    p99_pct: float | None = None
    p999_pct: float | None = None
    unit: Unit
    baseline_mean_ns: float
    mean_ns: float
    baseline_runs: int
    runs: int
    independent: Literal["run", "boot"]
    paired: bool = False
    notices: tuple[Notice, ...]
    p_value: float | None = None
    margin: Margin | None = None
    min_margin: Margin | None = None
    amount: float = 1.0  # how many of `unit` a baseline run does

    @property
    def changed(self) -> bool:
        """Whether the mode is known to be slower or faster."""
        return self.verdict in ("slower", "faster")

    def within(self, margin: Margin | None) -> "Effect":
        """With the intervals and the verdict that follow from `margin`."""
        if margin is None:
            return self
        ratio = self.mean_ns / self.baseline_mean_ns
        low, high = interval = margin.change_pct(ratio)
        per_pct = self.baseline_mean_ns * self.amount / 100
        return replace(
            self,
            verdict=verdict(interval),
            mean_pct_ci=interval,
            delta_ns_ci=(low * per_pct, high * per_pct),
            paired=margin.paired,
            p_value=margin.p_value(ratio),
            margin=margin,
        )

    def withheld(self, reason: Notice) -> "Effect":
        """With no change given, because the two sides' times cannot be compared."""
        unknown: dict[str, Any] = {one.name: None for one in fields(self) if one.default is None}
        return replace(self, verdict="inconclusive", notices=(reason,), **unknown)


def measure_effect(baseline: Series, other: Series) -> Effect:
    """Compare two series. Their own notices are not repeated in the result."""
    require_ticks(baseline)
    require_ticks(other)
    both = match(baseline, other)
    before, after = (side.values(both.unit, both.by_boot) for side in both.sides)
    before_ns, after_ns = float(before.mean()), float(after.mean())
    obstacle = _obstacle(both, before_ns)

    amount = float(both.baseline.amounts(both.unit).mean())
    margin = None if obstacle else ratio_margin(before, after)
    if margin and not both.by_boot and any(side.stopped_when_sure for side in both.sides):
        margin = margin.after_stopping(min(len(before), len(after)))
    if margin and (rounding := baseline.rounding + other.rounding):
        margin = replace(margin, below=rounding, above=rounding)
    median = p99 = p999 = None
    if _ticks_are_comparable(both):
        median, p99, p999 = map(change_pct, *(percentiles(side.series) for side in both.sides))
    min_pct, min_margin = best_case_change(both), best_case_margin(both)
    min_ci = (
        min_margin.change_pct(1 + min_pct / 100) if min_margin and min_pct is not None else None
    )
    effect = Effect(
        workload=other.workload,
        mode=other.mode,
        baseline=baseline.mode,
        mean_pct=change_pct(before_ns, after_ns),
        min_pct=min_pct,
        min_pct_ci=min_ci,
        min_margin=min_margin,
        delta_ns=(after_ns - before_ns) * amount,
        median_pct=median,
        p99_pct=p99,
        p999_pct=p999,
        unit=both.unit,
        baseline_mean_ns=before_ns,
        mean_ns=after_ns,
        baseline_runs=both.baseline.runs,
        runs=both.other.runs,
        independent="boot" if both.by_boot else "run",
        notices=(*both.notices, *_cautions(both, margin)),
        amount=amount,
    )
    return effect.withheld(obstacle) if obstacle else effect.within(margin)


def judged_together(effects: Sequence[Effect]) -> list[Effect]:
    """The rows of one table, without the verdicts that chance could give to one of so many."""
    verdicts = among_many([(effect.verdict, effect.p_value) for effect in effects])
    return [replace(effect, verdict=word) for effect, word in zip(effects, verdicts, strict=True)]


def _obstacle(both: Match, baseline_ns: float) -> Notice | None:
    """Why the two sides cannot be compared at all."""
    if baseline_ns <= 0:
        return Notice(
            "zero-time",
            f"Every time in {both.baseline.series.name} is zero, so no change can be given as a "
            "percentage. Time more work, or use a finer clock.",
        )
    for side in both.sides:
        if both.unit == "tick" and side.fixed_duration and (side.amounts("tick") == 1).all():
            uncounted = next(one for one in (side, *both.sides) if not one.counts_ops)
            whose = "they" if uncounted is side else f"those of {side.series.name}"
            return Notice(
                "fixed-duration",
                f"The runs of {uncounted.series.name} did an unknown amount of work, and {whose} "
                "lasted a fixed time, which says nothing about speed. Unless they failed, record "
                "with --tick, --ops or --ops-pattern.",
            )
    first, second = (side.series for side in both.sides)
    # Operations that the user counted may be a tool's, unless a whole run is one of them.
    counted = both.unit == "op" and any(
        not side.series.measure and (side.amounts("op") != 1).any() for side in both.sides
    )
    if first.measure != second.measure and not counted:
        return Notice(
            "measure-differs",
            f"A time is that of {first.measure or 'a run or tick'!r} in {first.name}, and of "
            f"{second.measure or 'a run or tick'!r} in {second.name}. Measure both in one way, "
            "as --ops 1 does when recording.",
        )
    return None


def _ticks_are_comparable(both: Match) -> bool:
    """False where a tick holds more operations on one side, as a whole run can."""
    if both.unit != "op":
        return True
    first, second = (side.amounts("op").sum() / side.amounts("tick").sum() for side in both.sides)
    return bool(abs(second / first - 1) < 1e-3)


def _cautions(both: Match, margin: Margin | None) -> Iterator[Notice]:
    sides = baseline, other = both.sides
    fewest = min(baseline.runs, other.runs)
    for side in sides:
        yield from (count.notice(side.series.name) for count in impossible_counts([side.series]))
    if baseline.runs != other.runs:
        best = (
            "A minimum falls as runs are added, so summarised minima cannot be compared."
            if any(s.table is None and s.runs > fewest for s in sides)
            else f"The best case uses {fewest:,} of each."
        )
        yield Notice(
            "unequal-runs",
            f"The number of runs is {baseline.runs:,} in {baseline.series.name} and "
            f"{other.runs:,} in {other.series.name}. Means are per {both.unit}, so that does not "
            f"bias them.{f' {best}' if both.aligned else ''}",
        )
    if any(side.table is None for side in sides):
        yield Notice(
            "summarised",
            "A summarised table does not show how runs vary, so there is no interval and no "
            "verdict. Give each run's times to get them.",
        )
    elif fewest == 1:
        yield Notice(
            "single-run",
            "One run cannot show how runs vary, so there is no interval and no verdict. Repeat "
            "the run. Files pool if they share a label (a=1.csv a=2.csv), and a table may have a "
            "run column.",
        )
    if margin and margin.drifting:
        yield Notice(
            "drift",
            f"Neighbouring runs of {baseline.series.name} or {other.series.name} are alike, as "
            "in slow spells, so the interval was widened and may still be too narrow. Alternate "
            "the modes from run to run, as `kerntax run` does.",
        )
