"""A series of boots on a target, and the ladder among them. Subclasses say what each records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.privileges import make_folder
from kerntax.collect.targets import Target
from kerntax.collect.targets.faults import BootError, DownError
from kerntax.machine.mitigations.ladder import first_rungs, last_rung, plan_ladder_from
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import KerntaxError, MeasurementError
from kerntax.model.modes import DEFAULT, Mode, check_architecture, parse_mode
from kerntax.model.notices import Notice
from kerntax.recording.manifest import add_warning
from kerntax.recording.reader import open_recording
from kerntax.recording.suite_journal import listed
from kerntax.studies.boot_shares import Budget, schedule_for, share_of
from kerntax.studies.request import Request
from kerntax.studies.sides import side_names

_RUNGS_GUESSED = 6

Report = Callable[[float, str], None]
"""Called with the share of a boot's work that is done, and what is happening now."""


class Series(ABC):
    """Boots that are to be compared. Where a ladder has no steps yet, its first boot shows them."""

    goes_on = True
    """Whether the other boots are still made once a kernel has kept failing in one mode."""

    def __init__(self, target: Target, request: Request) -> None:
        self.target, self.request = target, request
        self.folder = Path(request.options["output"])
        self.modes = request.modes or [parse_mode(DEFAULT)]
        check_architecture(self.modes, target.architecture.name)
        self.unplanned = request.ladder and len(self.modes) < 2
        self.boots: list[Boot] = []
        self.finished: list[Boot] = []
        self.kept_boots = 0
        """How many of those an earlier command made."""
        self._given_up: dict[str, KerntaxError] = {}  # by the boots' name
        self._budget = Budget(text) if (text := request.options["budget"]) else None

    @abstractmethod
    def record(self, boot: Boot, report: Report) -> None:
        """Make one boot's recordings."""

    @abstractmethod
    def recordings(self, boot: Boot) -> list[Path]:
        """What a finished boot made."""

    def resume(self) -> None:  # noqa: B027 - `record` may do that instead
        """Once `boots` are planned: count those as `finished` that an earlier command made."""

    def plan(self, modes: Sequence[Mode]) -> list[Boot]:
        """The boots for `modes`. What would stop a later one is refused now."""
        boots = schedule_for(self.request, list(self.target.kernels), modes)
        for boot in boots:
            self.target.check(boot)
        return boots

    def request_for(self, boot: Boot, booting_s: float) -> Request:
        """What `boot` is to record, now that it has taken `booting_s` to come up."""
        request = self._evenly_paired(share_of(self.request, boot, self.boots))
        if self._budget is None or self.target.booted:
            return request
        # A ladder's length is not known before its first boot has ended.
        planned = len(self.boots) * (
            _RUNGS_GUESSED // 2 if self.unplanned and boot.number == 1 else 1
        )
        unbooted = planned - boot.number - sum(one.number > boot.number for one in self.finished)
        share = self._budget.share(booting_s, planned - len(self.finished), unbooted)
        return request.changed(budget=share)

    def mode_names(self) -> list[str]:
        """What the modes will be called once they are recorded."""
        if self.unplanned:
            return [self.modes[0].name, last_rung(self.target.architecture.name)]
        sides = side_names(self.request, [mode.name for mode in self.modes])
        if len(self.target.kernels) == 1:
            return sides
        labels = [self.labelled(kernel) for kernel in self.target.kernels]
        if len(sides) == 1:
            return labels
        return [f"{label}:{side}" for label in labels for side in sides]

    def _evenly_paired(self, request: Request) -> Request:
        """A boot of one mode makes whole runs, which must not be compared with sliced ones."""
        uneven = len({len(boot.modes) for boot in self.boots}) > 1
        if uneven and request.options["pairing"] in (None, "auto"):
            return request.changed(pairing="rounds")
        return request

    def labelled(self, name: str | None) -> str:
        """`name` after --label."""
        return "-".join(filter(None, (self.request.options["label"], name)))

    def make(self, on_progress: recorder.OnProgress) -> None:
        """Make every boot."""
        self.boots = self.plan(first_rungs(self.modes[0]) if self.unplanned else self.modes)
        self.request.check_baseline(self.mode_names())
        make_folder(self.folder)
        self.resume()
        if self.unplanned:
            if not self.finished:
                self._make_boot(self.boots[0], 0, on_progress)
            if not (made := self.recordings(self.boots[0])):
                raise MeasurementError("nothing finished in the first boot: no ladder was planned")
            self.boots = self.plan(plan_ladder_from(self.modes[0], open_recording(made[0]).machine))
            self.resume()
        left = [boot for boot in self.boots if boot not in self.finished]
        if self._budget and self.kept_boots:
            self._budget.spend(self.kept_boots / len(self.boots))
        try:
            for _, turn in groupby(left, lambda boot: boot.turn):
                self.make_turn([b for b in turn if b.name not in self._given_up], on_progress)
        finally:
            self._store_caveats()
        if self._given_up:
            errors = list(self._given_up.values())
            raise type(errors[0])("\n".join(map(str, errors)))

    def make_turn(self, boots: Sequence[Boot], on_progress: recorder.OnProgress) -> None:
        """Make one boot of each side."""
        for boot in boots:
            try:
                self._make_boot(boot, len(self.boots), on_progress)
            except KerntaxError as error:
                # What fails before anything has worked is most likely the command itself.
                of_this_side = isinstance(error, BootError) or self.finished
                if isinstance(error, DownError) or not (self.goes_on and of_this_side):
                    raise
                self._given_up[boot.name] = error
                if any(one.name not in self._given_up for one in self.boots):
                    on_progress(
                        0, 100, f"note: {_first_line(error)}. Going on without {boot.name}."
                    )

    @contextmanager
    def salvaging(self, show: Callable[[Notice], object]) -> Iterator[None]:
        """If a boot fails in the block, `show` what the others gave before that is raised."""
        try:
            yield
        except KerntaxError as error:
            if not self.finished:
                raise
            kept = f"{len(self.finished)} of {len(self.boots)} boots finished"
            kept += f", and are in {self.folder}"
            lacking = f" These kept failing: {listed([*self._given_up])}." * bool(self._given_up)
            whole = len(self.finished) == len(self.boots)
            try:
                show(
                    Notice("not-put-back", " ".join(str(error).split()))
                    if whole
                    else Notice("incomplete", f"only {kept}.{lacking}")
                )
            except KerntaxError as second:
                kept += f". They could not be compared: {second}"
            again = "" if whole else ". The same command goes on from there"
            raise type(error)(f"{error}\n{kept}{again}") from None

    def _make_boot(self, boot: Boot, planned: int, on_progress: recorder.OnProgress) -> None:
        """`planned` is the number of boots in all, or 0 while that is not known."""
        total = f" of {planned}" if planned else ""
        place = "" if self.target.booted else f"boot {boot.number}{total} ({boot.name}): "

        def report(share: float, text: str) -> None:
            whole = (boot.number - 1 + share) / planned if planned else 0
            on_progress(int(100 * whole), 100, f"{place}{text}")

        for attempts_left in reversed(range(self.target.attempts)):
            try:
                self.record(boot, report)
                break
            except KerntaxError as error:
                if not (attempts_left and isinstance(error, BootError)):
                    raise type(error)(f"{place}{error}") from None
                on_progress(0, 100, f"note: {place}{_first_line(error)}. Trying again.")
        self.finished.append(boot)

    def _store_caveats(self) -> None:
        for kernel in self.target.kernels:
            boots = [boot for boot in self.finished if boot.kernel == kernel]
            # What a mode turns on or off is meant to differ.
            plain = [boot for boot in boots if not boot.kernel_arguments] or boots
            machines = (open_recording(p).machine for boot in plain for p in self.recordings(boot))
            for notice in self.target.caveats(machines):
                for path in {path for boot in boots for path in self.recordings(boot)}:
                    add_warning(path, notice)


def _first_line(error: KerntaxError) -> str:
    return str(error).partition("\n")[0].removesuffix(" Its console log ends:").rstrip(".")
