"""Record several commits as the sides of one comparison. Each side is named by its short hash."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from kerntax.collect import recorder
from kerntax.collect.recorder import OnProgress
from kerntax.collect.targets import Target
from kerntax.explain.bisection import short
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, MeasurementError
from kerntax.studies.bisect.builds import Builds
from kerntax.studies.command import CommandSeries
from kerntax.studies.request import Request

_RUNS_IN_A_BOOT = 3


class Sides(ABC):
    """`least`, `usual` and `most` are the sizes of a first batch of rounds."""

    least: int
    usual: int
    most: int

    def __init__(self, builds: Builds, request: Request, target: Target) -> None:
        self.builds, self.request, self._target = builds, request, target

    @abstractmethod
    def sized(self, rounds: int) -> Request:
        """The request for so many independent rounds."""

    @abstractmethod
    def record(self, commits: Sequence[str], request: Request, on_progress: OnProgress) -> None:
        """Raises KeyboardInterrupt if the user stops it, which must not pass for a failure."""


class ProgramSides(Sides):
    """The workload, and its --prepare, --server and --ready, run in each commit's own worktree."""

    least, usual, most = 6, 10, 200

    def sized(self, rounds: int) -> Request:
        return replace(self.request.changed(runs=str(rounds)), boots=None)

    def record(self, commits: Sequence[str], request: Request, on_progress: OnProgress) -> None:
        trees = self.builds.have(commits)
        _ProgramSeries(self._target, request, trees, self.builds.prefix).make(on_progress)


class KernelSides(Sides):
    """Boots differ, so a round is one boot of each kernel."""

    least, usual, most = 3, 4, 16

    def sized(self, rounds: int) -> Request:
        runs = self.request.options["runs"] or str(_RUNS_IN_A_BOOT)
        return replace(self.request.changed(runs=runs), boots=rounds)

    def record(self, commits: Sequence[str], request: Request, on_progress: OnProgress) -> None:
        packages = self.builds.have(commits).items()
        self._target.use_kernels([f"{short(commit)}={path}" for commit, path in packages])
        series = CommandSeries(self._target, request)
        series.goes_on = False
        series.make(on_progress)


class _ProgramSeries(CommandSeries):
    """A target that has other files than ours is sent the whole worktrees."""

    def __init__(
        self, target: Target, request: Request, trees: Mapping[str, Path], prefix: Path
    ) -> None:
        super().__init__(target, _in_folders(request, trees, prefix))
        self._asked, self._trees, self._prefix = request, trees, prefix

    def programs(self) -> Sequence[Path]:
        return list(self._trees.values())

    def request_for(self, boot: Boot, booting_s: float) -> Request:
        there = {commit: self.target.there(tree) for commit, tree in self._trees.items()}
        self.request = _in_folders(self._asked, there, self._prefix)
        return super().request_for(boot, booting_s)


def check_workload(request: Request) -> None:
    """Refuse the options that the recorder would. The workload's program is not built yet."""
    if bool(request.command) == bool(request.options["command"]):
        raise InputError("a bisection has one workload: end the line with -- COMMAND")
    # This machine's modes, CPUs and users say nothing of the target's.
    local = dict.fromkeys(("mode", "user", "cpus", "server_cpus", "background_cpus", "powercap"))
    with TemporaryDirectory() as empty, suppress(MeasurementError):
        trial = request.changed(["true"], command=None, budget=None, output=empty, **local)
        recorder.record(["--check", *trial.arguments()])


def _in_folders(request: Request, trees: Mapping[str, Path], prefix: Path) -> Request:
    """With a --command for each commit, which runs the workload at `prefix` in its tree."""
    options = request.options
    enter = {short(c): f"cd {shlex.quote(str(tree / prefix))}" for c, tree in trees.items()}
    script = f"exec {shlex.join(request.command)}"
    cases = " ".join(f"{label}) {command};;" for label, command in enter.items())
    helpers = {
        name: f"case $KERNTAX_COMMAND in {cases} esac || exit; {options[name]}"
        for name in ("prepare", "server", "ready")
        if options[name]
    }
    return replace(request, command=()).changed(
        None,
        command=[f"{label}={command} && {script}" for label, command in enter.items()],
        workload=options["workload"] or PurePath(request.command[0]).name,
        **helpers,
    )
