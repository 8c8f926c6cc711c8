"""`kerntax bill`."""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kerntax.cli.boots import make_boots, make_boots_aside, show_plans
from kerntax.cli.host_plan import host_plan
from kerntax.cli.host_processes import Outcome, notes_to
from kerntax.cli.outputs import add_html_argument, add_output_arguments, check_html, show_bills
from kerntax.cli.progress import progress_bar
from kerntax.cli.record_options import add_record_arguments
from kerntax.cli.several_hosts import from_folder, is_for_several, on_several
from kerntax.cli.study_options import add_boot_arguments, study_of
from kerntax.cli.writing import say
from kerntax.collect.privileges import drop_to_caller, hand_over
from kerntax.collect.recorder import OnProgress
from kerntax.explain.comparison import ComparedStudy, describe, with_bills
from kerntax.explain.estimate.inputs import load_calibrations
from kerntax.explain.study import Source, Study, load_study, parse_source
from kerntax.model.errors import InputError
from kerntax.model.modes import parse_mode
from kerntax.model.notices import Notice
from kerntax.model.options import USER_OPTIONS
from kerntax.recording import RecordedMode
from kerntax.recording.hosts import read_hosts
from kerntax.recording.kept import keep_calibrations
from kerntax.studies import campaign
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
    parser.set_defaults(parser=parser, baseline=None, temporary=False)


def execute(args: argparse.Namespace) -> None:
    folders = _take_folders(args)
    calibrations = [parse_source(word) for word in args.calibration]
    check_html(args, [path for _, path in (*folders, *calibrations)])
    if folders:
        _check_folders(args, folders)
        if len(folders) == 1 and read_hosts(folders[0][1]):
            from_folder(args, folders[0][1], partial(_analyse_host, args, calibrations))
        else:
            _bill(args, folders, calibrations)
        return
    if not (args.words[1:] or args.command or args.pid or args.cgroup or args.all_cpus):
        raise InputError(
            "nothing to bill: end the line with -- COMMAND, attach with -p or --cgroup, or name "
            "a recording"
        )
    if args.ladder and not (args.kernel or args.host):
        raise InputError(
            "--ladder needs --kernel here, or --host. `kerntax run --ladder` prints the boots"
        )
    if args.output:
        _record_and_bill(args, calibrations)
        return
    scratch = Path(tempfile.mkdtemp(prefix="kerntax-bill-"))
    hand_over(scratch)
    args.output, args.temporary = str(scratch), True
    try:
        _record_and_bill(args, calibrations)
    except BaseException:
        # What was recorded stays, and an error may have named a log in it.
        if any(path.name != campaign.NAME for path in scratch.iterdir()):
            say(f"What was recorded is in {scratch}")
        else:
            shutil.rmtree(scratch)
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
    others |= {"--host": args.host, "--send": args.send, "--reboot": args.reboot}
    given += (flag for flag, value in others.items() if value)
    if given:
        raise InputError(f"{folders[0][1]} is recorded already, so leave out {given[0]}")


def _record_and_bill(args: argparse.Namespace, calibrations: Sequence[Source]) -> None:
    if is_for_several(args):
        on_several(args, _record_on_host, partial(_analyse_host, args, calibrations))
        return
    target, asked = study_of(args)
    if plan := host_plan(args, target, asked, ["bill"]):
        show_plans(args, [plan])
        return
    request, recorded = for_a_bill(asked, target), [(None, Path(args.output))]
    if target.local:
        with progress_bar() as on_progress:
            record_here(request, on_progress)
    else:
        make_boots(
            CommandSeries(target, request), lambda cut: _bill(args, recorded, calibrations, cut)
        )
    _bill(args, recorded, calibrations)


def _record_on_host(args: argparse.Namespace, outcome: Outcome, on_progress: OnProgress) -> None:
    target, asked = study_of(args, notes_to(on_progress))
    outcome.plan = host_plan(args, target, asked, ["bill"])
    if not outcome.plan:
        series = CommandSeries(target, for_a_bill(asked, target))
        make_boots_aside(series, outcome.notices, on_progress)


def _analyse_host(
    args: argparse.Namespace, calibrations: Sequence[Source], folder: Path, _: Outcome
) -> ComparedStudy:
    return _billed(args, [(None, folder)], calibrations)


def _bill(
    args: argparse.Namespace,
    folders: Sequence[Source],
    calibrations: Sequence[Source],
    *notices: Notice,
) -> None:
    billed = _billed(args, folders, calibrations)
    show_bills(replace(billed, notices=(*notices, *billed.notices)), args)


def _billed(
    args: argparse.Namespace, folders: Sequence[Source], calibrations: Sequence[Source]
) -> ComparedStudy:
    drop_to_caller(path for _, path in (*folders, *calibrations))
    study = load_study(folders)
    given = load_calibrations(calibrations)
    keep_calibrations((*study.recorded, *given))
    return with_bills(describe(study), _chosen(study, args), given)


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
