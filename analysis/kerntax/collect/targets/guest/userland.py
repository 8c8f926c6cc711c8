"""The programs of a guest that does not run this machine's.

Its root is made of layers, which init.sh stacks: the user's folder if there is one, then busybox's
commands, and last the host's files without those in `HIDDEN`.
"""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from kerntax.collect.scratch import Scratch
from kerntax.collect.targets.guest import initramfs
from kerntax.files.programs import read_program
from kerntax.model.architectures import Architecture
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice

HIDDEN = ("bin", "sbin", "usr/bin", "usr/sbin")

_APPLET_NAMES = re.compile(rb"\[\0\[\[\0(?:[\w.+-]+\0)+")  # it cannot be run here, to list them
_MOST_LINKS = 40  # as in the kernel
_MOST_INTERPRETERS = 5


class Userland:
    """`root` is the user's folder."""

    def __init__(self, architecture: Architecture, root: Path | None) -> None:
        self.architecture, self.root = architecture, root
        self._scratch = Scratch("kerntax-tools-")
        self.tools = self._scratch.path / "tools"
        self._busybox = self.tools / "usr/bin/busybox"
        self._stand_ins: set[str] = set()
        self._fill_tools(initramfs.busybox(architecture))

    def _fill_tools(self, busybox: Path) -> None:
        listed = _APPLET_NAMES.search(busybox.read_bytes())
        applets = listed[0].decode().split("\0")[:-1] if listed else ["env", "nice", "sh"]
        for folder in HIDDEN:
            (self.tools / folder).mkdir(parents=True)
        shutil.copy(busybox, self._busybox)
        for name in {*applets} - {"busybox"}:
            for folder in "bin", "usr/bin":
                (self.tools / folder / name).symlink_to("/usr/bin/busybox")

    def check(self, word: str, search_path: str) -> bool:
        """Whether the guest has a program. Refuses one that only the host could run."""
        found = self._program(word, search_path)
        if found is None and shutil.which(word, path=search_path):
            raise self._refusal(f"cannot run this machine's {word}")
        if found is None:
            return False
        self._check_file(word, found, search_path)
        if found == self._busybox and Path(word).name not in ("sh", "busybox"):
            self._stand_ins.add(Path(word).name)
        # Its shell runs its own commands whatever the PATH has.
        is_applet = "/" not in word and os.path.lexists(self.tools / "bin" / word)
        if is_applet and found != self._busybox == self._file("/bin/sh"):
            raise InputError(f"in the guest, {word} could be busybox's: name it by its path")
        return True

    def notices(self) -> Sequence[Notice]:
        """About the programs that were checked."""
        if not self._stand_ins:
            return ()
        message = (
            f"the guest ran busybox's {', '.join(sorted(self._stand_ins))}, which may do other "
            "work than the usual program. For that one, give a static build or --guest-root."
        )
        return (Notice("busybox-stood-in", message),)

    def _check_file(self, word: str, file: Path, search_path: str) -> None:
        subject = word
        for _ in range(_MOST_INTERPRETERS):
            program = read_program(file)
            if (built_for := program.architecture) and built_for is not self.architecture:
                raise self._refusal(f"cannot run {subject}, which is for {built_for.name}")
            if not program.interpreter:
                return
            needed, *arguments = program.interpreter
            if Path(needed).name == "env":
                needed = next((w for w in arguments if w[0] != "-" and "=" not in w), needed)
            if (found := self._program(needed, search_path)) is None:
                raise self._refusal(f"has no {needed}, which {word} needs")
            file, subject = found, f"{word} with {needed}"

    def _refusal(self, problem: str) -> InputError:
        name = self.architecture.name
        remedy = f"install it in {self.root}" if self.root else f"an {name} system as --guest-root"
        return InputError(f"the {name} guest {problem}. Give a static {name} program, or {remedy}")

    def _program(self, word: str, search_path: str) -> Path | None:
        folders = [""] if "/" in word else search_path.split(os.pathsep)
        files = (self._file(Path.cwd() / folder / word) for folder in folders)
        runnable = (f for f in files if f and os.path.isfile(f) and os.access(f, os.X_OK))  # noqa: PTH113
        return next(runnable, None)

    def _file(self, path: Path | str) -> Path | None:
        """The host's file that the guest finds at an absolute path, with links followed there."""
        here, rest, links = PurePosixPath("/"), list(PurePosixPath(path).parts), 0
        while rest:
            part = rest.pop(0)
            step = here.parent if part == ".." else here / part
            if (entry := self._entry(step)) is None or links > _MOST_LINKS:
                return None
            if entry.is_symlink():
                rest[:0], links = entry.readlink().parts, links + 1
            else:
                here = step
        return self._entry(here)

    def _entry(self, path: PurePosixPath) -> Path | None:
        inside = PurePosixPath(*path.parts[1:])
        hidden = any(map(inside.is_relative_to, HIDDEN))
        for layer in filter(None, (self.root, self.tools, None if hidden else Path("/"))):
            # A folder in a higher layer covers a link of the same name, and all behind it.
            above = (os.path.islink(layer / parent) for parent in inside.parents[:-1])  # noqa: PTH114
            if os.path.lexists(layer / inside) and not any(above):
                return layer / inside
        return None
