"""Build commits: programs in the place where they will run, and kernels one after another."""

import os
import shlex
import shutil
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from kerntax.collect.children import status_behind_shell
from kerntax.collect.privileges import hand_over, make_folder
from kerntax.collect.targets.guest.kernel import TREE_IMAGES, Kernel, find_kernels, tree_of
from kerntax.explain.bisection import short
from kerntax.model.errors import InputError, MeasurementError
from kerntax.studies.bisect.processes import run_logged
from kerntax.studies.bisect.search import UnusableError
from kerntax.studies.bisect.worktrees import Worktrees, remove

_LEAST_FREE_BYTES = 64 << 20
_ENDED_FROM_OUTSIDE = signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP


class Builds(ABC):
    """`command` is the user's, for a shell. Each commit's output is kept in `logs`."""

    def __init__(
        self, worktrees: Worktrees, command: str | None, logs: Path, say: Callable[[str], None]
    ) -> None:
        self._worktrees, self._command, self._logs, self._say = worktrees, command, logs, say
        self.prefix = worktrees.repository.prefix

    @abstractmethod
    def have(self, commits: Sequence[str]) -> dict[str, Path]:
        """Where each of them is, once all are built. Raises UnusableError."""

    def _build(self, commit: str, tree: Path) -> None:
        if not (tree / self.prefix).is_dir():
            raise UnusableError(commit, f"has no folder {self.prefix}")
        if self._command:
            self._say(f"Building {short(commit)}")
            self._log(commit).unlink(missing_ok=True)
            self._run(commit, ["sh", "-c", self._command], tree / self.prefix)

    def _run(self, commit: str, command: Sequence[str | Path], folder: Path) -> None:
        """Only a failure that is the commit's own makes it unusable. Any other ends the search."""
        make_folder(self._logs)
        log = self._log(commit)
        if not (status := run_logged(command, folder, log)):
            return
        if shutil.disk_usage(self._worktrees.parent).free < _LEAST_FREE_BYTES:
            raise MeasurementError(f"the disk is too full to build in {folder}: make room")
        if (number := -status_behind_shell(status)) in _ENDED_FROM_OUTSIDE:
            ending = signal.Signals(number).name
            raise MeasurementError(
                f"the build of {short(commit)} was killed by {ending}: see {log}"
            )
        last = log.read_bytes()[-1000:].decode(errors="replace").strip().rpartition("\n")[2]
        said = f": {last[-200:]}" if last else ""
        raise UnusableError(commit, f"does not build (status {status}{said}). See {log}")

    def _log(self, commit: str) -> Path:
        return self._logs / f"{short(commit)}.log"


class ProgramBuilds(Builds):
    """A build may hold its own path, so it is never moved. All these paths are equally long.

    Each starts from nothing, because a missing dependency in a makefile would leave part of the
    commit before, and move the slowdown to an innocent commit.
    """

    incremental = False

    def have(self, commits: Sequence[str]) -> dict[str, Path]:
        parent = self._worktrees.parent
        notes = {note.read_bytes(): note.with_suffix("") for note in parent.glob("*.built")}
        places = {c: tree for c in commits if (tree := notes.get(_note(c, parent)))}
        trees = (parent / f"{number:02}" for number in count())
        for commit in [one for one in commits if one not in places]:
            places[commit] = tree = next(one for one in trees if one not in places.values())
            note = tree.with_suffix(".built")
            note.unlink(missing_ok=True)
            self._worktrees.check_out(tree, commit, clean=not self.incremental)
            self._build(commit, tree)
            note.write_bytes(_note(commit, parent))
            hand_over(note)
        for commit, tree in places.items():
            self._worktrees.git_dir(tree, commit)  # for a workload that runs git
        return {commit: places[commit] for commit in commits}


