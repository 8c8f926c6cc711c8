"""`kerntax run`."""

import argparse
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from kerntax.cli.boots import Plan, make_boots, make_boots_aside, show_plans
from kerntax.cli.gate import gate_status, gated
from kerntax.cli.host_plan import host_plan
from kerntax.cli.host_processes import Outcome, notes_to
from kerntax.cli.outputs import finish_run, write_report
from kerntax.cli.progress import progress_bar
from kerntax.cli.several_hosts import is_for_several, on_several
from kerntax.cli.study_options import add_study_arguments, study_of
from kerntax.cli.timing_options import tick_options
from kerntax.collect import recorder
from kerntax.collect.privileges import drop_to_caller
from kerntax.collect.recorder import OnProgress
from kerntax.explain.comparison import ComparedStudy, compare_modes, describe
from kerntax.explain.study import load_study
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording.kept import keep_calibrations
from kerntax.studies.backends import record_here
from kerntax.studies.boot_shares import share_by_hand
from kerntax.studies.by_hand import ladder_by_hand
from kerntax.studies.command import CommandSeries
from kerntax.studies.request import Request
from kerntax.studies.sides import side_names

EXAMPLES = """examples:
  sudo kerntax run --mode default --mode ibpb --cpus 1 -o out -- ./benchmark
  sudo kerntax run --mode default --mode ssbd -o out \\
      --server 'memcached -l 127.0.0.1' --ready 'nc -z 127.0.0.1 11211' -- ./load
  sudo kerntax run --command 'old=./old/benchmark' --command 'new=./new/benchmark' -o out
  kerntax run --kernel ~/linux --mode nopti --mode pti -o out -- ./benchmark
  kerntax run --kernel old=~/linux --kernel new=~/patched --mode pti -o out -- ./benchmark
  kerntax run --kernel ~/linux --ladder -o out -- ./benchmark
  kerntax run --host lab --mode default --mode ibpb -o out -- ./benchmark"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add_study_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    if is_for_several(args):
        _check_gate(args, listing=False)
        return on_several(args, _record_on_host, partial(_analyse_host, args), write_report)
    target, request = study_of(args)
    boots = ladder_by_hand(request, target.booted) if target.local else []
    _check_gate(args, listing=bool(boots))
    if plan := host_plan(args, target, request, ["run"]):
        show_plans(args, [plan])
        return 0
    if boots:
        folder = Path(args.output or "ladder")
        commands = {boot: _command_by_hand(request, boot, boots, folder) for boot in boots}
        last = shlex.join(["kerntax", "compare", "--ladder", str(folder)])
        show_plans(args, [Plan(commands, last)])
        return 0
    if target.local:
        request.check_baseline(side_names(request, [mode.name for mode in request.modes]))
        with progress_bar() as on_progress:
            record_here(request, on_progress)
    else:
        make_boots(CommandSeries(target, request), partial(_salvage, args))
    compared = gated(_compare(args, Path(args.output), args.baseline), args)
    finish_run(compared, Path(args.output), args)
    return gate_status(compared, args)


def _check_gate(args: argparse.Namespace, *, listing: bool) -> None:
    sides = max(len(given or ()) for given in (args.mode, args.command, args.kernel))
    if args.fail_above is not None and (listing or (sides < 2 and not args.ladder)):
        raise InputError(
            "--fail-above needs a comparison in this run: give --command, --mode or --kernel "
            "twice, or give it to `kerntax compare`"
        )


def _record_on_host(args: argparse.Namespace, outcome: Outcome, on_progress: OnProgress) -> None:
    target, request = study_of(args, notes_to(on_progress))
    outcome.plan = host_plan(args, target, request, ["run"])
    if not outcome.plan:
        make_boots_aside(CommandSeries(target, request), outcome.notices, on_progress)


def _analyse_host(args: argparse.Namespace, folder: Path, outcome: Outcome) -> ComparedStudy:
    return _compare(args, folder, None if outcome.error else args.baseline)


def _compare(args: argparse.Namespace, folder: Path, baseline: str | None) -> ComparedStudy:
    drop_to_caller([folder])
    study = load_study([(None, folder)], tick_options(args))
    keep_calibrations(study.recorded)
    several = len(study.mode_names) > 1
    return compare_modes(study, baseline, ladder=args.ladder) if several else describe(study)


def _salvage(args: argparse.Namespace, notice: Notice) -> None:
    compared = _compare(args, Path(args.output), None)
    finish_run(replace(compared, notices=(notice, *compared.notices)), Path(args.output), args)


def _command_by_hand(request: Request, boot: Boot, boots: list[Boot], folder: Path) -> str:
    request = share_by_hand(request, boot, boots)
    command = request.command or ([] if request.options["command"] else ["COMMAND"])
    own = request.in_modes(boot.modes).changed(command, output=None, label=None)
    start = "sudo", str(recorder.executable()), "-o", str(folder / boot.folder)
    return shlex.join([*start, *own.arguments()])
