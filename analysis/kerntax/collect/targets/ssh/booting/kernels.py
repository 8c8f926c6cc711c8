"""What `--kernel` means on a host: the release of a kernel that is installed there, or ours."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kerntax.collect.scratch import Scratch
from kerntax.collect.targets.guest.kernel import find_kernels, split_label
from kerntax.collect.targets.ssh.booting.methods import Method
from kerntax.collect.targets.ssh.booting.parcel import Parcel, parcel_of
from kerntax.collect.targets.ssh.booting.survey import BootFiles, Survey
from kerntax.collect.targets.ssh.connection import Connection
from kerntax.model.errors import InputError

_KEY_DIGITS = 12
_USUAL_INITRAMFS_BYTES = 64 << 20

Wish = str | Parcel | None
"""An installed release, a kernel to send, or the one that the host runs by itself."""


@dataclass(frozen=True)
class HostKernel:
    key: str
    """Tells it from every other kernel, even one of the same release."""
    release: str
    copies: Sequence[BootFiles] = ()
    """Where it is installed."""
    parcel: Parcel | None = None

    def installed_for(self, method: Method) -> BootFiles:
        """The copy that needs no copying, if there is one."""
        whole = [files for files in self.copies if files.initramfs] or self.copies
        return next((files for files in whole if all(map(method.reaches, files.all))), whole[0])

    def obstacle(self, method: Method) -> str | None:
        """Why `method` cannot boot it."""
        survey = method.survey
        if not self.parcel:
            away = [path for path in self.installed_for(method).all if not method.reaches(path)]
            return method.obstacle_to_copying(sum(map(survey.size_of, away))) if away else None
        if not self.parcel.signed and survey.get("secure_boot"):
            return f"Secure Boot is on, and the image of {self.release} is not signed"
        if not self.parcel.signed and survey.locked_down and method.name == "kexec":
            return f"the kernel is locked down, and the image of {self.release} is not signed"
        own = next(iter(survey.copies_of(survey.release)), None)
        archives = sum(map(survey.size_of, own.initramfs)) if own else _USUAL_INITRAMFS_BYTES
        return method.obstacle_to_copying(self.parcel.image.stat().st_size + archives)


class Wishes:
    """The kernels of `[LABEL=]KERNEL` arguments, by label. A single one needs no label."""

    def __init__(self, specs: Sequence[str]) -> None:
        self._scratch: list[Scratch] = []
        ours = iter(find_kernels([s for s in specs if not _names_release(s)], for_guest=False))
        found: list[tuple[str, Wish]] = []
        for spec in specs:
            if _names_release(spec):
                label, release = split_label(spec)
                found.append((label or release, release))
            else:
                kernel = next(ours)
                self._scratch.append(scratch := Scratch("kerntax-kernels-"))
                found.append((kernel.label, parcel_of(kernel, scratch.path)))
        for label, uses in Counter(label for label, _ in found).items():
            if uses > 1:
                raise InputError(f"two kernels are labelled '{label}': give each its own label")
        self.by_label: dict[str | None, Wish] = {label: wish for label, wish in found}  # noqa: C416
        if len(found) < 2:
            self.by_label = {None: found[0][1] if found else None}

    def close(self) -> None:
        for scratch in self._scratch:
            scratch.remove()


def resolve(wish: Wish, survey: Survey, connection: Connection) -> HostKernel:
    """Refuses a kernel that the host does not have, or cannot take."""
    host = connection.destination
    if not isinstance(wish, Parcel):
        return _installed(wish or survey.release, survey, host)
    if survey.arch != wish.architecture.machine:
        built_for = wish.architecture.name
        raise InputError(f"{host} is an {survey.arch} machine, and {wish.image} is for {built_for}")
    if not survey.has_files_of(wish.release):
        if wish.has_modules and not survey.get("generator"):
            raise InputError(
                f"{host} cannot make an initramfs for {wish.release}: install initramfs-tools, "
                "dracut or mkinitcpio there"
            )
        return HostKernel(wish.digest[:_KEY_DIGITS], wish.release, parcel=wish)
    for files in survey.copies_of(wish.release)[:1]:
        digest = connection.checked(f"read {files.image}", 'sha256sum <"$1"', files.image)
        if digest.startswith(wish.image_digest):
            return _installed(wish.release, survey, host)
    raise InputError(
        f"{host} has another kernel of the release {wish.release}, whose files must stay as they "
        "are. Give yours a release of its own, with CONFIG_LOCALVERSION"
    )


def _installed(release: str, survey: Survey, host: str) -> HostKernel:
    if not (copies := survey.copies_of(release)):
        raise InputError(
            f"{host} has no image of the kernel {release}. Give --kernel one that is installed "
            f"there ({', '.join(survey.releases()) or 'none was found'}), or the path of one here"
        )
    stamp = f"{release} {survey.stamp_of(copies[0].image)}"
    return HostKernel(hashlib.sha256(stamp.encode()).hexdigest()[:_KEY_DIGITS], release, copies)


def _names_release(spec: str) -> bool:
    place = split_label(spec)[1]
    return place[:1].isdigit() and "/" not in place and not os.path.lexists(place)
