"""The workloads of a suite that the user chose."""

from collections.abc import Mapping, Sequence

from kerntax.recording.suite_journal import Skip
from kerntax.studies.suites.definition import find_suite
from kerntax.studies.suites.expansion import (
    IsMet,
    Workload,
    built_in_values,
    expand,
    parse_settings,
    select,
)
from kerntax.studies.suites.needs import Need


class Selection:
    """`word` names a suite. `settings` and `only` are the words of --set and --only."""

    def __init__(
        self, word: str, quick: bool, settings: Sequence[str], only: Sequence[str]
    ) -> None:
        self.suite, self.quick = find_suite(word), quick
        self.all = expand(self.suite, quick=quick, settings=parse_settings(settings, self.suite))
        self.chosen = select(self.all, only)

    def needs(self, cpus: int = 1) -> dict[Workload, dict[Need, bool]]:
        """What each chosen workload needs, and whether that is met."""
        built_in = built_in_values(self.suite, cpus)
        return {workload: workload.needs(built_in) for workload in self.chosen}

    def skips(
        self,
        cpus: int = 1,
        built_in: Mapping[str, str] | None = None,
        is_met: IsMet = Need.is_installed,
    ) -> list[Skip]:
        """The chosen workloads that cannot run: here, unless told otherwise."""
        built_in = built_in or built_in_values(self.suite, cpus)
        return [
            Skip(workload.name, "; ".join(need.complaint for need in needs if not needs[need]))
            for workload in self.chosen
            if not all((needs := workload.needs(built_in, is_met)).values())
        ]
