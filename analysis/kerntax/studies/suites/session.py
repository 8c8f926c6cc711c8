"""One `kerntax suite` command's work on a folder of results, wherever its workloads run."""

import random
import shlex
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kerntax.model.errors import MeasurementError
from kerntax.model.modes import Mode
from kerntax.model.notices import Notice
from kerntax.recording.suite_journal import BootEntry
from kerntax.studies.suites.definition import SHELL_KEYS
from kerntax.studies.suites.expansion import Recipe, Workload
from kerntax.studies.suites.script import Follower, Job
from kerntax.studies.suites.store import Store

# Below those that the kernel hands to clients, so that a load generator cannot take the server's.
_PORTS = range(20000, 32000)
_RECORDERS_KEYS = ("server", "ready", "prepare", "tick", "ops", "ops_pattern")

Todo = Sequence[tuple[Workload, Sequence[Mode]]]


@dataclass(frozen=True)
class Request:
    """What the user asked for, beside the modes.

    `arguments` are for every recording. `options` are those of them that all boots must share.
    `cpu` is for the workloads that ask for one, and None if the user chose the CPUs.
    """

    workloads: Sequence[Workload]
    built_in: Mapping[str, str]
    arguments: Sequence[str]
    options: dict[str, str]
    label: str | None
    cpu: int | None
    scratch: Path
    account: tuple[int, int]


@dataclass
class Session:
    """`on_failure` hears of a failed workload at once, since the suite may go on for hours."""

    store: Store
    request: Request
    on_failure: Callable[[Workload, str], None]
    recorded: int = 0
    kept: int = 0
    failed: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def todo(self, boot: BootEntry, modes: Sequence[Mode]) -> Todo:
        """The workloads that this boot lacks, each with the modes that it lacks."""
        lacking = self.store.lacking(boot, self.request.workloads, modes)
        self.kept += len(self.request.workloads) - len(lacking)
        return list(lacking.items())

    def job(
        self, boot: BootEntry, workload: Workload, program: Sequence[str], modes: Sequence[Mode]
    ) -> Job:
        """`program` records, and is given the options."""
        request = self.request
        scratch = request.scratch / self.store.scratch_name
        own = {"scratch": str(scratch), "port": str(free_port())}
        pinned = workload.template.one_cpu and request.cpu is not None
        recipe = workload.recipe({**request.built_in, **own})
        command, texts = _in_its_environment(recipe)
        options = {
            "output": self.store.clear_place(boot, workload),
            "workload": workload.name,
            "label": boot.label,
            "cpus": request.cpu if pinned else None,
            **{key.replace("_", "-"): texts.get(key) for key in _RECORDERS_KEYS},
        }
        words = (
            *(f"--{name}={value}" for name, value in options.items() if value is not None),
            *(f"--mode={mode.text}" for mode in modes),
        )
        return Job(recipe, scratch, [*program, *words, *request.arguments, "--", *command])

    def follower(
        self,
        boot: BootEntry,
        workloads: Sequence[Workload],
        on_progress: Callable[[float, str], None],
        interrupted: Callable[[], bool] = lambda: False,
    ) -> Follower:
        """For the script of `workloads`. Progress is counted in workloads."""

        def progress(number: int, share: float, text: str) -> None:
            on_progress(number + share, f"{workloads[number].name}: {text}")

        def end(number: int, failure: str | None) -> None:
            if not interrupted():
                self.note(boot, workloads[number], failure)

        return Follower(progress, end)

    def note(self, boot: BootEntry, workload: Workload, failure: str | None) -> None:
        """Keep the outcome of one recording."""
        self.store.note_outcome(boot, workload, failure)
        if failure:
            self.failed.append(workload.name)
            self.on_failure(workload, failure)
        else:
            self.recorded += 1


def _in_its_environment(recipe: Recipe) -> tuple[Sequence[str], Mapping[str, str]]:
    """The recorder is root, so a suite's variables must reach the workload without passing it."""
    if not recipe.env:
        return recipe.command, recipe.texts
    variables = [f"{name}={value}" for name, value in recipe.env.items()]
    export = shlex.join(["export", *variables])
    lines = {key: f"{export}; {text}" for key, text in recipe.texts.items() if key in SHELL_KEYS}
    # env would take such a program for one more variable.
    launcher = ["/usr/bin/nice", "-n", "0", "--"] if "=" in recipe.command[0] else []
    return ["/usr/bin/env", *variables, *launcher, *recipe.command], {**recipe.texts, **lines}


def free_port() -> int:
    """A loopback port that nothing uses now."""
    for port in random.sample(_PORTS, 1000):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise MeasurementError(f"no loopback port from {_PORTS[0]} to {_PORTS[-1]} is free")
