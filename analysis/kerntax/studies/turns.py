"""One boot of each side at once, taking turns. The target runs them; this says what they do."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.targets import Pairing, Target, Turns
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import KerntaxError
from kerntax.studies import campaign
from kerntax.studies.request import Request

_HOW: dict[Pairing, str] = {
    "slices": "in slices, since their clocks stand still while they are stopped",
    "rounds": "run by run",
}


def obstacle_to_turns(target: Target, request: Request, boots: Sequence[Boot]) -> str | None:
    """Why `boots` must be made one after another, if they must."""
    options = request.options
    if options["cooldown"]:
        return "one would run while another cools down"
    if options["warmup"] == "0" and options["pairing"] in (None, "auto"):
        return "there is no warm-up to show that they share no file"
    return target.obstacle_to_turns(len(boots))


def shared_file(folder: Path, boots: Sequence[Boot]) -> str | None:
    """The output folder is the one place in which a guest's writes can reach another."""
    own = {*(boot.folder for boot in boots), campaign.NAME, campaign.UNFINISHED, "report.html"}
    others = (path for path in sorted(folder.iterdir()) if path.name not in own)
    written = next((path for path in others if not path.match("flame-*.svg")), None)
    return f"the workload writes {written}, which they would share" if written else None


class RecordersInTurn(Turns):
    """`command` gives a boot's command line, and `say` hears how the boots will be paired."""

    def __init__(
        self,
        request: Request,
        command: Callable[[Boot, float], Sequence[str]],
        report: Callable[[Boot, float, str], None],
        obstacle: Callable[[], str | None],
        say: Callable[[str], None],
    ) -> None:
        self._wish = request.options["pairing"]
        self._command, self._report, self._obstacle, self._say = command, report, obstacle, say
        self._transcripts: dict[Boot, recorder.Transcript] = {}

    def booting(self, boot: Boot) -> None:
        self._report(boot, 0, "booting")
        self._began = time.monotonic()

    def command(self, boot: Boot) -> Sequence[str]:
        self._transcripts[boot] = recorder.Transcript(
            lambda done, total, text: self._report(boot, done / max(total, 1), text)
        )
        return self._command(boot, time.monotonic() - self._began)

    def hear(self, boot: Boot, line: str) -> None:
        self._transcripts[boot].take(line)

    def agree(self, obstacle_to_slices: str | None) -> Pairing | None:
        if obstacle := self._obstacle():
            self._say(apart(obstacle))
            return None
        reason = "as asked" if self._wish == "rounds" else obstacle_to_slices
        pairing: Pairing = "rounds" if reason else "slices"
        self._say(f"the guests take turns {_HOW[pairing]}{f', {reason}' * bool(reason)}")
        return pairing

    def ended(self, boot: Boot, status: int) -> None:
        try:
            self._transcripts[boot].check(status)
        except KerntaxError as error:
            raise type(error)(f"boot {boot.number} ({boot.name}): {error}") from None


def apart(obstacle: str) -> str:
    return f"the guests run one after another, as {obstacle}"
