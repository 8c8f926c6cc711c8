"""The search: check the ends, place each commit that git offers, and confirm the last one.

A commit is blamed only if fresh rounds show that it surely adds over half of the ends' difference
to each of its parents. So a wrong step can cost the answer, but hardly give a wrong one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

import pandas as pd

from kerntax.explain.bisection import BisectStep, Confirmation, Finding, Outcome, StepVerdict, short
from kerntax.model.errors import MeasurementError
from kerntax.statistics.placement import Look, Rise, rounds_to_place

ENDS = "ends"
"""The name of their measurement."""
ENDS_CHANCE = 0.01
STEPS_CHANCE = 0.05
"""For all steps together."""
CONFIRMATION_CHANCE = 0.01

_HALF = 0.5
# These reach well past a half on both sides, so wherever a commit lies, some verdict comes soon.
_BETWEEN = 0.2, 0.8
_ABOUT_HALF = 0.4, 0.6  # likewise for the confirmation

_Verdict = TypeVar("_Verdict")


class UnusableError(MeasurementError):
    """A commit does not build, boot or run."""

    def __init__(self, commit: str, reason: str) -> None:
        super().__init__(f"commit {short(commit)} {reason}")
        self.commit, self.reason = commit, reason


class History(Protocol):
    good: str
    bad: str

    def candidates(self) -> list[str]:
        """The commits that may be the first bad one. The first is known to be bad."""

    def offer(self) -> str | None:
        """The commit to measure next, if one is left. It may be the ends' common ancestor."""

    def mark(self, commit: str, verdict: StepVerdict) -> None: ...

    def parents(self, commit: str) -> list[str]: ...


class Rounds(Protocol):
    """Makes batches of rounds, and keeps them under the name of their measurement."""

    least: int
    usual: int
    most: int
    """The sizes of a first batch."""

    def made(self, name: str, commits: Sequence[str]) -> list[pd.DataFrame]:
        """The batches that are there already. Each has a column for each commit."""

    def make(self, name: str, commits: Sequence[str], size: int) -> pd.DataFrame | None:
        """One more, or None if time has run out. Raises UnusableError."""


