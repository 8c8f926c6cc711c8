"""`kerntax bill`."""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kerntax.cli.boots import make_boots
from kerntax.cli.outputs import add_html_argument, add_output_arguments, check_html, show_bills
from kerntax.cli.progress import progress_bar
from kerntax.cli.record_options import add_record_arguments
from kerntax.cli.study_options import add_boot_arguments, study_of
from kerntax.cli.writing import say
from kerntax.collect.privileges import drop_to_caller, hand_over
from kerntax.explain.comparison import describe, with_bills
from kerntax.explain.estimate.inputs import load_calibrations
from kerntax.explain.study import Source, Study, load_study, parse_source
from kerntax.model.errors import InputError
from kerntax.model.modes import parse_mode
from kerntax.model.notices import Notice
from kerntax.model.options import USER_OPTIONS
from kerntax.recording import RecordedMode
from kerntax.recording.kept import keep_calibrations
from kerntax.studies.backends import record_here
from kerntax.studies.bill import for_a_bill
from kerntax.studies.command import CommandSeries

EXAMPLES = """examples:
  sudo kerntax bill -- ./benchmark
  sudo kerntax bill --mode ibpb -o out \\
      --server 'memcached -l 127.0.0.1' --ready 'nc -z 127.0.0.1 11211' -- ./load
  sudo kerntax bill -p 4242 --duration 10s
  kerntax bill out                    a recording made earlier, here or elsewhere
  kerntax bill out out-nopti          the same workload in two boots"""

_ALSO_FOR_FOLDERS = ("mode", "workload")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.usage = "%(prog)s [OPTIONS] (-- COMMAND | -p PID | --cgroup PATH | DIR...)"
    parser.add_argument(
        "--calibration",
        action="append",
        default=[],
        metavar="DIR",
        help="any recording from another boot of the same machine (repeats)",
    )
    add_html_argument(parser)
    add_output_arguments(parser)
    add_record_arguments(parser)
    add_boot_arguments(parser)
    parser.set_defaults(parser=parser, baseline=None)


def execute(args: argparse.Namespace) -> None:
    folders = _take_folders(args)
    calibrations = [parse_source(word) for word in args.calibration]
    check_html(args, [path for _, path in (*folders, *calibrations)])
    if folders:
        _check_folders(args, folders)
        _bill(args, folders, calibrations)
        return
    if not (args.words[1:] or args.command or args.pid or args.cgroup or args.all_cpus):
        raise InputError(
            "nothing to bill: end the line with -- COMMAND, attach with -p or --cgroup, or name "
            "a recording"
        )
    if args.ladder and not args.kernel:
        raise InputError("--ladder needs --kernel here. `kerntax run --ladder` prints the boots")
    if args.output:
        _record_and_bill(args, calibrations)
        return
    scratch = Path(tempfile.mkdtemp(prefix="kerntax-bill-"))
    hand_over(scratch)
    args.output = str(scratch)
    try:
        _record_and_bill(args, calibrations)
    except BaseException:
        # What was recorded stays, and an error may have named a log in it.
        if any(scratch.iterdir()):
            say(f"What was recorded is in {scratch}")
        else:
            scratch.rmdir()
        raise
    shutil.rmtree(scratch, ignore_errors=True)


def _take_folders(args: argparse.Namespace) -> list[Source]:
    """argparse takes all after the first plain word for the command, options included."""
    folders = []
    while args.words and args.words[0] != "--":
        first, *rest = args.words
        folders.append(parse_source(first))
        if not folders[-1][1].is_dir():
            raise InputError(
                f"{folders[-1][1]} is not a recording's folder. To bill a command, put -- before it"
            )
        args.words = []
        args.parser.parse_args(rest, args)
    return folders


def _check_folders(args: argparse.Namespace, folders: Sequence[Source]) -> None:
    given = [o.flag for o in USER_OPTIONS if o.name not in _ALSO_FOR_FOLDERS and vars(args)[o.name]]
    others = {"--kernel": args.kernel, "--boots": args.boots, "-- COMMAND": args.words}
    given += (flag for flag, value in others.items() if value)
    if given:
        raise InputError(f"{folders[0][1]} is recorded already, so leave out {given[0]}")


def _record_and_bill(args: argparse.Namespace, calibrations: Sequence[Source]) -> None:
    target, asked = study_of(args)
    request, recorded = for_a_bill(asked, target), [(None, Path(args.output))]
    if target.booted:
        with progress_bar() as on_progress:
            record_here(request, on_progress)
    else:
        make_boots(
            CommandSeries(target, request), lambda cut: _bill(args, recorded, calibrations, cut)
        )
    _bill(args, recorded, calibrations)


def _bill(
    args: argparse.Namespace,
    folders: Sequence[Source],
    calibrations: Sequence[Source],
    *notices: Notice,
) -> None:
    drop_to_caller(path for _, path in (*folders, *calibrations))
    study = load_study(folders)
    given = load_calibrations(calibrations)
    keep_calibrations((*study.recorded, *given))
    billed = with_bills(describe(study), _chosen(study, args), given)
    show_bills(replace(billed, notices=(*notices, *billed.notices)), args)


def _chosen(study: Study, args: argparse.Namespace) -> list[RecordedMode]:
    """The modes that were asked for, and of a ladder its top. The others are there to measure."""
    modes = list(study.recorded)
    if args.workload and len({mode.workload for mode in modes}) > 1:
        names = dict.fromkeys(mode.workload for mode in modes)
        if args.workload not in names:
            raise InputError(
                f"--workload {args.workload} was not recorded. Choose from {', '.join(names)}"
            )
        modes = [mode for mode in modes if mode.workload == args.workload]
    if args.ladder:
        return modes[:1]
    if not args.mode:
        return modes
    chosen = []
    for text in args.mode:
        name = text if text in study.mode_names else parse_mode(text).name
        if not (found := [one for one in modes if name in (one.name, one.parts[0].mode_name)]):
            raise InputError(
                f"--mode {text} was not recorded. Choose from {', '.join(study.mode_names)}"
            )
        chosen += found
    return list(dict.fromkeys(chosen))
