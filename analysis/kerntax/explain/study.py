"""Everything that the user asked about: recordings and timing files, named so that they meet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kerntax.explain.energy.runs import RunEnergy, run_energy
from kerntax.explain.guards import check_mode
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.series import Series
from kerntax.recording import RecordedMode, load_modes
from kerntax.recording.modes import timed_alike
from kerntax.recording.tick_times import series_of
from kerntax.timing import TimingOptions, read_timing_sources
from kerntax.timing.watt_log import WattLog, read_watt_log

Source = tuple[str | None, Path]


@dataclass(frozen=True, eq=False)
class Study:
    """A series for each workload and mode. Those that were traced are also in `recorded`."""

    series: tuple[Series, ...]
    recorded: tuple[RecordedMode, ...]
    options: TimingOptions
    watt_log: WattLog | None = None

    @cached_property
    def energy(self) -> dict[RecordedMode, RunEnergy]:
        """The joules of each recorded mode's bare runs."""
        return {mode: run_energy(mode, self.watt_log) for mode in self.recorded}

    def find(self, workload: str, mode: str) -> RecordedMode | None:
        """The recorded runs behind a series, if there are any."""
        return next((m for m in self.recorded if (m.workload, m.name) == (workload, mode)), None)

    @property
    def is_suite(self) -> bool:
        """Whether it holds several workloads that `kerntax suite` recorded."""
        return len({mode.workload for mode in self.recorded if mode.parts[0].member}) > 1

    @property
    def mode_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(series.mode for series in self.series))

    def notices(self) -> tuple[Notice, ...]:
        """The warnings that hold whether or not the modes are compared."""
        recorded = (notice for mode in self.recorded for notice in check_mode(mode))
        timed = (notice for series in self.series for notice in series.notices)
        logged = self.watt_log.notices if self.watt_log else ()
        metered = (notice for energy in self.energy.values() for notice in energy.notices)
        return tuple(dict.fromkeys((*recorded, *timed, *logged, *metered)))


def parse_source(word: str | Path) -> Source:
    """`PATH` or `LABEL=PATH`. A file whose own name holds a `=` is taken whole."""
    label, equals, rest = str(word).partition("=")
    if not equals or not label or Path(word).exists():
        return None, Path(word)
    if not rest:
        raise InputError(f"'{word}' has a label but no path: write {label}=PATH")
    return label, Path(rest)


def load_study(sources: Sequence[Source], options: TimingOptions | None = None) -> Study:
    """Folders are recordings, and anything else is a timing file."""
    options = options or TimingOptions()
    folders = [source for source in sources if source[1].is_dir()]
    files = [source for source in sources if source not in folders]
    recorded = load_modes(folders) if folders else []
    if options.workloads and not files:
        recorded = _selected(recorded, options.workloads)
    recorded = timed_alike(recorded)
    traced = [series_of(mode, options) for mode in recorded]
    if len({mode.workload for mode in recorded}) > 1:
        traced = [replace(one, name=f"{one.workload} ({one.mode})") for one in traced]
    timed = read_timing_sources(files, options) if files else []
    if len({one.workload for one in traced}) == len({one.workload for one in timed}) == 1:
        timed = [replace(one, workload=traced[0].workload) for one in timed]
    series = (*traced, *timed) if sources[0] in folders else (*timed, *traced)
    return Study(series, tuple(recorded), options, load_watt_log(recorded, options))


def load_watt_log(modes: Sequence[RecordedMode], options: TimingOptions) -> WattLog | None:
    """The log that `options` name, if any."""
    if options.watt_log is None:
        if options.watt_column is not None:
            raise InputError("--watt-column names a column of a meter's log. Add --watt-log FILE.")
        return None
    if not modes:
        raise InputError(
            "--watt-log needs a recording: a timing file does not say when its runs were."
        )
    starts = modes[0].runs["wall_start_ns"].dropna()
    return read_watt_log(options.watt_log, options, starts.iloc[0] / 1e9 if len(starts) else 0)


def _selected(modes: list[RecordedMode], wanted: Sequence[str]) -> list[RecordedMode]:
    present = list(dict.fromkeys(mode.workload for mode in modes))
    for name in wanted:
        if name not in present:
            choices = ", ".join(map(repr, present))
            raise InputError(f"--workload {name!r} was not recorded. Choose from {choices}.")
    return [mode for mode in modes if mode.workload in wanted]