class Search:
    """`steps` were finished earlier, and `on_step` hears of the ends and of each new step.

    Ends that surely differ by less than `least_change`, a fraction, count as alike.
    """

    def __init__(
        self,
        history: History,
        rounds: Rounds,
        least_change: float,
        steps: Sequence[BisectStep] = (),
        on_step: Callable[[BisectStep], None] = lambda _: None,
    ) -> None:
        self._history, self._rounds, self._least_change = history, rounds, least_change
        self._good, self._bad = history.good, history.bad
        self._earlier, self._on_step = {step.commit: step for step in steps}, on_step
        self._chance_left = STEPS_CHANCE
        self._times_of_ends: list[pd.DataFrame] = []

    def run(self) -> Finding:
        history, steps = self._history, list[BisectStep]()
        whole_range = history.candidates()
        ends = self._check_ends()
        self._on_step(ends)

        def finding(outcome: Outcome, candidates: Sequence[str] = ()) -> Finding:
            return Finding(outcome, self._good, self._bad, ends, tuple(steps), tuple(candidates))

        if ends.verdict != "bad":
            alike = ends.verdict == "good"
            return finding("ends-alike") if alike else finding("out-of-time", whole_range)
        while commit := history.offer():
            candidates = history.candidates()
            steps.append(step := self._step(commit, len(candidates)))
            if step.verdict == "undecided":
                return finding("out-of-time", candidates)
            if commit not in candidates and step.verdict in ("bad", "between"):
                return finding("slow-ancestor")
            if step.verdict == "between":
                return finding("shared", candidates)
            history.mark(commit, step.verdict)
        if len(candidates := history.candidates()) > 1:
            return finding("skipped", candidates)
        try:
            outcome, confirmation = self._confirm(candidates[0])
        except UnusableError as error:
            if error.commit in (self._good, self._bad):
                raise
            steps.append(BisectStep(error.commit, "skip", reason=error.reason))
            return finding("skipped", candidates)
        # A step was wrong or the slowdown is spread out, so no step rules anything out.
        left = whole_range if outcome == "unconfirmed" else candidates
        return replace(finding(outcome, left), confirmation=confirmation)

    def _check_ends(self) -> BisectStep:
        good, bad = self._good, self._bad

        def judge(look: Look) -> StepVerdict | None:
            if look.faster(bad, good, ENDS_CHANCE, by=self._least_change):
                return "good"
            return "bad" if look.slower(bad, good, ENDS_CHANCE) else None

        verdict, look = self._measure(ENDS, [good, bad], self._rounds.usual, judge)
        if look is None:
            return BisectStep(bad, "undecided")
        change = look.change(bad, good)
        return BisectStep(bad, verdict or "undecided", *change, rounds=len(look.times))

    def _step(self, commit: str, candidates: int) -> BisectStep:
        # One share is always kept back, since skips and merges add steps.
        chance = self._chance_left / (math.ceil(math.log2(candidates)) + 1)
        if (step := self._earlier.get(commit)) is None:
            try:
                step = self._place(commit, chance)
            except UnusableError as error:
                if error.commit != commit:
                    raise
                step = BisectStep(commit, "skip", reason=error.reason)
            self._on_step(step)
        if step.verdict != "skip":
            self._chance_left -= chance
        return step

    def _place(self, commit: str, chance: float) -> BisectStep:
        rise = Rise(commit, self._good, self._good, self._bad)

        def judge(look: Look) -> StepVerdict | None:
            low, high = _BETWEEN
            if look.beyond(rise, _HALF, chance):
                return "bad"
            if look.short_of(rise, _HALF, chance):
                return "good"
            between = look.beyond(rise, low, chance) and look.short_of(rise, high, chance)
            return "between" if between else None

        sides = [self._good, self._bad, commit]
        verdict, look = self._measure(short(commit), sides, self._planned(rise, chance), judge)
        if look is None:
            return BisectStep(commit, "undecided")
        figures = *look.change(commit, self._good), *look.share(rise)
        return BisectStep(commit, verdict or "undecided", *figures, rounds=len(look.times))

    def _confirm(self, commit: str) -> tuple[Outcome, Confirmation | None]:
        """A merge is set against every parent, since it may only bring in what one of them had."""
        parents, chance = self._history.parents(commit), CONFIRMATION_CHANCE
        if not parents:  # the root of a history that was merged in
            return "unconfirmed", None
        rises = [Rise(commit, parent, self._good, self._bad) for parent in parents]

        def judge(look: Look) -> Outcome | None:
            if any(look.short_of(rise, _HALF, chance) for rise in rises):
                return "unconfirmed"
            slower = all(look.slower(commit, parent, chance) for parent in parents)
            if slower and all(look.beyond(rise, _HALF, chance) for rise in rises):
                return "found"
            low, high = _ABOUT_HALF
            halved = (look.beyond(r, low, chance) and look.short_of(r, high, chance) for r in rises)
            return "unconfirmed" if any(halved) else None

        sides = list(dict.fromkeys([self._good, self._bad, *parents, commit]))
        size = self._planned(rises[0], chance)
        outcome, look = self._measure(confirmation_name(commit), sides, size, judge)
        if look is None:
            return "out-of-time", None
        figures = *look.change(commit, parents[0]), *look.share(rises[0])
        return outcome or "out-of-time", Confirmation(commit, parents[0], *figures, len(look.times))

    def _planned(self, rise: Rise, chance: float) -> int:
        ends = pd.concat(self._times_of_ends, ignore_index=True)
        return rounds_to_place(ends, rise, chance, self._rounds.least, self._rounds.most)

    def _measure(
        self, name: str, sides: Sequence[str], first: int, judge: Callable[[Look], _Verdict | None]
    ) -> tuple[_Verdict | None, Look | None]:
        """Double the rounds until `judge` is sure or time runs out."""
        batches = self._rounds.made(name, sides)
        while True:
            look = Look(pd.concat(batches, ignore_index=True), len(batches)) if batches else None
            if look and (verdict := judge(look)):
                self._times_of_ends.append(look.times[[self._good, self._bad]])
                return verdict, look
            batch = self._rounds.make(name, sides, len(look.times) if look else first)
            if batch is None:
                return None, look
            batches.append(batch)


def confirmation_name(commit: str) -> str:
    return f"confirm-{short(commit)}"
