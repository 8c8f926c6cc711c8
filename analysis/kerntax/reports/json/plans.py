"""The JSON of what is still to be run: the boots of a ladder, and `suite --list`."""

from collections.abc import Mapping

from msgspec import Struct

from kerntax.model.boot_schedule import Boot
from kerntax.model.placeholders import Value


class BootJson(Struct):
    modes: list[str]
    kernel_arguments: tuple[str, ...]
    command: str


class BootsJson(Struct):
    boots: list[BootJson]
    compare: str


class NeedJson(Struct):
    kind: str
    name: str
    package: str | None
    hint: str | None
    missing: bool


class WorkloadJson(Struct):
    name: str
    group: str
    parameters: Mapping[str, Value]
    values: Mapping[str, Value]
    needs: list[NeedJson]


class SuiteJson(Struct):
    name: str
    description: str
    file: str
    needs: list[NeedJson]
    workloads: list[WorkloadJson]


class SuiteListJson(Struct):
    suites: list[SuiteJson]


def boots_json(commands: Mapping[Boot, str], last: str) -> BootsJson:
    boots = [
        BootJson([mode.name for mode in boot.modes], boot.kernel_arguments, command)
        for boot, command in commands.items()
    ]
    return BootsJson(boots, last)
