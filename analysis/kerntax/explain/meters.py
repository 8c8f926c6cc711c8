"""What was read during one mode's runs, besides their time and their ledger."""

from dataclasses import dataclass

from kerntax.explain.counters import counter_means
from kerntax.explain.energy.change import Energy, mean_energy
from kerntax.explain.energy.runs import RunEnergy
from kerntax.explain.ledger.preemptions import Preemption, preemptions_of
from kerntax.recording import RecordedMode


@dataclass(frozen=True, eq=False)
class MeterMeans:
    """Means per run. `ops` are a bare run's, and `traced_ops` a ledger run's."""

    workload: str
    mode: str
    ops: float | None
    traced_ops: float | None
    energy: Energy | None
    counters: dict[str, float]
    background: str | None
    preemptions: tuple[Preemption, ...]


def meter_means(mode: RecordedMode, energy: RunEnergy) -> MeterMeans:
    """What the recording lacks is None or empty."""

    def mean_ops(pass_name: str) -> float | None:
        ops = mode.runs_of(pass_name)["ops"].dropna()
        return float(ops.mean()) if len(ops) else None

    return MeterMeans(
        workload=mode.workload,
        mode=mode.name,
        ops=mean_ops("bare"),
        traced_ops=mean_ops("ledger"),
        energy=mean_energy(mode, energy),
        counters=counter_means(mode),
        background=mode.first.manifest.background,
        preemptions=preemptions_of(mode),
    )
