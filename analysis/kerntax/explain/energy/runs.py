"""The energy of one mode's bare runs."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from kerntax.explain.energy.integration import integrate
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.timing.watt_log import WattLog

WATT_LOG = "watt-log"


@dataclass(frozen=True, eq=False)
class RunEnergy:
    """`joules` is indexed by run, and has only those that were measured, all in the same way."""

    joules: "pd.Series[float]" = field(default_factory=lambda: pd.Series(dtype=float))
    source: str = ""
    domains: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()

    @property
    def origin(self) -> str:
        """The source with its domains, for a message."""
        return f"{self.source} ({', '.join(self.domains)})" if self.domains else self.source


def run_energy(mode: RecordedMode, log: WattLog | None) -> RunEnergy:
    """From the `log` alone if there is one, and otherwise as recorded."""
    runs, subject = mode.whole_bare_runs(), f"{mode.workload} in {mode.name}"
    if log is None:
        found = _recorded(mode, runs, subject)
    elif runs.empty:
        message = f"{subject} has no bare pass, so it gets no energy. Add it to --passes."
        return RunEnergy(notices=(Notice("no-energy", message),))
    else:
        joules, notices = integrate(log, runs, subject)
        found = RunEnergy(joules, WATT_LOG, (), tuple(notices))
    if len(found.joules) and not found.joules.any():
        message = (
            f"{found.origin} read zero in every run of {subject}, so it measures nothing here. "
            "Give --watt-log the log of a meter that the machine is plugged into."
        )
        return RunEnergy(notices=(*found.notices, Notice("no-energy", message)))
    return found


def _recorded(mode: RecordedMode, runs: pd.DataFrame, subject: str) -> RunEnergy:
    sources = [part.recording.manifest.energy_source or "unknown" for part in mode.parts]
    origins = [
        (sources[part], tuple(sorted(domains)))
        for part, domains in zip(runs["part"], runs["energy_uj"], strict=True)
    ]
    tally = Counter(origin for origin in origins if origin[1])
    if not tally:
        return RunEnergy()
    usual, count = tally.most_common(1)[0]
    alike = runs.loc[[origin == usual for origin in origins], "energy_uj"]
    joules = alike.map(lambda domains: sum(domains.values()) / 1e6)
    if count == len(runs):
        return RunEnergy(joules, *usual)
    message = (
        f"{len(runs) - count:,} of the {len(runs):,} bare runs of {subject} have no energy from "
        f"{RunEnergy(joules, *usual).origin}, as the others do, and are left out of it. Record "
        "them all on one machine, with the same --powercap."
    )
    return RunEnergy(joules, *usual, (Notice("energy-incomplete", message),))
