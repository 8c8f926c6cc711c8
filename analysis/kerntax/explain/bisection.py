"""What a bisection found. Every change is against the good end, and positive is slower."""

from dataclasses import dataclass
from typing import Literal

from kerntax.explain.comparison import ComparedStudy
from kerntax.model.notices import Notice
from kerntax.statistics.intervals import Interval

StepVerdict = Literal["good", "bad", "between", "skip", "undecided"]
Outcome = Literal[
    "found",
    "ends-alike",  # the bad end is not slower
    "slow-ancestor",  # the ends' common ancestor is slow too
    "skipped",  # what is left cannot be measured
    "shared",  # a step lies between the ends
    "unconfirmed",  # against its parent, the commit explains no more than half
    "contradicted",  # it was confirmed, but the comparison after that disagreed
    "out-of-time",
]

SHORT_HASH = 12


def short(commit: str) -> str:
    return commit[:SHORT_HASH]


@dataclass(frozen=True)
class BisectStep:
    """`share_pct` is how far it lies from the good end towards the bad. A skip has a `reason`."""

    commit: str
    verdict: StepVerdict
    mean_pct: float | None = None
    mean_pct_ci: Interval | None = None
    share_pct: float | None = None
    share_pct_ci: Interval | None = None
    rounds: int = 0
    reason: str | None = None


@dataclass(frozen=True)
class Confirmation:
    """A commit against its first parent, in rounds that no step has used."""

    commit: str
    parent: str
    mean_pct: float
    mean_pct_ci: Interval | None
    explained_pct: float | None
    explained_pct_ci: Interval | None
    rounds: int


@dataclass(frozen=True)
class Finding:
    """`candidates` are newest first. `ends` is the bad end's own step."""

    outcome: Outcome
    good: str
    bad: str
    ends: BisectStep
    steps: tuple[BisectStep, ...] = ()
    candidates: tuple[str, ...] = ()
    confirmation: Confirmation | None = None

    @property
    def first_bad(self) -> str | None:
        return self.candidates[0] if self.outcome == "found" else None


@dataclass(frozen=True, eq=False)
class Bisection:
    """`compared` sets the first bad commit against its parent. `subjects` are by commit."""

    finding: Finding
    subjects: dict[str, str]
    compared: ComparedStudy | None
    notices: tuple[Notice, ...]
