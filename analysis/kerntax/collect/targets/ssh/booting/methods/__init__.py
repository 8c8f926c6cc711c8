"""Ways to boot a kernel once, so that the boot after it is the host's own again.

A method only writes shell scripts. They run as root under `set -e`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import PurePosixPath
from shlex import quote
from typing import ClassVar

from kerntax.collect.targets.ssh.booting.survey import BootFiles, Survey

ENTRY = "kerntax-once"
UNUSED = "the entry was not used up"
"""What `disarming` prints if the boot loader has not cleared its next-boot setting."""

# systemd would kexec if a kernel is loaded, and restart only user space if /run/nextroot exists.
# Debian's kexec-tools can turn each reboot into a kexec that keeps the present command line.
THROUGH_FIRMWARE = """
if grep -qs '^LOAD_KEXEC=.*true' /etc/default/kexec /etc/default/kexec.d/*; then
    [ ! -e /etc/init.d/kexec-load ] || : >/no-kexec-reboot
fi
if [ -d /run/systemd/system ]; then
    SYSTEMCTL_SKIP_AUTO_KEXEC=1 SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1 systemctl --no-block reboot
else
    reboot
fi
"""


class Method(ABC):
    name: ClassVar[str]
    """As --boot-method takes it."""
    title: ClassVar[str]
    surveying: ClassVar[str]
    """Prints the facts that it needs, with the functions of `survey.SCRIPT`."""
    restarting: ClassVar[str] = THROUGH_FIRMWARE
    """Begins a clean shutdown that ends in the armed boot."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey

    @abstractmethod
    def obstacle(self) -> str | None:
        """Why the host cannot be booted this way."""

    def doubt(self) -> str | None:
        """Why it is used only if the user asks for it."""
        return None

    def pending(self) -> str | None:
        """The command that cancels a next boot which somebody else has arranged, if one is."""
        return None

    def reaches(self, path: PurePosixPath) -> bool:
        """Whether it can boot that file where it is."""
        return True

    def obstacle_to_copying(self, size: int) -> str | None:
        """Why files of that size, which it does not reach, cannot be copied to where it does."""
        return None

    def obstacle_to_argument(self, argument: str) -> str | None:
        return None

    @abstractmethod
    def arming(self, files: BootFiles, words: Sequence[str]) -> str:
        """Arranges the next boot, once `disarming` has run."""

    @abstractmethod
    def disarming(self) -> str:
        """Takes back all that `arming` did, however far that came, and is harmless otherwise."""


class Loader(Method):
    """A boot loader, which reads the files of one partition."""

    @property
    @abstractmethod
    def partition(self) -> PurePosixPath:
        """Where that is mounted."""

    @property
    def staging(self) -> PurePosixPath:
        """Holds one kernel at a time, from the arming until that boot has come up."""
        return self.partition / ENTRY

    def obstacle_to_copying(self, size: int) -> str | None:
        if size <= (room := self.survey.room(f"{self.name}_room")):
            return None
        return f"{self.partition} has {room >> 20} MiB free, and a kernel needs {(size >> 20) + 1}"

    def staged(self, files: BootFiles) -> tuple[str, list[PurePosixPath]]:
        """A script that copies what it does not reach, and each file's path in the partition."""
        lines, paths = [], []
        for number, path in enumerate(files.all):
            place = path
            if not self.reaches(path):
                place = self.staging / (f"initrd{number}" if number else "linux")
                lines.append(f"mkdir -p {quoted(self.staging)}; cp {quoted(path)} {quoted(place)}")
            paths.append("/" / place.relative_to(self.partition))
        return "\n".join(lines), paths


def quoted(path: PurePosixPath) -> str:
    return quote(str(path))
