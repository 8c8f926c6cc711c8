"""Compare the benchmarks that a workload ran one by one, where its runs are not the same work."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from kerntax.explain.guards import check_pair
from kerntax.explain.study import Study
from kerntax.model.notices import Notice
from kerntax.model.series import Series
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import RUN_COLUMNS, timing_pass
from kerntax.timing.results.tools import series_of_results

_NO_CAUSES = Notice(
    "by-benchmark",
    "The length of a run does not show the speed of its benchmarks, so those are compared by the "
    "figures that they printed, without causes. For causes, run one, with fixed iterations.",
)


def by_benchmark(study: Study) -> Study:
    """A study of the printed figures, as if they came from files. Most studies stay as they are."""
    modes = study.recorded
    printed = [mode.printed for mode in modes if mode.printed]
    if len(printed) < len(modes) or len({mode.workload for mode in modes}) != 1:
        return study
    measures = {one.measure for one in printed}
    if not any(one.unlike or (one.mixed and len(measures) > 1) for one in printed):
        return study
    series = [one for mode in modes for one in _benchmarks(mode)]
    if {one.mode for one in series} != {mode.name for mode in modes}:
        return study
    if len({one.workload for one in series}) == 1:  # as a file beside it has been named
        series = [replace(one, workload=modes[0].workload, name=one.mode) for one in series]
    first = modes[0].conditions()
    of_pairs = (one for mode in modes[1:] for one in check_pair(first, mode.conditions())[1])
    series[0] = replace(series[0], notices=(_NO_CAUSES, *of_pairs, *study.notices()))
    series += [one for one in study.series if not study.find(one.workload, one.mode)]
    series.sort(key=lambda one: study.mode_names.index(one.mode))
    return Study(tuple(series), (), study.options)


def _benchmarks(mode: RecordedMode) -> Iterator[Series]:
    """A process is one run, however often it repeats a benchmark."""
    assert mode.printed is not None
    runs = mode.runs_of(timing_pass(mode))
    if runs["slices"].any():  # a tool's own clock goes on while it is frozen
        runs = mode.whole_bare_runs()
    found = defaultdict(list)
    for run, place in runs["printed"].items():
        for name, own in mode.printed.runs[place].items():
            mean_ns = sum(one.time_ns for one in own) / len(own)
            found[name].append((run, replace(own[0], time_ns=mean_ns)))
    for name, own_runs in found.items():
        series = series_of_results(name, mode.name, [result for _, result in own_runs])
        assert series.runs is not None
        table = runs.loc[[run for run, _ in own_runs], RUN_COLUMNS].set_axis(series.runs.index)
        table = table.assign(ops=series.runs["ops"], fixed_duration=False)
        yield replace(series, name=f"{name} ({mode.name})", runs=table)
