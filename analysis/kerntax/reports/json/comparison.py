"""The JSON of `compare`, `run` and `suite`."""

from msgspec import Struct

from kerntax.explain.causes.results import Attribution, Cause
from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.gate import Gate
from kerntax.explain.ledger.counts import CountChange
from kerntax.explain.pair import Comparison
from kerntax.explain.waterfall import Ladder, Step
from kerntax.machine.mitigations.kernel_config import ConfigChange
from kerntax.model.notices import Notice
from kerntax.reports.json.shapes import fields_of, filled
from kerntax.statistics import Effect, Index

_INTERNAL = (
    "effect",
    "attribution",
    "changes",
    "counts",
    "metered",
    "notices",
    "margin",
    "min_margin",
    "amount",
    "cpu",
    "price",
)


class Differs(Struct):
    summary: str
    mitigations: list[str]
    config: tuple[ConfigChange, ...]


class CauseJson(fields_of(Cause)):
    """Where the ledger has only counts, every other figure is null."""

    delta_ns: float | None
    clear: bool | None


class ComparisonJson(fields_of(Effect, Attribution, Comparison, without=_INTERNAL)):
    causes: list[CauseJson]
    differs: Differs | None


class StepJson(fields_of(Step)):
    comparison: ComparisonJson


class LadderJson(fields_of(Ladder)):
    steps: list[StepJson]


class CompareJson(Struct):
    baseline: str
    warnings: tuple[Notice, ...]
    index: tuple[Index, ...]
    comparisons: list[ComparisonJson]
    ladder: LadderJson | None
    gate: Gate | None


def compare_json(compared: ComparedStudy) -> CompareJson:
    comparisons = [comparison_json(one) for one in compared.comparisons]
    ladder = _ladder(compared.ladder) if compared.ladder else None
    return CompareJson(
        compared.baseline, compared.notices, compared.index, comparisons, ladder, compared.gate
    )


def comparison_json(one: Comparison) -> ComparisonJson:
    changes = one.changes
    differs = changes and Differs(changes.summary, sorted(changes.mitigations), changes.config)
    timed = [filled(CauseJson, cause) for cause in one.attribution.causes]
    causes = [_untimed(change) for change in one.counts] or timed
    return filled(ComparisonJson, one.effect, one.attribution, one, causes=causes, differs=differs)


def _untimed(change: CountChange) -> CauseJson:
    unknown = dict.fromkeys(CauseJson.__struct_fields__)
    return filled(
        CauseJson, change, unknown, mitigations=(), likely=(), functions=(), basis="measured"
    )


def _ladder(ladder: Ladder) -> LadderJson:
    steps = [filled(StepJson, s, comparison=comparison_json(s.comparison)) for s in ladder.steps]
    return filled(LadderJson, ladder, steps=steps)
