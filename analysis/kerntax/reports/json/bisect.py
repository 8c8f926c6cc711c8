"""The JSON of `bisect`."""

from msgspec import Struct

from kerntax.explain.bisection import Bisection, BisectStep, Confirmation, Outcome
from kerntax.model.notices import Notice
from kerntax.reports.bisect import explanation
from kerntax.reports.json.comparison import ComparisonJson, comparison_json
from kerntax.reports.json.shapes import fields_of, filled


class BisectStepJson(fields_of(BisectStep)):
    subject: str


class BisectJson(Struct):
    first_bad: str | None
    candidates: tuple[str, ...]
    outcome: Outcome
    reason: str
    good: str
    bad: str
    ends: BisectStepJson
    steps: list[BisectStepJson]
    confirmation: Confirmation | None
    comparison: ComparisonJson | None
    subjects: dict[str, str]
    warnings: tuple[Notice, ...]


def bisect_json(bisection: Bisection) -> BisectJson:
    finding, compared = bisection.finding, bisection.compared
    ends, *steps = (
        filled(BisectStepJson, step, subject=bisection.subjects[step.commit])
        for step in (finding.ends, *finding.steps)
    )
    return filled(
        BisectJson,
        finding,
        first_bad=finding.first_bad,
        reason=explanation(bisection),
        ends=ends,
        steps=steps,
        comparison=comparison_json(compared.comparisons[0]) if compared else None,
        subjects=bisection.subjects,
        warnings=bisection.notices,
    )
