"""The shell script that records workloads, and the reading of what it reports.

It is a script because Python barely runs in an emulated guest. This machine runs the same one.
"""

import os
import pwd
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from kerntax.collect import recorder
from kerntax.model.errors import KerntaxError
from kerntax.studies.suites.expansion import Recipe
from kerntax.studies.suites.needs import search_path

_MARK = f"kerntax-step-{os.urandom(8).hex()}"  # no workload's output can pass for it
_STAGES = {
    "scratch": "making its scratch folder (see --scratch)",
    "setup": "its setup",
    "teardown": "its teardown",
    "cleanup": "removing its scratch folder",
}


@dataclass(frozen=True)
class Job:
    """One recording. `record` is the recorder's whole command line."""

    recipe: Recipe
    scratch: Path
    record: Sequence[str]


@contextmanager
def script_for(jobs: Sequence[Job], account: tuple[int, int] | None) -> Iterator[list[str]]:
    """The command that runs `jobs`. All but the recorder runs as `account`, or else as we do."""
    become, identity = _becoming(*account) if account else ("", [])
    lines = [f"mark={_MARK}", f"become={shlex.quote(become)}"]
    lines.append(files(__package__).joinpath("steps.sh").read_text())
    for number, job in enumerate(jobs):
        lines += *_functions(job, identity), f"workload {number} {shlex.quote(str(job.scratch))}"
    # Not in TMPDIR, which may be somewhere that a guest does not see.
    with tempfile.TemporaryDirectory(prefix="kerntax-suite-", dir="/tmp") as folder:
        script, log = Path(folder, "run"), Path(folder, "run.log")
        script.write_bytes(os.fsencode("\n".join([*lines, "finish\n"])))
        log.touch()
        log.chmod(0o666)  # a setup may reopen it as /dev/stderr
        yield ["/bin/sh", str(script)]


def _becoming(uid: int, gid: int) -> tuple[str, list[str]]:
    groups, identity = "--clear-groups", []
    with suppress(KeyError):
        entry = pwd.getpwuid(uid)
        groups = "--groups=" + ",".join(map(str, os.getgrouplist(entry.pw_name, gid)))
        identity = [f"HOME={entry.pw_dir}", f"USER={entry.pw_name}", f"LOGNAME={entry.pw_name}"]
    return f"setpriv --reuid={uid} --regid={gid} {groups}", identity


def _functions(job: Job, identity: Sequence[str]) -> Iterator[str]:
    recipe = job.recipe
    env = [f"{name}={value}" for name, value in {"PATH": search_path(), **recipe.env}.items()]
    writes = (shlex.join(["put", name, text]) for name, text in recipe.files.items())
    yield f"write_files() {{ {' && '.join(writes) or ':'}; }}"
    for function, key in ("set_up", "setup"), ("tear_down", "teardown"):
        text = recipe.texts.get(key)
        body = shlex.join(["as_user", *identity, *env, "/bin/sh", "-c", text]) if text else ":"
        yield f"{function}() {{ {body}; }}"
    path = shlex.quote(search_path())
    yield f"record() {{ export PATH={path}; exec {shlex.join(job.record)} <&3 3<&-; }}"


class Follower:
    """Sorts the script's standard error into each job's progress and its failures."""

    def __init__(
        self,
        on_progress: Callable[[int, float, str], None],
        on_end: Callable[[int, str | None], None],
    ) -> None:
        self._on_progress, self._on_end = on_progress, on_end
        self.current: int | None = None
        self.stray: list[str] = []
        self._failures: list[str] = []
        self._output: list[str] | None = None
        self._transcript = recorder.Transcript(self._progress)

    def take(self, line: str) -> None:
        """Take one line."""
        text, mark, event = line.rstrip("\n").partition(_MARK)
        if text and self._output is not None:
            self._output.append(text)
        elif text and self.current is not None:
            self._transcript.take(text)
        elif text:
            self.stray.append(text)
        match event.split() if mark else []:
            case ["begin", number]:
                self.current, self._failures = int(number), []
                self._transcript = recorder.Transcript(self._progress)
                self._progress(0, 1, "setting up")
            case ["output"]:
                self._output = []
            case ["failed", stage, status]:
                self._failures.append(self._reason(stage, int(status)))
                self._output = None
            case ["end"] if self.current is not None:
                self._on_end(self.current, "\n".join(self._failures) or None)
                self.current = None

    def _progress(self, done: int, total: int, text: str) -> None:
        self._on_progress(self.current or 0, done / max(total, 1), text)

    def _reason(self, stage: str, status: int) -> str:
        if stage in _STAGES:
            output = "\n".join(self._output or ()).expandtabs()
            said = f"The end of its output:\n{output}" if output else "It printed nothing"
            return f"{_STAGES[stage]} ended with exit status {status}. {said}"
        try:
            self._transcript.check(recorder.status_behind_shell(status))
        except KerntaxError as error:
            return str(error)
        return f"{recorder.NAME} failed"
