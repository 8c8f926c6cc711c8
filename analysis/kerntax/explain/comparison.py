"""Compare the modes of a study: how much slower each is, what differed, and why."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from kerntax.explain.benchmarks import by_benchmark
from kerntax.explain.bill.billing import bill_among
from kerntax.explain.bill.results import Bill
from kerntax.explain.by_mitigation import with_prices
from kerntax.explain.gate import Gate
from kerntax.explain.ladder import find_rungs
from kerntax.explain.meters import MeterMeans, meter_means
from kerntax.explain.pair import Comparer, Comparison
from kerntax.explain.prices.demand import demand_of
from kerntax.explain.shortfall import shortfall
from kerntax.explain.study import Study
from kerntax.explain.waterfall import Ladder, waterfall
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.recording.kept import machine_key
from kerntax.recording.sides import counterparts
from kerntax.statistics import Index, compare_series
from kerntax.statistics.comparison import geometric_pct
from kerntax.statistics.verdicts import among_many


@dataclass(frozen=True, eq=False)
class ComparedStudy:
    """`comparisons` are ranked worst first, and empty for a study of one mode.

    `notices` has every warning once. There is a `ladder` if the modes form one.
    """

    study: Study
    baseline: str
    comparisons: tuple[Comparison, ...]
    index: tuple[Index, ...]
    notices: tuple[Notice, ...]
    ladder: Ladder | None = None
    gate: Gate | None = None
    billed: tuple[tuple[str, str], ...] = ()  # the workloads and modes whose bill was asked for
    calibrations: tuple[RecordedMode, ...] = ()  # of other boots, for the bills

    def bill(self, mode: RecordedMode) -> Bill | None:
        """None if the mode has no calibrated ledger."""
        return bill_among(mode, self.study, self.calibrations)

    @property
    def asked_bills(self) -> list[Bill]:
        modes = filter(None, (self.study.find(*names) for names in self.billed))
        return list(filter(None, map(self.bill, modes)))

    @property
    def notices_with_bills(self) -> tuple[Notice, ...]:
        of_bills = (notice for bill in self.asked_bills for notice in bill.notices)
        return _once_each((*self.notices, *of_bills))

    @property
    def against(self) -> str:
        """What the modes are compared with, in words."""
        crossed = any(one.effect.baseline != self.baseline for one in self.comparisons)
        return "its counterpart" if crossed else self.baseline

    @cached_property
    def meters(self) -> tuple[MeterMeans, ...]:
        """One for each of the study's recorded modes, in their order."""
        return tuple(meter_means(mode, energy) for mode, energy in self.study.energy.items())


def compare_modes(
    study: Study, baseline: str | None = None, *, ladder: bool = False
) -> ComparedStudy:
    """Compare every mode with `baseline`, or with the first. `ladder` insists on a waterfall."""
    against = partial(counterparts, study.recorded)
    study = study if ladder else by_benchmark(study)
    comparer = Comparer(study)
    table = compare_series(study.series, baseline, comparer.review, against)
    explained = [comparer.explain(effect) for effect in table.effects]
    rungs = find_rungs(study, required=ladder)
    found = _energies_judged([with_prices(one, comparer, explained, rungs) for one in explained])
    descent = waterfall(comparer, rungs)
    steps = [step.comparison for step in descent.steps] if descent else []
    notices = (
        *(notice for one in found for notice in one.notices),
        # The other warnings of a step only repeat those against the baseline.
        *(notice for one in steps for notice in one.notices if notice.code == "modes-identical"),
        *study.notices(),
        # The spread between boots is not narrowed by more time in each.
        *(() if any(e.independent == "boot" for e in table.effects) else shortfall(study.recorded)),
        *table.notices,
    )
    index = tuple(_with_energy(entry, found) for entry in table.index)
    return ComparedStudy(study, table.baseline, found, index, _once_each(notices), descent)


def _energies_judged(found: Sequence[Comparison]) -> tuple[Comparison, ...]:
    """The energies are the rows of one table, as the effects are."""
    verdicts = iter(among_many([(e.verdict, e.p_value) for one in found if (e := one.energy)]))
    return tuple(
        replace(one, energy=replace(one.energy, verdict=next(verdicts))) if one.energy else one
        for one in found
    )


def _with_energy(entry: Index, found: Sequence[Comparison]) -> Index:
    energies = [one.energy for one in found if one.effect.mode == entry.mode]
    return replace(entry, energy_pct=geometric_pct([e.mean_pct if e else None for e in energies]))


def describe(study: Study) -> ComparedStudy:
    """The study as it is, with nothing compared."""
    notices = *study.notices(), *shortfall(study.recorded)
    return ComparedStudy(study, study.mode_names[0], (), (), notices)


def with_bills(
    compared: ComparedStudy, modes: Sequence[RecordedMode], others: Sequence[RecordedMode] = ()
) -> ComparedStudy:
    """Ask for these modes' bills. `others` are calibrations from other boots.

    Raises `InputError` if a mode has no calibrated ledger, or a calibration fits none of them.
    """
    for mode in modes:
        demand_of(mode)
    machines = {machine_key(mode.first.machine) for mode in modes}
    for other in others:
        if machine_key(other.first.machine) not in machines:
            raise InputError(
                f"{other.first.path} is from another machine, microcode or kernel than the "
                "workload, and that would pass for a mitigation's cost. Calibrate with the same"
            )
    names = tuple((mode.workload, mode.name) for mode in modes)
    return replace(compared, billed=names, calibrations=tuple(others))


def _once_each(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Without repeats, and with one warning for all the comparisons that rest on a single boot."""
    unique = dict.fromkeys(notices)
    if sum(notice.code == "single-boot" for notice in unique) < 2:
        return tuple(unique)
    merged = Notice(
        "single-boot",
        "some or all of the modes had one boot, so their intervals leave out how much one boot "
        "differs from the next. Record several boots of each mode (--boots N).",
    )
    return tuple(dict.fromkeys(merged if n.code == merged.code else n for n in unique))
