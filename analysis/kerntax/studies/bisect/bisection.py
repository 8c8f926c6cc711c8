"""One bisection, from the user's wishes to the comparison of the commit that it blames.

Its folder has the journal, a folder of batches for each measurement, the builds' `logs` and the
final `comparison`. The worktrees and builds are in `work`, which goes once nothing is left to do.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from kerntax.collect.privileges import make_folder
from kerntax.collect.recorder import OnProgress
from kerntax.collect.targets import Target
from kerntax.explain.bisection import Bisection, BisectStep, Confirmation, Finding, short
from kerntax.explain.comparison import ComparedStudy, compare_modes
from kerntax.explain.study import load_study
from kerntax.model.errors import KerntaxError
from kerntax.model.notices import Notice
from kerntax.model.times import seconds_in
from kerntax.statistics.verdicts import NO_DIFFERENCE_PCT
from kerntax.studies.bisect.batches import Batches
from kerntax.studies.bisect.builds import KernelBuilds, ProgramBuilds
from kerntax.studies.bisect.journal import Journal
from kerntax.studies.bisect.repository import GitHistory, Repository
from kerntax.studies.bisect.search import ENDS, Search, confirmation_name
from kerntax.studies.bisect.sides import KernelSides, ProgramSides, Sides
from kerntax.studies.bisect.worktrees import Worktrees, remove
from kerntax.studies.request import Request
from kerntax.timing import TimingOptions

_RECORDERS_BUDGET_S = 60
# The blame is taken back if the last comparison surely shows less than this of the slowdown.
_CONTRADICTED = 0.25
_MEANT_TO_DIFFER = "kernel-differs", "modes-identical"


@dataclass(frozen=True)
class Wishes:
    """`kernel` is where a build leaves one, and None for a program.

    `settings` is a digest that a resumed bisection must share.
    """

    repository: Repository
    good: str
    bad: str
    build: str | None
    incremental: bool
    kernel: str | None
    request: Request
    timing: TimingOptions
    settings: str
    target: Target


@dataclass(frozen=True)
class Listener:
    say: Callable[[str], None]
    on_step: Callable[[BisectStep], None]
    on_progress: OnProgress


class Bisector(ExitStack):
    """Holds `folder`, the worktrees and the target until its block ends."""

    def __init__(self, wishes: Wishes, folder: Path, listener: Listener) -> None:
        super().__init__()
        self._wishes, self._folder, self._listener = wishes, folder.resolve(), listener
        budget = wishes.request.options["budget"]
        self._deadline = time.monotonic() + seconds_in(budget) if budget else None
        self._notices: list[Notice] = []
        self._explained_by: Path | None = None
        self._first_of_ends: list[Path] = []

    def search(self) -> Finding:
        """Make every measurement that is still missing."""
        wishes, work = self._wishes, self._folder / "work"
        good, bad = wishes.good, wishes.bad
        journal = self.enter_context(Journal(self._folder, good, bad, wishes.settings))
        if journal.resumed:
            self._listener.say(f"Resuming the bisection in {self._folder}")

        def on_step(step: BisectStep) -> None:
            if step.commit != bad and step.verdict != "undecided":
                journal.add(step)
            self._listener.on_step(step)

        self.enter_context(wishes.target.held(self._folder))
        make_folder(work)
        with Worktrees(wishes.repository, work) as worktrees:
            sides = self._sides(worktrees)
            progress = self._listener.on_progress
            batches = Batches(sides, self._folder, wishes.timing, self._deadline, progress)
            history = GitHistory(
                worktrees.git_dir(work / "search", bad), work / "search", good, bad
            )
            least = float(wishes.request.options["precision"] or NO_DIFFERENCE_PCT) / 100
            finding = Search(history, batches, least, journal.steps, on_step).run()
            self._first_of_ends = batches.paths(ENDS)[:1]
            self._notices += batches.unsettled
            if finding.first_bad and finding.confirmation:
                self._explained_by = self._explain(sides, batches, finding.confirmation)
        if finding.outcome != "out-of-time":
            remove(work)
        return finding

    def result(self, finding: Finding) -> Bisection:
        """It only reads, so root can be given up first."""
        compared = None
        if self._explained_by and (confirmed := finding.confirmation):
            compared = self._compared(self._explained_by, confirmed)
            effect = compared.comparisons[0].effect
            if effect.mean_pct_ci and effect.mean_pct_ci[1] < confirmed.mean_pct * _CONTRADICTED:
                limits = finding.bad, "--not", finding.good, "--"
                whole = self._wishes.repository.ask("rev-list", "--topo-order", *limits).split()
                finding = replace(finding, outcome="contradicted", candidates=tuple(whole))
        subjects = self._wishes.repository.subjects(_named_in(finding))
        notices = *self._notices, *(compared.notices if compared else self._notices_of_ends())
        return Bisection(finding, subjects, compared, tuple(dict.fromkeys(notices)))

    def _notices_of_ends(self) -> tuple[Notice, ...]:
        """Such as that the times are an emulator's."""
        sources = [(None, path) for path in self._first_of_ends]
        return load_study(sources, self._wishes.timing).notices() if sources else ()

    def _sides(self, worktrees: Worktrees) -> Sides:
        wishes, logs, say = self._wishes, self._folder / "logs", self._listener.say
        if wishes.kernel:
            kernels = KernelBuilds(worktrees, wishes.build, logs, say, wishes.kernel)
            kernels.for_guest = wishes.target.shares_files
            return KernelSides(kernels, wishes.request, wishes.target)
        programs = ProgramBuilds(worktrees, wishes.build, logs, say)
        programs.incremental = wishes.incremental
        return ProgramSides(programs, wishes.request, wishes.target)

    def _explain(self, sides: Sides, batches: Batches, confirmed: Confirmation) -> Path:
        """Record the commit and its parent with every pass. Gives the recording to compare."""
        path = self._folder / "comparison"
        if path.exists():
            return path
        partial = path.with_suffix(".partial")
        remove(partial)
        request = sides.request.changed(output=str(partial), budget=None)
        left_s = self._deadline and self._deadline - time.monotonic()
        if left_s and left_s < _RECORDERS_BUDGET_S and not request.options["runs"]:
            request = request.changed(budget=f"{max(left_s, 0.001):.3f}s")
        self._listener.say(f"Recording {short(confirmed.commit)} and its parent, for the causes")
        try:
            sides.record([confirmed.parent, confirmed.commit], request, self._listener.on_progress)
        except KerntaxError as error:
            message = (
                f"the commit and its parent could not be traced, so there are no causes: {error}"
            )
            self._notices.append(Notice("no-causes", message))
            return batches.paths(confirmation_name(confirmed.commit))[-1]
        return partial.rename(path)

    def _compared(self, path: Path, confirmed: Confirmation) -> ComparedStudy:
        names = parent, commit = short(confirmed.parent), short(confirmed.commit)
        study = load_study([(None, path)], self._wishes.timing)
        study = replace(
            study,
            series=tuple(one for one in study.series if one.mode in names),
            recorded=tuple(one for one in study.recorded if one.name in names),
        )
        compared = compare_modes(study, parent)
        (comparison,) = compared.comparisons
        if comparison.changes and not comparison.changes.changes:
            summary = f"the commit, {commit} instead of its parent {parent}"
            comparison = replace(comparison, changes=replace(comparison.changes, summary=summary))
        notices = tuple(one for one in compared.notices if one.code not in _MEANT_TO_DIFFER)
        return replace(compared, comparisons=(comparison,), notices=notices)


def _named_in(finding: Finding) -> Iterator[str]:
    yield from (finding.good, finding.bad, *finding.candidates)
    yield from (step.commit for step in finding.steps)
    yield from [finding.confirmation.commit] if finding.confirmation else ()
