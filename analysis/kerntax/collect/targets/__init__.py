"""Somewhere to record: it boots a kernel, takes files, runs commands and gives files back.

To add one, subclass `Target`, choose it in cli/study_options.py, and add it to the fixture of
tests/guest/test_targets.py, which holds every target to what is promised here.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import MappingProxyType
from typing import Literal

from kerntax.collect.children import OnLine
from kerntax.machine import Machine
from kerntax.model.architectures import NATIVE, Architecture
from kerntax.model.boot_schedule import Boot
from kerntax.model.notices import Notice

Pairing = Literal["slices", "rounds"]


class Turns(ABC):
    """What `Target.run_in_turns` asks and tells. Each boot runs one recorder."""

    @abstractmethod
    def booting(self, boot: Boot) -> None: ...

    @abstractmethod
    def command(self, boot: Boot) -> Sequence[str]:
        """The recorder's command line. It is asked for inside `boot`."""

    @abstractmethod
    def hear(self, boot: Boot, line: str) -> None:
        """A line of the recorder's standard error."""

    @abstractmethod
    def agree(self, obstacle_to_slices: str | None) -> Pairing | None:
        """Once each has warmed up alone. None lets them finish one after another."""

    @abstractmethod
    def ended(self, boot: Boot, status: int) -> None:
        """If this raises, the other boots end too."""


class Target(ABC):
    """Files and commands are for inside `boot`, or for any time if the target is `booted`.

    The defaults of `put`, `place` and `fetch` suit a target that shares this machine's files.
    """

    booted: Machine | None = None
    """The boot that it stays in. None if it boots afresh each time."""
    kernels: Collection[str | None] = (None,)
    """The labels of the kernels that it can boot. A single one needs none."""
    architecture: Architecture = NATIVE
    cpus: Sequence[int]
    """Where workloads may run. One that needs a single CPU gets the last."""
    uid: int
    """Whom commands run as."""
    notices: Sequence[Notice] = ()
    """What the user should hear about the boots so far, whether or not they finished."""

    local = False
    """Whether it is this machine, in this boot."""
    may_be_emulated = False
    shares_files = True
    """If not, it has programs and users of its own, and is `held` for all that it is asked."""
    own_programs = False
    """Whether it has other programs than ours, though it `shares_files`."""
    sent: Sequence[Path] = ()
    """What the user named for it to be sent."""
    search_path: str | None = None
    """Its commands' PATH, unless that is ours."""
    settings: Mapping[str, object] = MappingProxyType({})
    """Its options that a resumed campaign must repeat, beyond those in `fingerprint`."""
    attempts = 1
    """How often to try a boot that ends in a BootError."""

    def held(self, folder: Path) -> AbstractContextManager[object]:
        """Have it to ourselves for a campaign, and leave it as it was. All else goes in the block.

        `folder`, where the results go, tells a campaign's resumption from another campaign.
        Blocks may nest, and the outermost counts.
        """
        return nullcontext()

    def use_kernels(self, specs: Sequence[str]) -> None:
        """Boot these `[LABEL=]IMAGE`s from now on. It is only for one that is not `booted`."""
        raise NotImplementedError

    def check(self, boot: Boot) -> None:  # noqa: B027 - most targets have nothing to refuse
        """Refuse now a boot that could not be made later."""

    def check_program(self, word: str, search_path: str) -> bool:
        """Refuse a program that it is known not to run. True if it is known to have it."""
        return False

    @abstractmethod
    def boot(self, boot: Boot, folder: Path) -> AbstractContextManager[object]:
        """Stay in `boot` for the length of the block. Results are to come back to `folder`."""

    def take_along(self, paths: Sequence[Path], user: str | None, tag: str) -> Mapping[str, str]:
        """Let `user`'s commands find `paths` and those that are `sent`, from the next boot on.

        Gives a digest of each file that has to be copied. Only what was placed under the same
        `tag` can be recovered, and nothing under an empty one.
        """
        return {}

    def there(self, path: Path) -> Path:
        """The absolute path under which commands find what was taken along."""
        return path.absolute()

    def put(self, path: Path) -> Path:
        """Hand it one of our files. Gives the path under which commands find it."""
        return path.absolute()

    @abstractmethod
    def run(self, command: Sequence[str], on_line: OnLine, lock: int | None = None) -> int:
        """Run a command with our standard input. Gives its exit status, or -N after signal N.

        `on_line` gets each line of its standard error as it comes; standard output is not kept.
        If the command can outlive us, the descriptor `lock` stays open until it ends. Raises
        MeasurementError if the target dies, and KeyboardInterrupt if the user stopped it.
        """

    def obstacle_to_turns(self, boots: int) -> str | None:
        """Why so many boots cannot be alive at once, or None if `run_in_turns` can make them."""
        return "the machine can be in only one boot at a time"

    def run_in_turns(self, boots: Sequence[Boot], folder: Path, turns: Turns) -> None:
        """Make `boots` together, with only one at work at any moment."""
        raise NotImplementedError

    def place(self, path: Path) -> Path:
        """Where a command must write what is to become `path`, within the boot's `folder`."""
        return path.resolve()

    def fetch(self, path: Path) -> None:  # noqa: B027 - a shared folder already has it
        """Bring back what was written to `place(path)`, whole or not at all."""

    def recover(self, path: Path) -> None:  # noqa: B027 - likewise
        """Before a boot is made again: fetch its recording, if that was finished after all."""

    @abstractmethod
    def fingerprint(self, boot: Boot) -> str:
        """Equal for boots whose runs may be pooled. Suites store its digest: keep its form."""

    def seek(self, fits: Callable[[], bool]) -> None:  # noqa: B027 - most have no choice
        """Where the user named no kernel, take the one whose fingerprints `fits` accepts."""

    @abstractmethod
    def medium(self, folder: Path) -> str:
        """What holds the files that commands write in `folder`: see `BootEntry.scratch_in`."""

    def caveats(self, machines: Iterable[Machine]) -> Sequence[Notice]:
        """Warnings for the recordings of one kernel, given what they ran on."""
        return ()
