"""The user's repository, which is only read, and git's bisection in a worktree of ours."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kerntax.explain.bisection import StepVerdict, short
from kerntax.model.errors import InputError, MeasurementError
from kerntax.studies.bisect.processes import git

_ONLY_SKIPPED_LEFT = 2  # the exit status of `git bisect`


@dataclass(frozen=True)
class Repository:
    """`prefix` leads from the `top` of the user's checkout to the working directory."""

    top: Path
    prefix: Path
    own: Path
    """The checkout's git folder, which has its HEAD."""
    common: Path
    """The git folder that all worktrees share."""

    @classmethod
    def here(cls) -> "Repository":
        questions = "--show-toplevel", "--show-prefix", "--absolute-git-dir", "--git-common-dir"
        try:
            top, prefix, own, common = (git("rev-parse", q, as_started=True) for q in questions)
        except MeasurementError as error:
            raise InputError(f"run this in the git checkout to bisect ({error})") from None
        return cls(Path(top), Path(prefix), Path(own), Path(common).resolve())

    def ask(self, *words: str | Path, text: str = "") -> str:
        return git("--git-dir", self.own, *words, text=text)

    def ends(self, good: str, bad: str) -> tuple[str, str]:
        """The commits that two revisions name."""
        good, bad = self._commit("--good", good), self._commit("--bad", bad)
        if good == bad:
            raise InputError(f"--good and --bad are both {short(good)}: name two commits")
        shared = git("--git-dir", self.own, "merge-base", good, bad, allowed=(0, 1))
        if shared == bad:
            raise InputError(
                "--bad is an ancestor of --good, so no commit between them can have made it "
                "slower. --good names the older, faster commit"
            )
        if not shared:
            raise InputError(
                "--good and --bad have no common ancestor. In a shallow clone, run "
                "`git fetch --unshallow`"
            )
        return good, bad

    def subjects(self, commits: Iterable[str]) -> dict[str, str]:
        listed = "".join(f"{commit}\n" for commit in dict.fromkeys(commits))
        found = self.ask("log", "--no-walk", "--stdin", "-z", "--format=%H%x00%s", text=listed)
        fields = found.encode(errors="surrogateescape").decode(errors="replace").split("\0")
        return dict(zip(fields[:-1:2], fields[1::2], strict=True))

    def _commit(self, option: str, revision: str) -> str:
        commit = revision
        try:
            for suffix in "", "^{commit}":  # apart, since `:/text` takes a suffix for more text
                commit = self.ask("rev-parse", "--verify", "--end-of-options", commit + suffix)
        except MeasurementError:
            commit = ""
        if not commit.isalnum():
            raise InputError(
                f"{option} '{revision}' is no commit here: give a hash, a tag or a branch"
            )
        return commit


class GitHistory:
    """A bisection belongs to one worktree. `git_dir` is ours, so the user's own is left alone."""

    def __init__(self, git_dir: Path, folder: Path, good: str, bad: str) -> None:
        self.good, self.bad = good, bad
        self._start: tuple[str | Path, ...] = "-C", folder, "--git-dir", git_dir, "--work-tree", "."
        self._newest_bad, self._goods, self._skipped = bad, [good], set[str]()
        git(*self._start, "bisect", "start", "--no-checkout", bad, good, "--")

    def candidates(self) -> list[str]:
        limits = self._newest_bad, "--not", *self._goods, "--"
        return git(*self._start, "rev-list", "--topo-order", *limits).split()

    def offer(self) -> str | None:
        commit = git(*self._start, "rev-parse", "BISECT_HEAD")
        return None if commit in (self._newest_bad, *self._goods, *self._skipped) else commit

    def mark(self, commit: str, verdict: StepVerdict) -> None:
        if verdict == "bad":
            self._newest_bad = commit
        elif verdict == "good":
            self._goods.append(commit)
        else:
            self._skipped.add(commit)
        git(*self._start, "bisect", verdict, commit, allowed=(0, _ONLY_SKIPPED_LEFT))

    def parents(self, commit: str) -> list[str]:
        return git(*self._start, "rev-parse", f"{commit}^@").split()