class KernelBuilds(Builds):
    """All are made in one tree, so only what changed is compiled. Each is then copied as a package.

    `place` is where a build leaves its kernel. If that is in the user's checkout, it stands for the
    same place in ours.
    """

    for_guest = True

    def __init__(
        self,
        worktrees: Worktrees,
        command: str | None,
        logs: Path,
        say: Callable[[str], None],
        place: str,
    ) -> None:
        self._tree, self._config = worktrees.parent / "linux", worktrees.parent / "config"
        given, top = Path(place).expanduser().resolve(), worktrees.repository.top
        self._ours = given.is_relative_to(top)
        self._place = self._tree / given.relative_to(top) if self._ours else given
        self._objects = _objects_of(self._place)
        if self._ours and not self._config.exists():
            _copy_if_there(_objects_of(given) / ".config", self._config)
        if command is None and not self._config.exists():
            raise InputError(
                f"{place} is no folder of this checkout with a .config, so kerntax cannot build "
                "the kernel. Configure it there, or give --build CMD"
            )
        super().__init__(worktrees, command or self._usual_command(), logs, say)

    def _usual_command(self) -> str:
        make = ["make", "-C", str(self._tree), f"-j{len(os.sched_getaffinity(0))}"]
        make += [f"O={self._objects}"] * (self._objects != self._tree)
        return f"{shlex.join(make)} olddefconfig && {shlex.join(make)}"

    def have(self, commits: Sequence[str]) -> dict[str, Path]:
        places = {commit: self._worktrees.parent / "kernels" / short(commit) for commit in commits}
        for commit, package in places.items():
            if not package.exists():
                self._pack(commit, self._made(commit), package)
        return places

    def _made(self, commit: str) -> Kernel:
        self._worktrees.check_out(self._tree, commit, clean=False)
        if self._ours:
            self._prepare()
        before = self._written()
        self._build(commit, self._tree)
        try:
            (kernel,) = find_kernels([str(self._place)], for_guest=self.for_guest)
        except InputError as error:
            raise UnusableError(commit, f"gives no kernel to boot: {error}") from None
        if before and before == self._written():
            raise UnusableError(
                commit,
                f"left {kernel.image} as it was, so that may be another commit's. Let --build "
                "remove it first, and name its folder by an absolute path",
            )
        return kernel

    def _written(self) -> dict[Path, int]:
        """When the image and each module last changed, in a place that is not ours to clear."""
        if self._ours:
            return {}
        try:
            (kernel,) = find_kernels([str(self._place)], for_guest=False)
        except InputError:
            return {}
        modules = folder.rglob("*.ko*") if (folder := kernel.modules or kernel.tree) else ()
        return {path: path.lstat().st_ctime_ns for path in (kernel.image, *modules)}

    def _prepare(self) -> None:
        """No earlier commit's image may pass for this one's, and no option that it lost stay so."""
        built = (self._objects / image for image in TREE_IMAGES)
        images = self._place, *built, *self._place.glob("boot/vmlinuz-*")
        for image in (one for one in images if one.is_file()):
            # Behind a link that a build has made, it may be anybody's.
            if image.parent.resolve() == image.parent and not self._worktrees.tracks(
                self._tree, image
            ):
                image.unlink()
        config = self._objects / ".config"
        if self._config.exists() and not self._worktrees.tracks(self._tree, config):
            make_folder(self._objects)
            _copy_if_there(self._config, config)

    def _pack(self, commit: str, kernel: Kernel, package: Path) -> None:
        partial = package.with_suffix(".partial")
        remove(partial)
        make_folder(partial / "boot")
        modules = partial / "lib/modules" / kernel.release
        for source, name in (kernel.image, "vmlinuz"), (kernel.config, "config"):
            if source:
                self._run(commit, ["cp", source, f"{name}-{kernel.release}"], partial / "boot")
        if kernel.modules:
            make_folder(modules.parent)
            self._run(
                commit, ["cp", "-a", "--reflink=auto", f"{kernel.modules}/.", modules], partial
            )
        elif kernel.tree and (kernel.tree / "modules.order").is_file():
            settings = f"INSTALL_MOD_PATH={partial}", "INSTALL_MOD_STRIP=1"
            self._run(commit, ["make", *settings, "modules_install"], kernel.tree)
        for link in modules / "build", modules / "source":  # to a tree that will have moved on
            if link.is_symlink():
                link.unlink()
        partial.rename(package)


def _note(commit: str, parent: Path) -> bytes:
    """What a finished build is known by. One that has been moved since is made again."""
    return os.fsencode(f"{commit} in {parent}\n")


def _objects_of(place: Path) -> Path:
    """The build tree, which may be named by its image."""
    return tree_of(place) or place


def _copy_if_there(source: Path, copy: Path) -> None:
    if source.is_file():
        shutil.copyfile(source, copy)
        hand_over(copy)
