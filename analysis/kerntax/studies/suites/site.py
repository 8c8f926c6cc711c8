"""What a suite's workloads find on a target: files, programs and free ports."""

import os
import random
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kerntax.collect.targets import Target
from kerntax.files.bundled import built_for
from kerntax.model.errors import InputError, MeasurementError
from kerntax.recording.suite_journal import Skip
from kerntax.studies.suites.expansion import Recipe, Workload, built_in_values
from kerntax.studies.suites.needs import Need, search_path
from kerntax.studies.suites.selection import Selection

# Below those that the kernel hands to clients, so that a load generator cannot take the server's.
_PORTS = range(20000, 32000)
_NO_PORT = f"no loopback port from {_PORTS[0]} to {_PORTS[-1]} is free"
_PYTHON = "python3"
# Takes a kind, a name and a PATH for each need, and prints the exit status of its test.
_TEST_NEEDS = f"""
program() {{
    case $1 in */*) [ -f "$1" ] && [ -x "$1" ]; return ;; esac
    for folder in $2; do program "$folder/$1" && return; done
    return 1
}}
module() {{
    PATH=$2 {_PYTHON} -c 'import importlib.util as u, sys; u.find_spec(sys.argv[1]).name' \\
        "${{1%%.*}}"
}}
file() {{ [ -e "$1" ]; }}
set -f; IFS=:
while [ $# -gt 0 ]; do ("$1" "$2" "$3") 2>/dev/null </dev/null; echo $? >&2; shift 3; done
"""


class Site:
    """On a target that shares this machine's files."""

    def __init__(self, target: Target, selection: Selection) -> None:
        self.target, self.selection = target, selection
        self.search_path = search_path(target.search_path)

    def skips(self, cpus: int) -> list[Skip]:
        if not self.target.own_programs:
            return self.selection.skips(cpus)
        skips = self.selection.skips(cpus, self._built_in(cpus), self._is_in_guest)
        where = " (the guest has only static programs and those in --guest-root)"
        return [replace(skip, reason=skip.reason + where) for skip in skips]

    def _is_in_guest(self, need: Need, path: str | None) -> bool:
        """Only a boot could tell which modules its Python has."""
        if need.kind != "program":
            return need.kind == "file" and need.is_installed(path)
        try:
            return self.target.check_program(need.name, path or self.search_path)
        except InputError:
            return False

    def recipe(self, workload: Workload, cpus: int, scratch: Path) -> Recipe:
        values = {"scratch": str(scratch), "port": str(self._free_port())}
        return workload.recipe(self._built_in(cpus) | values)

    def _built_in(self, cpus: int) -> dict[str, str]:
        programs = {"workloads": str(built_for(self.target.architecture, "workloads"))}
        python = {"python": _PYTHON} if self.target.own_programs else {}
        return built_in_values(self.selection.suite, cpus) | programs | python

    def _free_port(self) -> int:
        for port in random.sample(_PORTS, 1000):
            with suppress(OSError), socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
                return port
        raise MeasurementError(_NO_PORT)


class HostSite(Site):
    """It is sent what the suite names below {suite_dir} and {workloads}, and nothing more."""

    def __init__(self, target: Target, selection: Selection, user: str | None) -> None:
        super().__init__(target, selection)
        ours, named = super()._built_in(1), set()
        for workload in selection.chosen:
            named |= {Path(ours["suite_dir"], name) for name in workload.named_beside_suite()}
            named |= {Path(ours["workloads"])} if workload.mentions("{workloads}") else set()
        self._taken = sorted(path for path in named if path.exists())
        target.take_along([*map(_relative, self._taken)], user, tag="")

    def skips(self, cpus: int) -> list[Skip]:
        built_in = super()._built_in(cpus) | {"python": _PYTHON}
        asked: dict[tuple[Need, str], bool] = {}

        def is_met(need: Need, path: str | None) -> bool:
            if need.kind != "module" and self._is_sent(need.name):
                return need.is_installed(path)
            return asked.setdefault((need, path or self.search_path), True)

        self.selection.skips(cpus, built_in, is_met)  # to learn what to ask, all at once
        words = [word for need, path in asked for word in (need.kind, need.name, path)]
        statuses = self._ask(_TEST_NEEDS, words)
        if len(statuses) != len(asked):
            raise MeasurementError(f"cannot tell what the host has installed: {statuses[-1:]}")
        asked = {key: status == "0" for key, status in zip(asked, statuses, strict=True)}
        return self.selection.skips(cpus, built_in, is_met)

    def recipe(self, workload: Workload, cpus: int, scratch: Path) -> Recipe:
        moved = {
            name: str(self.target.there(self._as_sent(Path(value))))
            for name in workload.from_user
            if isinstance(value := workload.values.get(name), str) and self._is_sent(value)
        }
        return super().recipe(replace(workload, values={**workload.values, **moved}), cpus, scratch)

    def _built_in(self, cpus: int) -> dict[str, str]:
        values = super()._built_in(cpus) | {"python": _PYTHON}
        for name in "suite_dir", "workloads":
            values[name] = str(self.target.there(_relative(Path(values[name]))))
        return values

    def _is_sent(self, name: str) -> bool:
        path = Path(os.path.normpath(name))
        tops = (os.path.abspath(top) for top in (*self._taken, *self.target.sent))  # noqa: PTH100
        return path.is_absolute() and any(map(path.is_relative_to, tops))

    def _as_sent(self, path: Path) -> Path:
        """A file's place there depends on whether --send had its absolute path."""
        return path if any(map(path.is_relative_to, self.target.sent)) else _relative(path)

    def _free_port(self) -> int:
        rows = map(str.split, self._ask("cat /proc/net/tcp* /proc/net/udp* >&2", ()))
        used = {row[1].rpartition(":")[2] for row in rows if len(row) > 1}
        if free := [port for port in _PORTS if f"{port:04X}" not in used]:
            return random.choice(free)
        raise MeasurementError(_NO_PORT)

    def _ask(self, script: str, words: Sequence[str]) -> list[str]:
        lines: list[str] = []
        self.target.run(["sh", "-c", script, "sh", *words], lines.append)
        return lines


def _relative(path: Path) -> Path:
    return Path(os.path.relpath(path))
