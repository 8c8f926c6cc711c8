"""`kerntax export`."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from kerntax.cli.arguments import add_output_argument
from kerntax.cli.profile_files import PROFILE_FORMATS, profile_format, write_profiles
from kerntax.cli.timing_options import add_source_arguments, sources_of, timing_options
from kerntax.cli.writing import (
    STANDARD_STREAM,
    check_not_terminal,
    check_output,
    opened_output,
    say,
    say_written,
)
from kerntax.explain.profiles import every_profile
from kerntax.explain.study import Study, load_study
from kerntax.model.errors import InputError
from kerntax.model.masking import masked
from kerntax.render.export.table_files import write_csv, write_parquet
from kerntax.render.export.traces import write_json, write_protobuf
from kerntax.render.terminal import console, print_notices
from kerntax.reports.tables import TABLES
from kerntax.reports.timeline import Timeline, timelines_of
from kerntax.stacks.profile import Profile

EXAMPLES = """examples:
  kerntax export out -o out.pftrace             a timeline for ui.perfetto.dev
  kerntax export out --format parquet -o tables every table, in a folder
  kerntax export out --table causes -o causes.csv
  kerntax export out --format pprof -o profiles a file for each mode and kind of stacks
  kerntax export out -o out.speedscope.json     all of those in one file"""

_TIMELINE_WRITERS = {"perfetto": write_protobuf, "json": write_json}
_TABLE_WRITERS = {"csv": write_csv, "parquet": write_parquet}
_NEEDS = {
    "system": "a recording with the kernel's counters, locks or kworkers",
    "causes": "two calibrated modes with a ledger pass",
    "functions": "two modes with a sample pass",
}
_SUFFIXES = {
    **dict.fromkeys((".pftrace", ".perfetto-trace", ".perfetto", ".trace", ".pb"), "perfetto"),
    **{f".{name}": name for name in ("json", *_TABLE_WRITERS)},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add_output_argument(parser, "PATH", "a file, or a folder for all tables or pprof's profiles")
    parser.add_argument(
        "--format",
        choices=[*_TIMELINE_WRITERS, *_TABLE_WRITERS, *PROFILE_FORMATS],
        help="perfetto and json are timelines (default: from the ending of PATH)",
    )
    parser.add_argument("--table", choices=TABLES, help="the table for a single file (ticks)")
    parser.add_argument("--mode", action="append", metavar="M", help="only this mode (repeats)")
    parser.add_argument(
        "--run",
        metavar="N|all",
        help="which ledger run a timeline shows, from 0 (default: the one of median length)",
    )
    add_source_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    sources = sources_of(args)
    paths = [path for _, path in sources]
    output, form = args.output, _format(args)
    whole_folder = form in (*_TABLE_WRITERS, "pprof") and _is_folder(args)
    if form == "pprof" and not whole_folder:
        raise InputError(
            "a pprof file holds one profile. Give -o a folder for all of them, or choose one with "
            "`kerntax flame`."
        )
    if not whole_folder:
        check_output(output, paths)
    whole = load_study(sources, timing_options(args))
    chosen = _selected(whole, args.mode)
    study = masked(chosen)
    print_notices(console(stderr=True), study.notices())
    if form in PROFILE_FORMATS:
        write_profiles(form, output, _profiles(chosen, whole), paths)
    elif form in _TIMELINE_WRITERS:
        timelines = timelines_of(study, args.run)
        with opened_output(output) as stream:
            _TIMELINE_WRITERS[form](stream, _announced(timelines))
        say_written(output)
    elif whole_folder:
        output.mkdir(parents=True, exist_ok=True)
        files = {name: output / f"{name}.{form}" for name in TABLES}
        for file in files.values():
            check_output(file, paths)
        for name in [args.table] if args.table else TABLES:
            _write_table(study, name, form, files[name])
    elif not _write_table(study, args.table or "ticks", form, output):
        needs = _NEEDS.get(args.table, "a recording with a ledger pass")
        raise InputError(f"there is no {args.table} table: it needs {needs}.")


def _profiles(chosen: Study, whole: Study) -> list[tuple[str, Profile]]:
    """Also gives the warnings that only the stacks have."""
    profiles = every_profile(chosen.recorded, whole)
    if not profiles:
        raise InputError("there are no stacks. Record with sample, tax or offcpu in --passes.")
    given = chosen.notices()
    notices = dict.fromkeys(notice for _, profile in profiles for notice in profile.notices)
    print_notices(console(stderr=True), masked([one for one in notices if one not in given]))
    return profiles


def _format(args: argparse.Namespace) -> str:
    by_ending = profile_format(args.output) or _SUFFIXES.get(args.output.suffix.lower())
    form: str | None = args.format or by_ending
    if form is None:
        raise InputError(
            f"{args.output} does not say what to write. End it in .pftrace, .json, .csv, "
            ".parquet or .speedscope.json, or give --format."
        )
    if args.table and form not in _TABLE_WRITERS:
        raise InputError("--table is for CSV and Parquet. Leave it out of a timeline or a profile.")
    if args.run and form not in _TIMELINE_WRITERS:
        raise InputError("--run is for timelines. A table or a profile has every run.")
    if form in ("perfetto", "parquet"):
        check_not_terminal(args.output, form)
    return form


def _is_folder(args: argparse.Namespace) -> bool:
    output: Path = args.output
    if output == STANDARD_STREAM or output.exists():
        return output != STANDARD_STREAM and output.is_dir()
    return not (output.suffix.lower() in _SUFFIXES or profile_format(output) or args.table)


def _selected(study: Study, names: list[str] | None) -> Study:
    for name in names or ():
        if name not in study.mode_names:
            raise InputError(f"there is no mode {name}. Choose from {', '.join(study.mode_names)}.")
    return replace(
        study,
        series=tuple(one for one in study.series if not names or one.mode in names),
        recorded=tuple(one for one in study.recorded if not names or one.name in names),
    )


def _write_table(study: Study, name: str, form: str, output: Path) -> bool:
    pieces = TABLES[name](study)
    first = next(pieces, None)
    if first is not None:
        with opened_output(output) as stream:
            _TABLE_WRITERS[form](stream, chain([first], pieces))
        say_written(output)
    return first is not None


def _announced(timelines: Iterable[Timeline]) -> Iterator[Timeline]:
    coarse = False
    for timeline in timelines:
        slices = sum(len(track.slices) for track in timeline.tracks)
        say(f"{timeline.title}: {slices:,} slices; {timeline.exact_share:.0%} of the time in spans")
        coarse |= timeline.exact_share < 1
        yield timeline
    say("Times are as traced, so they include the probes.")
    if coarse:
        say("The rest is summed over time slices. For every span, record with --resolution 0.")
