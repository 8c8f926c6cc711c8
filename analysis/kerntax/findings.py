"""Compare the modes of a study: how much slower each is, what differed, and why."""

from collections.abc import Iterator
from dataclasses import dataclass

from kerntax.accounting.attribution import attribute
from kerntax.accounting.causes import Attribution
from kerntax.accounting.totals import totals_of
from kerntax.guards import Difference, check_sides
from kerntax.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.statistics import Effect, Index, compare_series
from kerntax.study import Study


@dataclass(frozen=True)
class Finding:
    """One workload in one mode against its baseline. Timing files have no `difference`."""

    effect: Effect
    difference: Difference | None
    attribution: Attribution
    notices: tuple[Notice, ...]


@dataclass(frozen=True, eq=False)
class Findings:
    """`comparisons` are ranked worst first, and empty for a study of one mode.

    `notices` has every warning once.
    """

    study: Study
    baseline: str
    comparisons: tuple[Finding, ...]
    index: tuple[Index, ...]
    notices: tuple[Notice, ...]


def compare_modes(study: Study, baseline: str | None = None) -> Findings:
    """Compare every mode with `baseline`, or with the first."""
    comparison = compare_series(study.series, baseline)
    found = tuple(explain(study, effect) for effect in comparison.effects)
    notices = (*(n for one in found for n in one.notices), *study.notices(), *comparison.notices)
    return Findings(study, comparison.baseline, found, comparison.index, (*dict.fromkeys(notices),))


def describe(study: Study) -> Findings:
    """The study as it is, with nothing compared."""
    return Findings(study, study.mode_names[0], (), (), study.notices())


def describe_or_compare(study: Study) -> Findings:
    """Like `compare_modes`, but a single mode is no error."""
    return compare_modes(study) if len(study.mode_names) > 1 else describe(study)


def explain(study: Study, effect: Effect) -> Finding:
    """Add to an effect whatever the recordings behind it show."""
    baseline, other = (study.find(effect.workload, name) for name in (effect.baseline, effect.mode))
    if baseline is None or other is None:
        return Finding(effect, None, Attribution(), ())
    difference, notices = check_sides(baseline.side(), other.side())
    attribution = attribute(baseline, other, effect, difference)
    return Finding(effect, difference, attribution, (*notices, *_gaps(baseline, other)))


def _gaps(baseline: RecordedMode, other: RecordedMode) -> Iterator[Notice]:
    ticks = [mode.first.manifest.tick or "whole runs" for mode in (baseline, other)]
    if ticks[0] != ticks[1]:
        yield Notice(
            "tick-differs",
            f"{baseline.name} is timed by {ticks[0]} and {other.name} by {ticks[1]}, so their "
            "times may not be of the same work. Record both with the same --tick.",
        )
    for mode in baseline, other:
        totals = totals_of(mode)
        if totals is None:
            message = f"{mode.name} has no ledger pass, so there are no causes. Add it to --passes."
            yield Notice("no-ledger", message)
        elif totals.prices.empty:
            yield Notice(
                "no-calibration",
                f"{mode.name} was not calibrated, so the probes' cost cannot be taken out and "
                "there are no causes. Record it again without --no-calibration.",
            )
