"""Name the workloads and modes of several timing files, so that the right series meet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.series import Series, pool
from kerntax.timing.detection import read_any
from kerntax.timing.formats import fio, pgbench_log
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile
from kerntax.timing.results.perf_stat import COUNTER_TIME
from kerntax.timing.text import Text, read_text

_ABOUT_A_THOUSAND = (100, 10_000)


@dataclass(frozen=True)
class _Source:
    """A file that has been read. `name` is its label, or else comes from its path."""

    name: str
    labelled: bool
    path: Path
    reading: TimingFile


def read_timing_sources(
    sources: Sequence[tuple[str | None, Path | str]], options: TimingOptions | None = None
) -> list[Series]:
    """One series for each workload and mode in the files, given as (label or None, path).

    Files that share a label are pooled, and all the options are applied.
    """
    options = options or TimingOptions()
    paths = [Path(path) for _, path in sources]
    file_names = _file_names([Path(path) for label, path in sources if not label])
    read = [
        _Source(label or file_names[path], bool(label), path, reading)
        for (label, _), path, reading in zip(sources, paths, _read(paths, options), strict=True)
    ]
    _refuse_repeats(read)
    _refuse_thousands(read)
    read = _with_settings_checked(list(_with_parts_joined(read)))
    series = _matched(_selected(list(_named(read)), options.workloads), read)
    groups: dict[tuple[str, str], list[Series]] = {}
    for one in series:
        groups.setdefault((one.workload, one.mode), []).append(one)
    workloads, modes = ({key[part] for key in groups} for part in (0, 1))
    pooled = []
    for (workload, mode), group in groups.items():
        name = mode if len(workloads) == 1 else workload
        if len(workloads) > 1 and len(modes) > 1:
            name = f"{workload} ({mode})"
        pooled.append(options.apply(replace(pool(group), name=name)))
    return pooled


def _read(paths: Sequence[Path], options: TimingOptions) -> list[TimingFile]:
    """If one file of perf's lacks the elapsed time, all are read by the time of their counters."""
    readings, of_perf = [], {}
    for number, path in enumerate(paths):
        readings.append(read_any(text := read_text(path), options))
        if readings[-1].format == "perf stat":
            of_perf[number] = Text(text.name, text.content)
    if len({readings[number].series[0].measure == COUNTER_TIME for number in of_perf}) > 1:
        for number, text in of_perf.items():
            if readings[number].series[0].measure != COUNTER_TIME:
                with suppress(InputError):  # it has no such time, and the comparison will say so
                    readings[number] = read_any(text, replace(options, column="task-clock"))
    return readings


def _file_names(paths: Sequence[Path]) -> dict[Path, str]:
    """The shortest names that tell the files apart."""
    unique = list(dict.fromkeys(paths))
    for names in (
        [path.stem for path in unique],
        [path.parent.name for path in unique],
        [path.name for path in unique],
    ):
        if all(names) and len(set(names)) == len(names):
            return dict(zip(unique, names, strict=True))
    return {path: str(path) for path in unique}


def _refuse_repeats(sources: Sequence[_Source]) -> None:
    seen = Counter((s.name if s.labelled else None, s.path.resolve()) for s in sources)
    for (_, path), times in seen.items():
        if times > 1:
            raise InputError(
                f"{path.name} is given twice, which would count its runs twice. To compare a file "
                "with itself, give it two labels."
            )


def _named(sources: Sequence[_Source]) -> Iterator[Series]:
    several = len({source.name for source in sources}) > 1
    stated_modes = {one.mode for source in sources for one in source.reading.series}
    rivals_are_modes = _rivals_are_modes(sources, several)
    for number, source in enumerate(sources):
        reading = source.reading
        own_modes = len({one.mode for one in reading.series})
        for one in reading.series:
            workload, mode = one.workload, one.mode
            if reading.rivals and rivals_are_modes:
                workload, mode = "", workload
            elif own_modes > 1:
                mode = f"{source.name}/{mode}" if source.labelled and several else mode
            elif source.labelled or not mode or (several and len(stated_modes) == 1):
                mode = source.name
            yield replace(
                _with_own_names(one, number),
                workload=workload or reading.subject,
                mode=mode,
                notices=(*reading.notices, *one.notices),
            )


def _rivals_are_modes(sources: Sequence[_Source], several: bool) -> bool:
    """Whether to compare a file's commands or columns with each other, not with other files'."""
    rivals = [source for source in sources if source.reading.rivals]
    if all(len(source.reading.series) == 1 for source in rivals):
        return len(sources) == 1 and not sources[0].labelled
    if not several:
        return True
    places = {(one.workload, source.name) for source in rivals for one in source.reading.series}
    met_twice = len({name for name, _ in places}) < len(places)
    return not met_twice and not any(source.labelled for source in rivals)


