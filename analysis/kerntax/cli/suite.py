"""`kerntax suite`."""

import argparse
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from kerntax.cli import boots
from kerntax.cli import suite_options as options
from kerntax.cli.backends import check_backend
from kerntax.cli.guest_options import guest_options
from kerntax.cli.progress import progress_bar
from kerntax.cli.suite_ending import finish_suite
from kerntax.cli.suite_list import list_suites
from kerntax.cli.writing import say
from kerntax.collect.privileges import account_of
from kerntax.machine import read_machine
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.modes import Mode, parse_mode
from kerntax.model.notices import Notice
from kerntax.recording.suite_journal import Journal, Skip, listed, skip_notices
from kerntax.render.terminal import console, print_notices
from kerntax.studies.suites import local
from kerntax.studies.suites.definition import find_suite
from kerntax.studies.suites.expansion import (
    Workload,
    built_in_values,
    expand,
    parse_settings,
    select,
)
from kerntax.studies.suites.guests import SuiteCampaign
from kerntax.studies.suites.session import Request, Session
from kerntax.studies.suites.store import open_store

EXAMPLES = """examples:
  kerntax suite --list
  sudo kerntax suite server --quick --mode default --mode ibpb -o out
  sudo kerntax suite os -o out          again after a reboot: adds that boot's mode
  sudo kerntax suite mine.toml --set threads=1 --set threads=8 --only 'build*' -o out
  kerntax suite game --kernel ~/linux --mode nopti --mode pti -o out"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_suite_arguments(parser)
    parser.epilog = EXAMPLES


def execute(args: argparse.Namespace) -> None:
    options.refuse_run_only(args)
    if args.list:
        list_suites(args)
        return
    if not args.suite:
        raise InputError("name a suite or a TOML file. `kerntax suite --list` shows the suites")
    check_backend(args)
    guest = guest_options(args)
    modes = [parse_mode(text) for text in args.mode or ()]
    suite = find_suite(args.suite)
    everything = expand(suite, quick=args.quick, settings=parse_settings(args.set, suite))
    chosen = select(everything, args.only)
    if boots.only_plans(args, modes):
        _print_boots(args, modes)
        return
    if not args.output:
        raise InputError("no folder for the results: give -o DIR")
    scratch = options.scratch_folder(args)
    kernels = boots.labelled_kernels(args) if args.kernel else {}
    now = modes if kernels else local.possible_now(modes, read_machine(Path("/")))
    options.check_with_recorder(args, now, guest)
    cpus = options.usable_cpus(args, guest)
    skipped = _skip_what_cannot_run(chosen, built_in_values(suite, len(cpus)))
    names = {skip.name for skip in skipped}

    fresh = Journal(suite.name, suite.description, args.quick, len(cpus))
    with open_store(Path(args.output), fresh) as store:
        store.define(everything, suite.path.parent)
        store.forget_harmless_failures()
        store.note_skipped(chosen, skipped)
        request = Request(
            workloads=[one for one in chosen if one.name not in names],
            built_in=built_in_values(suite, store.journal.cpus),
            arguments=options.common_arguments(args),
            options=options.shared_options(args),
            label=args.label,
            cpu=None if args.cpus else cpus[-1],
            scratch=scratch,
            account=account_of(args.user),
        )
        session = Session(store, request, _tell_of_failure)
        try:
            if kernels:
                campaign = SuiteCampaign(
                    kernels, (), store.path, guest, args.label, session=session
                )
                _record_in_guests(args, modes, campaign)
            else:
                _record_here(args, session, modes, now)
        except KeyboardInterrupt:
            say(f"The finished workloads are kept in {args.output}. The same command goes on.")
            raise
        finally:
            store.set_aside_unfinished()
        if session.kept:
            counts = f"Kept {session.kept} finished recordings, and made {session.recorded}."
            say(f"{counts} Those kept have the --runs and --passes that they were made with.")
        if store.recorded_names():
            session.failed += _finish(args, session, modes)
    if failed := list(dict.fromkeys(session.failed)):
        raise MeasurementError(f"{len(failed)} of {len(chosen)} workloads failed: {listed(failed)}")


def _finish(args: argparse.Namespace, session: Session, modes: Sequence[Mode]) -> list[str]:
    # A single --mode is being added to the others, and is not what they are to be compared with.
    first = [modes[0].name] if len(modes) > 1 else []
    baselines = [*filter(None, [args.baseline]), *first, *session.store.journal.mode_names()]
    return finish_suite(args, baselines, session.notices)


def _skip_what_cannot_run(chosen: Sequence[Workload], built_in: Mapping[str, str]) -> list[Skip]:
    """Each is named now, so that the user can stop and install what is missing."""
    skips = []
    for one in chosen:
        if missing := [need.complaint for need, met in one.needs(built_in).items() if not met]:
            skips.append(Skip(one.name, "; ".join(missing)))
    print_notices(console(stderr=True), skip_notices(skips))
    if len(skips) == len(chosen):
        raise MeasurementError("no workload has what it needs, so nothing was recorded")
    return skips


def _tell_of_failure(workload: Workload, reason: str) -> None:
    for line in f"{workload.name} failed: {reason}".split("\n"):
        say(line)


def _record_here(
    args: argparse.Namespace, session: Session, modes: Sequence[Mode], now: Sequence[Mode]
) -> None:
    wanted = local.boot_entry(session, now, read_machine(Path("/")))
    session.store.check(wanted)
    to_come = (*session.store.journal.mode_names(wanted), *(mode.name for mode in modes))
    boots.check_baseline(args, dict.fromkeys(to_come))
    with progress_bar() as on_progress:
        local.record_here(session, wanted, now, options.recording_program(args), on_progress)
    session.notices += local.reboots_to_come(session, [mode for mode in modes if mode not in now])


def _record_in_guests(
    args: argparse.Namespace, modes: Sequence[Mode], campaign: SuiteCampaign
) -> None:
    store = campaign.session.store

    def salvage(notice: Notice) -> None:
        store.set_aside_unfinished()
        campaign.session.notices.append(notice)
        if store.recorded_names():
            _finish(args, campaign.session, modes)

    boots.record_in_guests(args, modes, campaign, salvage, store.journal.mode_names())


def _print_boots(args: argparse.Namespace, modes: Sequence[Mode]) -> None:
    if args.boots:
        raise InputError(
            "a suite records each of this machine's modes once: --boots needs --kernel"
        )
    output = args.output or "ladder"
    commands = {
        boot: options.command_again(args, boot.modes, output)
        for boot in boots.ladder_boots(args, modes)
    }
    last = shlex.join(["kerntax", "compare", "--ladder", output, "--workload", "NAME"])
    boots.show_boots(args, commands, last)
