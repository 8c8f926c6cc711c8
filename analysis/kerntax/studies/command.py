"""One command, recorded on a target: once in each boot of a series."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from kerntax.collect import children, recorder
from kerntax.collect.targets import Target
from kerntax.collect.targets.faults import BootError
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, KerntaxError, MeasurementError
from kerntax.model.modes import Mode
from kerntax.model.options import USER_OPTIONS, Scope, Value
from kerntax.recording.reader import open_recording
from kerntax.studies import campaign
from kerntax.studies.named_files import named_files, own_programs, started_programs
from kerntax.studies.request import Request
from kerntax.studies.results_folder import ELSEWHERE, complete, locked
from kerntax.studies.series import Report, Series
from kerntax.studies.turns import RecordersInTurn, apart, obstacle_to_turns, shared_file

_CPU_LISTS = [option.name for option in USER_OPTIONS if option.value is Value.CPUS]


class CommandSeries(Series):
    """Without --mode or --ladder, a recording is named after what was in force.

    In a folder that it has begun, it makes only the boots that are lacking.
    """

    def __init__(self, target: Target, request: Request) -> None:
        if not request.options["output"]:
            raise InputError("no folder for the results: give -o DIR")
        super().__init__(target, request)
        self._said: set[str] = set()
        self._tried: set[str] = set()  # the boots whose recording the target may still have
        self._earlier = campaign.read_campaign(self.folder)
        if target.shares_files:
            check_request(target, request.changed(output=unused_folder()))

    def make(self, on_progress: recorder.OnProgress) -> None:
        with self.target.held(self.folder), ExitStack() as self._holding:
            self._campaign, self._opened = self._describe(), False
            if not self.target.shares_files:
                with self._hinting():
                    check_request(self.target, self.request.changed(output=unused_folder()))
            super().make(on_progress)
        if kept := self.kept_boots:
            made = f"{kept} of {len(self.boots)} boots" if len(self.boots) > 1 else "the recording"
            on_progress(0, 100, f"note: Kept {made} that an earlier command made in {self.folder}.")

    def programs(self) -> Sequence[Path]:
        """What a target with other files than ours is sent, without being asked."""
        return own_programs(self.request)

    def _describe(self) -> campaign.Campaign:
        """Refuses a folder whose finished boots are of something else."""
        target, request, earlier = self.target, self.request, self._earlier
        given = children.input_file()
        settings = {
            "--kernel": [label for label in target.kernels if label],
            "standard input": given and campaign.file_digests([given]),
            **target.settings,
        }
        ours = campaign.Campaign(campaign.asked_in(request, settings))
        programs, user = self.programs(), request.options["user"]
        ours.files = dict(target.take_along(programs, user, (earlier or ours).tag))
        if target.shares_files:
            ours.files = campaign.file_digests(named_files(request))
        if earlier is None:
            return ours
        if not (difference := ours.difference(earlier)):
            self._tried = set(earlier.boots)
            files = earlier.files | {name: "" for name, one in ours.files.items() if not one}
            return replace(earlier, files=files, boots=dict(earlier.boots))
        if campaign.has_results(earlier, self.folder):
            raise InputError(
                f"{self.folder} was recorded {difference}, so it cannot be resumed. {ELSEWHERE}"
            )
        target.take_along(programs, user, ours.tag)
        return ours

    def plan(self, modes: Sequence[Mode]) -> list[Boot]:
        return [Boot(1, None, tuple(modes))] if self.target.booted else super().plan(modes)

    def resume(self) -> None:
        if not self._opened:
            self._holding.enter_context(locked(self.folder, "campaign"))
            if campaign.read_campaign(self.folder) != self._earlier:
                raise InputError(f"another campaign has just recorded into {self.folder}")
            self._opened = True
            if self._earlier and self._earlier.tag != self._campaign.tag:
                for name in self._earlier.boots:
                    campaign.clear_place(self.folder / Path(name).name)
        known = self._campaign.boots
        planned = self.boots[:1] if self.unplanned and not self.finished else self.boots
        for boot in planned:
            if not (self._is_as_before(boot) or (self.folder / boot.folder).exists()):
                self._recover(boot)  # now or never, since it will not be of the kernel to come
        done = {boot: found for boot in planned if (found := complete(self.folder / boot.folder))}
        self.target.seek(lambda: all(map(self._is_as_before, done)))
        for boot in planned:
            machine = campaign.digest_of(self.target.fingerprint(boot))
            if known.get(boot.folder) != machine:
                self._tried.discard(boot.folder)
                if boot in done:
                    raise InputError(
                        f"{self.folder / boot.folder} is from another machine or kernel, or had "
                        f"other mitigations, so it cannot be resumed. {ELSEWHERE}"
                    )
            known[boot.folder] = machine
        self._campaign.save(self.folder)
        # Guests that took turns have shared their noise, so they count only all together.
        broken = {boot.turn for boot in planned if boot not in done}
        kept = [b for b, manifest in done.items() if not (manifest.turns and b.turn in broken)]
        for boot in set(planned) - set(kept):
            campaign.clear_place(self.folder / boot.folder)
        self.kept_boots += len(set(kept) - set(self.finished))
        self.finished = kept

    def _is_as_before(self, boot: Boot) -> bool:
        now = campaign.digest_of(self.target.fingerprint(boot))
        return self._campaign.boots.get(boot.folder) == now

    def _recover(self, boot: Boot) -> bool:
        """Gives whether an earlier attempt finished its recording after all."""
        path = self.folder / boot.folder
        if boot.folder not in self._tried:
            return False
        if not complete(path):
            campaign.clear_place(path)
            self.target.recover(path)
        return bool(complete(path))

    def record(self, boot: Boot, report: Report) -> None:
        path = self.folder / boot.folder
        if self._recover(boot):
            return
        self._tried.add(boot.folder)
        report(0, "starting" if self.target.booted else "booting")
        began = time.monotonic()
        with self._keeping([boot]), self.target.boot(boot, self.folder), self._hinting():
            try:
                _run_recorder(self.target, self._arguments(boot, time.monotonic() - began), report)
            except BootError:
                raise
            except (KerntaxError, KeyboardInterrupt) as error:
                with suppress(KerntaxError):  # its finished runs, and the logs that say why
                    self.target.fetch(path)
                # When attached, Ctrl-C is the normal way to finish.
                if isinstance(error, KerntaxError) or not (
                    _attaches(self.request) and complete(path)
                ):
                    raise
            else:
                self.target.fetch(path)

    @contextmanager
    def _hinting(self) -> Iterator[None]:
        """A workload may have failed for lack of a file that is only here."""
        try:
            yield
        except KerntaxError as error:
            sent = {Path(name).absolute() for name in self._campaign.files}
            named = () if self.target.shares_files else named_files(self.request)
            ours = [p for p in named if p.absolute().is_relative_to(Path.cwd())]
            unsent = next((p for p in ours if p.is_absolute() or p.absolute() not in sent), None)
            if isinstance(error, BootError) or not unsent:
                raise
            name = os.path.relpath(unsent)
            remedy = f"If it needs our {unsent}, give --send {name}, and name it ./{name}"
            raise type(error)(f"{error}\n{remedy}") from None

    def make_turn(self, boots: Sequence[Boot], on_progress: recorder.OnProgress) -> None:
        """Together where that is safe. With one boot of each, only if --pairing asks for it."""

        def say(text: str) -> None:
            if text not in self._said:
                self._said.add(text)
                on_progress(0, 100, f"plan: {text}")

        shares = dict.fromkeys(boots, 0.0)

        def report(boot: Boot, share: float, text: str) -> None:
            shares[boot] = share
            done = (len(self.finished) + sum(shares.values())) / len(self.boots)
            place = f"boot {boot.number} of {len(self.boots)} ({boot.name})"
            on_progress(int(100 * done), 100, f"{place}: {text}")

        def command(boot: Boot, booting_s: float) -> list[str]:
            return [*recorder_on(self.target), *self._arguments(boot, booting_s)]

        asked = self.request.options["pairing"] not in (None, "auto")
        if len(boots) < 2 or not (asked or self.boots[-1].turn):
            return super().make_turn(boots, on_progress)
        sharing = partial(shared_file, self.folder, self.boots)
        if obstacle := obstacle_to_turns(self.target, self.request, boots) or sharing():
            say(apart(obstacle))
            return super().make_turn(boots, on_progress)
        turns = RecordersInTurn(self.request, command, report, sharing, say)
        with self._keeping(boots):
            self.target.run_in_turns(boots, self.folder, turns)
        self.finished += boots
        return None

    def _arguments(self, boot: Boot, booting_s: float) -> list[str]:
        request = self.request_for(boot, booting_s)
        if request.modes or request.ladder:
            request = request.in_modes(boot.modes)
        output = str(self.target.place(self.folder / boot.folder))
        return request.changed(output=output, label=self.labelled(boot.kernel) or None).arguments()

    @contextmanager
    def _keeping(self, boots: Sequence[Boot]) -> Iterator[None]:
        try:
            yield
        except BaseException:
            for boot in boots:
                _set_aside_if_damaged(self.folder / boot.folder / "manifest.json")
            raise

    def recordings(self, boot: Boot) -> list[Path]:
        return [self.folder / boot.folder]


def recorder_on(target: Target) -> list[str]:
    """The start of a command line that records there."""
    return [str(target.put(recorder.executable(target.architecture))), "--progress-lines"]


def unused_folder() -> str:
    """For -o, when the recorder only checks."""
    return f"/kerntax-{os.urandom(8).hex()}"


def _attaches(request: Request) -> bool:
    return any(request.options[one.name] for one in USER_OPTIONS if one.scope is Scope.ATTACHING)


def check_request(target: Target, request: Request) -> None:
    """Refuse, before anything is made or booted, what the recorder would refuse on `target`."""
    search_path = os.environ.get("PATH", os.defpath)
    there = [word for word in started_programs(request) if target.check_program(word, search_path)]
    if request.command and request.command[0] in there:  # and perhaps not here
        request = request.changed(["true"])
    if target.booted:
        _run_recorder(target, ["--check", *request.arguments()], lambda *_: None)
        return
    if not request.command and not request.options["command"]:
        raise InputError("no command to run: end the line with -- COMMAND")
    # The recorder is asked here instead, without this machine's modes, CPUs or probes.
    trial = request.changed(None, mode=None, passes=None, **dict.fromkeys(_CPU_LISTS))
    passes = [f"--passes={request.options['passes'] or 'bare'}", "--passes=bare"]
    if not target.shares_files:  # only it knows its programs and its users
        _run_recorder(target, ["--check", *passes, *trial.arguments()], lambda *_: None)
        return
    # It stops at a --user that this machine could not become, before its other checks.
    for one in (trial.changed(user=None), trial) if os.geteuid() else (trial,):
        with suppress(MeasurementError):  # about this machine, which is not the one to be traced
            recorder.record(["--check", *passes, *one.arguments()])


def _run_recorder(target: Target, arguments: list[str], report: Report) -> None:
    transcript = recorder.Transcript(lambda done, total, text: report(done / max(total, 1), text))
    transcript.check(target.run([*recorder_on(target), *arguments], transcript.take))


def _set_aside_if_damaged(manifest: Path) -> None:
    """What a dying guest half wrote must not make the finished boots unreadable."""
    if manifest.exists():
        try:
            open_recording(manifest.parent)
        except InputError:
            manifest.rename(manifest.with_suffix(".damaged"))