def _with_own_names(series: Series, source: int) -> Series:
    """Round 1 of one file is not round 1 of another, nor is boot 1 of one mode another's."""
    if series.runs is None:
        return series
    prefixes = {"pair": f"file {source}: ", "boot": f"file {source}, {series.mode}: "}
    names = {
        column: prefix + series.runs[column]
        for column, prefix in prefixes.items()
        if column in series.runs
    }
    return replace(series, runs=series.runs.assign(**names))


def _refuse_thousands(sources: Sequence[_Source]) -> None:
    """A file of values such as 1,044 beside one of values such as 951 may hold thousands."""

    def sizes(source: _Source) -> dict[str, float]:
        return {
            one.workload: float(one.ticks["min_ns" if one.summarised else "time_ns"].median())
            for one in source.reading.series
        }

    if not any(source.reading.doubt for source in sources):
        return
    least, most = _ABOUT_A_THOUSAND
    found = list(map(sizes, sources))
    for source, own in zip(sources, found, strict=True):
        if source.reading.doubt and any(
            least * size < other.get(workload, 0) < most * size
            for other in found
            for workload, size in own.items()
        ):
            raise source.reading.doubt


def _run_named(source: _Source) -> str | None:
    """The part of its name that a log shares with the other jobs or threads of its run."""
    name, kind = source.path.name, source.reading.format
    if kind == "fio" and (log := fio.LOG_NAME.search(name)) and log["job"]:
        # What follows `.log` is the name of a server that took part in the same run.
        return name[: log.end("kind")]
    if kind in pgbench_log.FORMATS and (log := pgbench_log.LOG_NAME.fullmatch(name)):
        return log["run"]
    return None


def _with_parts_joined(sources: Sequence[_Source]) -> Iterator[_Source]:
    """The jobs or threads of one run share its conditions, so together they are one run."""
    runs: dict[object, list[_Source]] = {}
    for number, source in enumerate(sources):
        run = _run_named(source)
        place = source.name, source.path.parent, source.reading.format
        runs.setdefault((*place, run) if run else number, []).append(source)
    for first, *others in runs.values():
        if not others:
            yield first
            continue
        jobs = [job.reading for job in (first, *others)]
        join = fio.join if first.reading.format == "fio" else pgbench_log.join
        notice = Notice(
            "shared-run",
            f"{first.path} and {len(others)} more are named as the parts of one run, and count "
            "as one run. If they are separate runs, give each its own folder or prefix.",
        )
        notices = (*(one for job in jobs for one in job.notices), notice)
        yield replace(first, reading=replace(join(jobs), notices=notices))


def _with_settings_checked(sources: Sequence[_Source]) -> list[_Source]:
    """Warn where files say that they ran one benchmark in different ways."""
    first: dict[str, tuple[str, Path]] = {}
    checked = []
    for source in sources:
        notices = source.reading.notices
        for name, own in source.reading.settings.items():
            other, path = first.setdefault(name, (own, source.path)) if own else (own, source.path)
            if own != other:
                message = (
                    f"{name!r} was run with {other!r} in {path}, and with {own!r} in "
                    f"{source.path}. The result includes that."
                )
                notices = (*notices, Notice("workload-differs", message))
                break
        checked.append(replace(source, reading=replace(source.reading, notices=notices)))
    return checked


def _selected(series: list[Series], wanted: Iterable[str]) -> list[Series]:
    names = {name.casefold(): name for name in wanted}
    present = {one.workload.casefold(): one.workload for one in series}
    for folded, name in names.items():
        if folded not in present:
            choices = ", ".join(map(repr, list(present.values())[:20]))
            raise InputError(f"--workload {name!r} is in none of the files. Choose from {choices}.")
    return [one for one in series if not names or one.workload.casefold() in names]


def _matched(series: list[Series], sources: Sequence[_Source]) -> list[Series]:
    """Where every mode has one workload, those are what the user means to compare.

    That suits names that the user did not choose as workloads: ./old against ./new, or one saved
    game against another. A table's workloads, fio's directions and named benchmarks are taken at
    their word.
    """
    stated = {
        one.workload
        for source in sources
        if source.reading.named
        or (source.reading.format in ("table", "fio") and not source.reading.rivals)
        for one in source.reading.series
    }
    workloads: dict[str, set[str]] = {}
    for one in series:
        workloads.setdefault(one.mode, set()).add(one.workload)
    names = list(dict.fromkeys(one.workload for one in series))
    several = any(len(own) > 1 for own in workloads.values())
    if len(names) < 2 or several or len(stated.intersection(names)) > 1:
        return series
    notice = Notice(
        "workload-differs",
        f"The modes name different workloads ({', '.join(map(repr, names))}). They are compared "
        "as one.",
    )
    return [replace(one, workload=names[0], notices=(*one.notices, notice)) for one in series]
