"""What a host's target asks of whatever reboots it. The package `booting` implements this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath

from kerntax.model.boot_schedule import Boot
from kerntax.model.notices import Notice


class Rebooter(ABC):
    """Making one changes nothing on the host. The target holds the host from `begin` on."""

    kernels: Collection[str | None] = (None,)
    """As `Target.kernels`."""

    @abstractmethod
    def revive(self) -> None:
        """Wait for a silent host, and cycle its power if the user has said how."""

    @abstractmethod
    def begin(self, state: PurePosixPath, proof: PurePosixPath) -> None:
        """Note how the host is, or read that from `state`, and refuse what cannot be done there.

        `state` is root's private folder on the host, and outlasts reboots. After a campaign that
        died, it holds what that one left. While it is not empty, the host counts as changed.
        Once the file `proof` is gone, the host is no longer ours to change.
        """

    def use_kernels(self, specs: Sequence[str]) -> None:
        """As `Target.use_kernels`."""
        raise NotImplementedError

    @abstractmethod
    def check(self, boot: Boot) -> None:
        """As `Target.check`."""

    @abstractmethod
    def enter(self, boot: Boot, folder: Path) -> None:
        """Boot the host afresh, whatever state the last boot left it in, and let it settle.

        Raises BootError if this boot failed and the host is back, and DownError if it is not.
        `folder` is the one to which results come back.
        """

    @abstractmethod
    def restore(self) -> str | None:
        """Put the host back as it was. Gives a sentence that says so, if anything had changed.

        Raises KerntaxError if that failed. The host then stays locked, and `state` is kept.
        """

    @abstractmethod
    def fingerprint(self, boot: Boot) -> str:
        """The kernel and the arguments of `boot`, the same in whichever boot the host is now."""

    @abstractmethod
    def seek(self, fits: Callable[[], bool]) -> str | None:
        """As `Target.seek`. Gives the release, if it has changed to another."""

    @abstractmethod
    def caveats(self) -> Sequence[Notice]:
        """The warnings about the present boot, to be stored in its recordings."""
