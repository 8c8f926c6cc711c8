"""`kerntax suite`."""

import argparse
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from kerntax.cli.boots import Plan, make_boots, make_boots_aside, show_plans
from kerntax.cli.gate import gate_status, gated
from kerntax.cli.host_plan import host_plan
from kerntax.cli.host_processes import Outcome, notes_to
from kerntax.cli.outputs import show_comparison, tell, write_html
from kerntax.cli.several_hosts import is_for_several, on_several
from kerntax.cli.study_options import asked_of, study_of
from kerntax.cli.suite_list import list_suites
from kerntax.cli.suite_options import add_suite_arguments, refuse_run_only
from kerntax.cli.timing_options import tick_options
from kerntax.cli.writing import say, say_lines
from kerntax.collect.privileges import drop_to_caller
from kerntax.collect.recorder import OnProgress
from kerntax.collect.targets import Target
from kerntax.explain.comparison import ComparedStudy
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.notices import Notice
from kerntax.recording.suite_journal import listed, skip_notices
from kerntax.render.terminal import console, print_notices
from kerntax.studies.boot_shares import share_by_hand
from kerntax.studies.by_hand import ladder_by_hand
from kerntax.studies.request import Request
from kerntax.studies.suites.results import compare_suite
from kerntax.studies.suites.selection import Selection
from kerntax.studies.suites.series import DEFAULT_SCRATCH, SuiteSeries

EXAMPLES = """examples:
  kerntax suite --list
  sudo kerntax suite server --quick --mode default --mode ibpb -o out
  sudo kerntax suite os -o out          again after a reboot: adds that boot's mode
  sudo kerntax suite mine.toml --set threads=1 --set threads=8 --only 'build*' -o out
  kerntax suite game --kernel ~/linux --mode nopti --mode pti -o out"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_suite_arguments(parser)
    parser.epilog = EXAMPLES


def execute(args: argparse.Namespace) -> int:
    refuse_run_only(args)
    if args.list:
        list_suites(args)
        return 0
    if not args.suite:
        raise InputError("name a suite or a TOML file. `kerntax suite --list` shows the suites")
    selection = Selection(args.suite, args.quick, args.set, args.only)
    if is_for_several(args):
        record, analyse = (
            partial(_record_on_host, selection),
            partial(_analyse_host, selection, args),
        )
        return on_several(args, record, analyse, _write_host_report)
    target, request = study_of(args)
    if plan := host_plan(args, target, request, _verb(args)):
        show_plans(args, [plan])
        return 0
    if target.local and (boots := ladder_by_hand(request, target.booted)):
        _show_boots(args, request, boots)
        return 0
    if not args.output:
        raise InputError("no folder for the results: give -o DIR")
    with ExitStack() as opened, ExitStack() as holding:
        holding.enter_context(target.held(Path(args.output)))
        series = _series(args, target, request, selection, say_lines)
        # Named now, so that the user can stop and install what is missing.
        print_notices(console(stderr=True), skip_notices(series.skipped))
        opened.enter_context(series.opened())
        try:
            make_boots(series, lambda notice: _finish(args, series, notice), holding)
        except KeyboardInterrupt:
            say(f"The finished workloads are kept in {args.output}. The same command goes on.")
            raise
        if series.kept:
            counts = f"Kept {series.kept} finished recordings, and made {series.recorded}."
            say(f"{counts} Those kept have the rounds and passes that they were made with.")
        compared = _finish(args, series)
    if failure := _failure(series.failed, selection):
        raise failure
    if compared is None and args.fail_above is not None:
        raise MeasurementError("nothing was recorded, so --fail-above has nothing to judge")
    return gate_status(compared, args) if compared else 0


def _series(
    args: argparse.Namespace,
    target: Target,
    request: Request,
    selection: Selection,
    on_failure: Callable[[str], None],
) -> SuiteSeries:
    return SuiteSeries(target, request, selection, args.scratch or DEFAULT_SCRATCH, on_failure)


def _failure(failed: Sequence[str], selection: Selection) -> MeasurementError | None:
    names = list(dict.fromkeys(failed))
    counts = f"{len(names)} of {len(selection.chosen)}"
    return MeasurementError(f"{counts} workloads failed: {listed(names)}") if names else None


def _record_on_host(
    selection: Selection, args: argparse.Namespace, outcome: Outcome, on_progress: OnProgress
) -> None:
    note = notes_to(on_progress)
    target, request = study_of(args, note)
    outcome.plan = host_plan(args, target, request, _verb(args))
    if outcome.plan:
        return
    with target.held(Path(args.output)):
        series = _series(args, target, request, selection, note)
        for notice in skip_notices(series.skipped):
            note(notice.message)
        with series.opened():
            make_boots_aside(series, outcome.notices, on_progress)
    outcome.error = _failure(series.failed, selection)


def _analyse_host(
    selection: Selection, args: argparse.Namespace, folder: Path, outcome: Outcome
) -> ComparedStudy:
    compared, unreadable = compare_suite(folder, asked_of(args), tick_options(args), ())
    outcome.error = outcome.error or _failure(unreadable, selection)
    return compared


def _write_host_report(compared: ComparedStudy, folder: Path) -> None:
    write_html(compared, folder / "report.html")


def _finish(
    args: argparse.Namespace, series: SuiteSeries, *notices: Notice
) -> ComparedStudy | None:
    """Print the results, if there are any, and write the report. Stops being root, for good."""
    if not series.store.recorded_names():
        return None
    drop_to_caller([series.folder])
    all_notices = *series.notices, *notices
    compared, unreadable = compare_suite(
        series.folder, series.request, tick_options(args), all_notices
    )
    series.failed += unreadable
    compared = compared if notices or series.failed else gated(compared, args)
    report = series.folder / "report.html"
    try:
        show_comparison(compared, args, suite=not compared.ladder)
        sys.stdout.flush()
    finally:  # even if nobody reads standard output any more
        write_html(compared, report)
    tell(args, f"Report: {report}")
    if args.ladder and not compared.ladder:
        tell(args, f"For one workload's ladder: {_ladder_command(args.output)}")
    return compared


def _show_boots(args: argparse.Namespace, request: Request, boots: list[Boot]) -> None:
    """Each boot gets this command for its own modes, without --ladder."""
    if args.fail_above is not None:
        raise InputError("this only lists the boots: give --fail-above to `kerntax compare`")
    # A folder of results holds each of this machine's modes once, so every turn has its own.
    output, several = args.output or "ladder", boots[-1].turn > 0
    folders = {boot.turn: f"{output}-{boot.turn + 1}" if several else output for boot in boots}
    commands = {}
    for boot in boots:
        start = ["sudo", "kerntax", "suite", args.suite, "-o", folders[boot.turn]]
        start += ["--quick"] * args.quick + [w for m in boot.modes for w in ("--mode", m.text)]
        own = share_by_hand(request, boot, boots).changed(output=None, mode=None)
        commands[boot] = shlex.join([*start, *_chosen(args), *own.flags()])
    show_plans(args, [Plan(commands, _ladder_command(*folders.values()))])


def _chosen(args: argparse.Namespace) -> list[str]:
    given = ("--set", args.set), ("--only", args.only), ("--scratch", [args.scratch])
    return [word for flag, values in given for one in values if one for word in (flag, str(one))]


def _verb(args: argparse.Namespace) -> list[str]:
    return ["suite", args.suite, *["--quick"] * args.quick, *_chosen(args)]


def _ladder_command(*outputs: str) -> str:
    return shlex.join(["kerntax", "compare", "--ladder", *outputs, "--workload", "NAME"])
