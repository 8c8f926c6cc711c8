"""Record one workload on a target, with its scratch folder, setup and teardown.

A shell script takes those steps, because a target may have no Python, or barely run it.
"""

import os
import shlex
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.children import status_behind_shell
from kerntax.collect.scratch import Scratch
from kerntax.collect.targets import Target
from kerntax.model.errors import KerntaxError, MeasurementError
from kerntax.studies.series import Report
from kerntax.studies.suites.expansion import Recipe

_MARK = f"kerntax-failed-{os.urandom(8).hex()}"  # no workload's output can pass for it
_STAGES = {
    "scratch": "making its scratch folder (see --scratch)",
    "setup": "its setup",
    "teardown": "its teardown",
    "cleanup": "removing its scratch folder",
}


@dataclass(frozen=True)
class Job:
    """`record` is the recorder's whole command line. All else runs as `user`, as in --user."""

    recipe: Recipe
    scratch: Path
    record: Sequence[str]
    user: str | None
    search_path: str


def run_job(target: Target, job: Job, lock: int, report: Report) -> str | None:
    """Gives what went wrong with the workload, if anything did."""
    transcript = recorder.Transcript(lambda done, total, text: report(done / max(total, 1), text))
    failures: list[tuple[str, int, list[str]]] = []  # a stage, its status and its output
    last_lines: deque[str] = deque(maxlen=5)

    def take(line: str) -> None:
        if line.startswith(_MARK):
            _, stage, status = line.split()
            failures.append((stage, int(status), []))
        elif line:
            last_lines.append(line)
            (failures[-1][2].append if failures else transcript.take)(line)

    report(0, "setting up")
    with Scratch("kerntax-suite-") as folder:
        script = folder / "run"
        program = target.put(recorder.executable(target.architecture))
        script.write_bytes(os.fsencode(_script(job, program)))
        if status := target.run(["/bin/sh", str(target.put(script))], take, lock):
            said = " ".join(last_lines) or f"status {status}"
            raise MeasurementError(f"the shell that runs the workload ended early: {said}")
    return "\n".join(_reason(*failure, transcript) for failure in failures) or None


def _script(job: Job, program: Path) -> str:
    recipe, path = job.recipe, job.search_path
    env = [f"{name}={value}" for name, value in {"PATH": path, **recipe.env}.items()]
    writes = (shlex.join(["put", name, text]) for name, text in recipe.files.items())
    lines = [
        f"mark={_MARK} scratch={shlex.quote(str(job.scratch))}",
        f"recorder={shlex.quote(str(program))} user={shlex.quote(job.user or '')}",
        f"write_files() {{ {' && '.join(writes) or ':'}; }}",
        f"record() {{ export PATH={shlex.quote(path)}; exec {shlex.join(job.record)} <&3 3<&-; }}",
    ]
    for stage in "setup", "teardown":
        text = recipe.texts.get(stage)
        body = shlex.join(["as_user", *env, "/bin/sh", "-c", text]) if text else ":"
        lines.append(f"{stage}() {{ {body}; }}")
    return "\n".join([*lines, files(__package__).joinpath("steps.sh").read_text()])


def _reason(stage: str, status: int, lines: list[str], transcript: recorder.Transcript) -> str:
    if stage in _STAGES:
        output = "\n".join(lines).expandtabs()
        said = f"The end of its output:\n{output}" if output else "It printed nothing"
        return f"{_STAGES[stage]} ended with exit status {status}. {said}"
    try:
        transcript.check(status_behind_shell(status))
    except KerntaxError as error:
        return str(error)
    return f"{recorder.NAME} failed"
