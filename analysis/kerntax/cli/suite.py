"""`kerntax suite`."""

import argparse
import shlex
import sys

from kerntax.cli.boots import make_boots, show_boots
from kerntax.cli.gate import gate_status, gated
from kerntax.cli.outputs import show_comparison, tell, write_html
from kerntax.cli.study_options import study_of
from kerntax.cli.suite_list import list_suites
from kerntax.cli.suite_options import add_suite_arguments, refuse_run_only
from kerntax.cli.timing_options import tick_options
from kerntax.cli.writing import say
from kerntax.collect.privileges import drop_to_caller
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
    target, request = study_of(args)
    selection = Selection(args.suite, args.quick, args.set, args.only)
    if boots := ladder_by_hand(request, target.booted):
        _show_boots(args, request, boots)
        return 0
    if not args.output:
        raise InputError("no folder for the results: give -o DIR")
    series = SuiteSeries(target, request, selection, args.scratch or DEFAULT_SCRATCH, _say_lines)
    # Named now, so that the user can stop and install what is missing.
    print_notices(console(stderr=True), skip_notices(series.skipped))
    with series.opened():
        try:
            make_boots(series, lambda notice: _finish(args, series, notice))
        except KeyboardInterrupt:
            say(f"The finished workloads are kept in {args.output}. The same command goes on.")
            raise
        if series.kept:
            counts = f"Kept {series.kept} finished recordings, and made {series.recorded}."
            say(f"{counts} Those kept have the rounds and passes that they were made with.")
        compared = _finish(args, series)
    if failed := list(dict.fromkeys(series.failed)):
        counts = f"{len(failed)} of {len(selection.chosen)}"
        raise MeasurementError(f"{counts} workloads failed: {listed(failed)}")
    if compared is None and args.fail_above is not None:
        raise MeasurementError("nothing was recorded, so --fail-above has nothing to judge")
    return gate_status(compared, args) if compared else 0


def _say_lines(text: str) -> None:
    for line in text.split("\n"):
        say(line)


def _finish(
    args: argparse.Namespace, series: SuiteSeries, *notices: Notice
) -> ComparedStudy | None:
    """Print the results, if there are any, and write the report. Stops being root, for good."""
    if not series.store.recorded_names():
        return None
    drop_to_caller([series.folder])
    compared = compare_suite(series, tick_options(args), notices)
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
    chosen = []
    for flag, values in ("--set", args.set), ("--only", args.only), ("--scratch", [args.scratch]):
        chosen += [word for value in values if value for word in (flag, str(value))]
    commands = {}
    for boot in boots:
        start = ["sudo", "kerntax", "suite", args.suite, "-o", folders[boot.turn]]
        start += ["--quick"] * args.quick + [w for m in boot.modes for w in ("--mode", m.text)]
        own = share_by_hand(request, boot, boots).changed(output=None, mode=None)
        commands[boot] = shlex.join([*start, *chosen, *own.flags()])
    show_boots(args, commands, _ladder_command(*folders.values()))


def _ladder_command(*outputs: str) -> str:
    return shlex.join(["kerntax", "compare", "--ladder", *outputs, "--workload", "NAME"])
