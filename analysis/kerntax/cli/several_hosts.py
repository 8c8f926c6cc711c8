"""A command on several hosts, or on the folder of their results. Each has a subfolder there."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from kerntax.cli.boots import show_plans
from kerntax.cli.gate import gated
from kerntax.cli.host_options import hosts_of
from kerntax.cli.host_processes import Outcome, Record, record_on_each
from kerntax.cli.outputs import print_text, tell, write_page
from kerntax.cli.study_options import asked_of
from kerntax.cli.writing import say_written
from kerntax.collect.privileges import drop_to_caller
from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.hosts import HostResult
from kerntax.model.errors import InputError, KerntaxError, MeasurementError
from kerntax.model.masking import Masker, masked
from kerntax.recording.folder import HOSTS, find_recordings
from kerntax.recording.hosts import hosts_text, read_hosts
from kerntax.render.terminal import console, print_blocks, print_json
from kerntax.reports.hosts import each_host, hosts_page, side_by_side
from kerntax.reports.json.hosts import hosts_json
from kerntax.reports.mail import mail_hosts
from kerntax.studies.results_folder import ELSEWHERE, is_unused, locked, save_journal

Analyse = Callable[[Path, Outcome], ComparedStudy]
"""Gives the results in one host's folder. It may add an error to the outcome."""

_WORST_FIRST = (3, 4, 0)  # the gate's exit statuses


def is_for_several(args: argparse.Namespace) -> bool:
    """One host can also go on with its part of a folder that has several."""
    hosts = hosts_of(args)
    return len(hosts) > 1 or bool(hosts and args.output and read_hosts(Path(args.output)))


def on_several(
    args: argparse.Namespace,
    record: Record,
    analyse: Analyse,
    write_report: Callable[[ComparedStudy, Path], object] | None = None,
) -> int:
    """With `write_report`, each host's folder gets one, and so does the whole."""
    asked_of(args)  # what is wrong for all is said once
    if not args.output:
        raise InputError("no folder for the results: give -o DIR")
    folder, hosts = Path(args.output), {}
    for label, destination in hosts_of(args).items():
        own = hosts[label] = copy(args)
        own.host, own.output, own.results = [destination], str(folder / label), args.output
    was_there = folder.exists()
    with locked(folder, "campaign"):
        if not (earlier := read_hosts(folder)) and not is_unused(folder / HOSTS):
            raise InputError(f"{folder} is not empty, and is not of several hosts. {ELSEWHERE}")
        labels = list(dict.fromkeys((*earlier, *hosts)))
        save_journal(folder / HOSTS, hosts_text(labels))
        outcomes = record_on_each(hosts, record)
        if [*folder.iterdir()] == [folder / HOSTS]:
            (folder / HOSTS).unlink()
            if not was_there:
                folder.rmdir()
    if any(outcome.interrupted for outcome in outcomes.values()):
        raise KeyboardInterrupt
    plans = [outcome.plan for outcome in outcomes.values() if outcome.plan]
    if plans and not any(_has_recordings(folder / label) for label in labels):
        show_plans(args, plans)
        _raise_failures(outcomes)
        return 0
    for outcome in outcomes.values():
        if outcome.plan:
            outcome.error = MeasurementError("these modes take other boots of it: add --reboot")
    drop_to_caller([folder])
    results = _analysed(
        args, folder, {one: outcomes.get(one, Outcome()) for one in labels}, analyse
    )
    if any(result.compared for result in results):
        page = folder / "report.html" if write_report else args.html
        try:
            _show(results, args)
            sys.stdout.flush()
        finally:  # even if nobody reads standard output any more
            for result in results:
                if write_report and result.compared:
                    write_report(result.compared, folder / result.label)
            if page:
                write_page(hosts_page(masked(results)), page)
        tell(args, *[f"Report: {page}"] * bool(page))
    _raise_failures(outcomes)
    return _gate_status(results, args)


def from_folder(args: argparse.Namespace, folder: Path, analyse: Analyse) -> int:
    """Show the results of several hosts again."""
    outcomes = {label: Outcome() for label in read_hosts(folder)}
    results = _analysed(args, folder, outcomes, analyse)
    if not any(result.compared for result in results):
        _raise_failures(outcomes)
    if args.html:
        write_page(hosts_page(masked(results)), args.html)
    _show(results, args)
    say_written(args.html)
    return _gate_status(results, args)


def _has_recordings(folder: Path) -> bool:
    return folder.is_dir() and not folder.is_symlink() and bool(find_recordings(folder))


def _analysed(
    args: argparse.Namespace, folder: Path, outcomes: Mapping[str, Outcome], analyse: Analyse
) -> list[HostResult]:
    results = []
    for label, outcome in outcomes.items():
        compared = None
        try:
            if not _has_recordings(folder / label):
                raise InputError("nothing was recorded")
            compared = analyse(folder / label, outcome)
            compared = replace(compared, notices=(*outcome.notices, *compared.notices))
            if not outcome.error and hasattr(args, "fail_above"):
                compared = gated(compared, args)
        except KerntaxError as error:
            outcome.error = outcome.error or error
        results.append(HostResult(label, compared, str(outcome.error) if outcome.error else None))
    return results


def _show(results: Sequence[HostResult], args: argparse.Namespace) -> None:
    if args.json:
        print_json(hosts_json(results))
    elif args.mail:
        masker = Masker()
        print_text(
            mail_hosts(masker.whole(results), masker.words(("kerntax", *sys.argv[1:]))), args
        )
    elif args.markdown:
        results = masked(results)
        print_text([*side_by_side(results), *each_host(results)], args)
    else:
        print_blocks(console(), [*each_host(results), *side_by_side(results)], everything=args.all)


def _raise_failures(outcomes: Mapping[str, Outcome]) -> None:
    errors = {label: outcome.error for label, outcome in outcomes.items() if outcome.error}
    if errors:
        usage = len(errors) == len(outcomes) and {*map(type, errors.values())} == {InputError}
        message = "\n".join(f"{label}: {error}" for label, error in errors.items())
        raise (InputError if usage else MeasurementError)(message)


def _gate_status(results: Sequence[HostResult], args: argparse.Namespace) -> int:
    """A host without results leaves the gate undecided."""
    if getattr(args, "fail_above", None) is None:
        return 0
    statuses = []
    for result in results:
        gate = result.compared.gate if result.compared else None
        reason = gate.reason if gate else "Gate undecided: there are no results."
        tell(args, f"{result.label}: {masked(reason)}")
        statuses.append(gate.exit_status if gate else 4)
    return min(statuses, key=_WORST_FIRST.index)
