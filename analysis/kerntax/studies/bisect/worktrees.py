"""Worktrees of our own. The user's repository lists them only while kerntax runs.

Every git command here names its git folder and its work tree. Left to find them, git could climb
to the user's checkout, in which ours may lie, and reset that.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from kerntax.collect.privileges import hand_over, make_folder
from kerntax.explain.bisection import short
from kerntax.model.errors import MeasurementError
from kerntax.studies.bisect.processes import git
from kerntax.studies.bisect.repository import Repository
from kerntax.studies.bisect.search import UnusableError


class Worktrees(AbstractContextManager["Worktrees"]):
    """The folders in `parent`. Their files outlast the block, so that a resumed build goes on."""

    def __init__(self, repository: Repository, parent: Path) -> None:
        self.repository, self.parent = repository, parent
        self._git_dirs: dict[Path, Path] = {}
        self._unlist()  # those of a run that was killed

    def __exit__(self, *_: object) -> None:
        self._unlist()

    def git_dir(self, folder: Path, commit: str) -> Path:
        """Make `folder` a worktree at `commit`, if it is none yet. No file in it changes."""
        if folder not in self._git_dirs:
            # git adds a worktree only in an empty folder.
            empty = self.parent / "new" / f"kerntax-{folder.name}"
            remove(empty)
            make_folder(folder)
            self.repository.ask("worktree", "add", "--detach", "--no-checkout", empty, commit)
            git_dir = Path(git("-C", empty, "rev-parse", "--absolute-git-dir"))
            for path, line in (
                (git_dir / "gitdir", os.fsencode(folder / ".git")),
                (folder / ".git", b"gitdir: " + os.fsencode(git_dir)),
            ):
                path.write_bytes(line + b"\n")
                hand_over(path)
            remove(empty.parent)
            self._git_dirs[folder] = git_dir
        return self._git_dirs[folder]

    def check_out(self, folder: Path, commit: str, *, clean: bool) -> None:
        """With its submodules. Unless `clean`, files keep their times and a build's files stay."""
        marker = folder.with_suffix(".checked-out")
        before = marker.read_text() if marker.exists() and not clean else ""
        if clean:
            remove(folder, keep=".git")
        if folder not in self._git_dirs and before:
            self.git_dir(folder, before)
            self._git(folder, "reset", "--quiet")  # an index, which shows what has to change
        self.git_dir(folder, commit)
        self._git(folder, "checkout", "--quiet", "--force", "--detach", commit)
        marker.write_text(commit)
        hand_over(marker)
        repository = self.repository
        sources = repository.own, repository.common
        _fill_submodules(commit, folder, self._git_dirs[folder], repository.top, sources)

    def tracks(self, folder: Path, path: Path) -> bool:
        return bool(self._git(folder, "--literal-pathspecs", "ls-files", "--", path))

    def _git(self, folder: Path, *words: str | Path) -> str:
        return _git_in(folder, self._git_dirs[folder], *words)

    def _unlist(self) -> None:
        """As `git worktree prune` would, but only for ours."""
        listed = self.repository.common / "worktrees"
        for entry in listed.glob("kerntax-*/gitdir"):
            with suppress(FileNotFoundError):  # another bisection's, which has just ended
                place = entry.parent / os.fsdecode(entry.read_bytes().removesuffix(b"\n"))
                if place.resolve().is_relative_to(self.parent):
                    shutil.rmtree(entry.parent)
        with suppress(OSError):
            listed.rmdir()
        self._git_dirs.clear()


def remove(folder: Path, keep: str | None = None) -> None:
    """With all that is in it, even the folders that a build has made read-only."""
    for place, names, _ in os.walk(folder):
        for path in (Path(place, name) for name in names):
            if not path.is_symlink() and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                path.chmod(0o700)
    for path in folder.iterdir() if folder.is_dir() else ():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != keep:
            path.unlink()
    if keep is None and folder.is_dir():
        folder.rmdir()


def _git_in(
    folder: Path, git_dir: Path, *words: str | Path, allowed: tuple[int, ...] = (0,)
) -> str:
    return git("-C", folder, "--git-dir", git_dir, "--work-tree", ".", *words, allowed=allowed)


def _fill_submodules(
    commit: str, folder: Path, git_dir: Path, theirs: Path, sources: tuple[Path, ...]
) -> None:
    """From the user's own copies, in `theirs` or under the git folders in `sources`.

    `git submodule update` would fetch each anew and write to the user's config. One that the user
    has never fetched stays empty, as it is in their checkout.
    """
    for name, path, wanted in _submodules(folder, git_dir):
        places = [theirs / path / ".git", *(source / "modules" / name for source in sources)]
        found = (git("rev-parse", "--resolve-git-dir", p, allowed=(0, 128)) for p in places)
        if not (source := next(filter(None, found), None)):
            continue
        inner = folder / path
        if not (inner / ".git").is_dir():
            remove(inner)
            git("clone", "--quiet", "--shared", "--no-checkout", "--", source, inner)
        try:
            _git_in(inner, inner / ".git", "checkout", "--quiet", "--force", "--detach", wanted)
        except MeasurementError:
            reason = f"needs commit {short(wanted)} of the submodule {path}: fetch it there"
            raise UnusableError(commit, reason) from None
        _fill_submodules(commit, inner, inner / ".git", theirs / path, (Path(source),))


def _submodules(folder: Path, git_dir: Path) -> Iterator[tuple[str, str, str]]:
    """The name, path and commit of each."""
    if not (folder / ".gitmodules").is_file():
        return
    query = "config", "--file", ".gitmodules", "--null", "--get-regexp", r"^submodule\..*\.path$"
    settings = _git_in(folder, git_dir, *query, allowed=(0, 1)).split("\0")[:-1]
    names = {path: key for key, _, path in (setting.partition("\n") for setting in settings)}
    for entry in _git_in(folder, git_dir, "ls-files", "--stage", "-z").split("\0"):
        facts, _, path = entry.partition("\t")
        if facts.startswith("160000 ") and path in names:
            name = names[path].removeprefix("submodule.").removesuffix(".path")
            yield name, path, facts.split()[1]
