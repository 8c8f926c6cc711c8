"""The end of `kerntax suite`: compare what the folder holds, print it and write the report."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kerntax.cli.outputs import show_comparison, write_html
from kerntax.cli.timing_options import tick_options
from kerntax.cli.writing import say
from kerntax.collect.privileges import drop_to_caller
from kerntax.explain.comparison import ComparedStudy, compare_modes, describe
from kerntax.explain.study import Study, load_study
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.notices import Notice
from kerntax.model.units import printable
from kerntax.recording import load_modes
from kerntax.recording.tick_times import series_of
from kerntax.render.suite import print_suite
from kerntax.render.terminal import console
from kerntax.timing import TimingOptions


def finish_suite(
    args: argparse.Namespace, baselines: Sequence[str], notices: Sequence[Notice]
) -> list[str]:
    """Gives the workloads whose times cannot be read. Stops being root first, for good.

    The baseline is the first of `baselines` that has been recorded.
    """
    folder = Path(args.output)
    drop_to_caller([folder])
    study, unreadable = _load(folder, tick_options(args))
    baseline = next((name for name in baselines if name in study.mode_names), study.mode_names[0])
    compared = _compare(study, baseline, ladder=args.ladder)
    notices = (*notices, *unreadable.values(), *compared.notices)
    compared = replace(compared, notices=tuple(dict.fromkeys(notices)))
    report = folder / "report.html"
    try:
        if args.json or args.markdown or compared.ladder:
            show_comparison(compared, args)
        else:
            print_suite(console(), compared, everything=args.all)
        sys.stdout.flush()
    finally:  # even if nobody reads standard output any more
        write_html(compared, report)
    lines = [f"Report: {report}"]
    if args.ladder and not compared.ladder:
        command = f"kerntax compare --ladder {shlex.quote(args.output)} --workload NAME"
        lines.append(f"For one workload's ladder: {command}")
    for line in lines:
        if args.json or args.markdown:
            say(line)
        else:
            console().print(printable(line), soft_wrap=True)
    return list(unreadable)


def _load(folder: Path, options: TimingOptions) -> tuple[Study, dict[str, Notice]]:
    """One workload whose log has no ticks must not cost the results of all others."""
    with suppress(InputError):
        return load_study([(None, folder)], options), {}
    modes, unreadable = load_modes([(None, folder)]), {}
    for mode in modes:
        try:
            series_of(mode, options)
        except InputError as error:
            reason = str(error).replace("--skip-ticks", "skip_ticks").rstrip(".")
            message = (
                f"{mode.workload} is left out: {reason}. To record it anew, remove "
                f"{mode.first.path}."
            )
            unreadable[mode.workload] = Notice("workload-failed", message)
    readable = tuple(dict.fromkeys(m.workload for m in modes if m.workload not in unreadable))
    if not readable:
        raise MeasurementError("\n".join(notice.message for notice in unreadable.values()))
    return load_study([(None, folder)], replace(options, workloads=readable)), unreadable


def _compare(study: Study, baseline: str, *, ladder: bool) -> ComparedStudy:
    """Modes that share no workload still have their times to show."""
    ours = {one.workload for one in study.series if one.mode == baseline}
    if any(one.mode != baseline and one.workload in ours for one in study.series):
        alone = len({one.workload for one in study.series}) == 1
        return compare_modes(study, baseline, ladder=ladder and alone)
    compared = describe(study)
    if len(study.mode_names) == 1:
        return compared
    message = f"no workload is in both {baseline} and another mode, so nothing is compared."
    return replace(compared, notices=(Notice("missing-workload", message), *compared.notices))
