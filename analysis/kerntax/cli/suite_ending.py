"""The end of `kerntax suite`: compare what the folder holds, print it and write the report."""

import argparse
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kerntax.cli.outputs import show_comparison, write_html
from kerntax.cli.timing_options import tick_options
from kerntax.cli.writing import say
from kerntax.findings import Findings, compare_modes, describe
from kerntax.notices import Notice
from kerntax.privileges import drop_to_caller
from kerntax.recording.tick_times import series_of
from kerntax.render.suite import print_suite
from kerntax.render.terminal import console
from kerntax.render.text import printable
from kerntax.study import Study, load_study


def finish_suite(args: argparse.Namespace, baseline: str | None, notices: Sequence[Notice]) -> None:
    """Stops being root first, for good."""
    folder = Path(args.output)
    drop_to_caller([folder])
    study = _without_warm_up(load_study([(None, folder)], tick_options(args)))
    findings = _compare(study, baseline, ladder=args.ladder)
    notices = (*notices, *_unpaired(findings), *findings.notices)
    findings = replace(findings, notices=tuple(dict.fromkeys(notices)))
    report = folder / "report.html"
    try:
        if args.json or args.markdown or findings.ladder:
            show_comparison(findings, args)
        else:
            # The view has its own lines for these.
            rest = tuple(one for one in findings.notices if one.code != "workload-skipped")
            print_suite(console(), replace(findings, notices=rest), everything=args.all)
        sys.stdout.flush()
    finally:  # even if nobody reads standard output any more
        write_html(findings, report)
    lines = [f"Report: {report}"]
    if args.ladder and not findings.ladder:
        command = f"kerntax compare --ladder {shlex.quote(args.output)} --workload NAME"
        lines.append(f"For one workload's ladder: {command}")
    for line in lines:
        if args.json or args.markdown:
            say(line)
        else:
            console().print(printable(line), soft_wrap=True)


def _without_warm_up(study: Study) -> Study:
    """Each workload has its own `skip_ticks`."""
    series = []
    for one, mode in zip(study.series, study.recorded, strict=True):
        if count := mode.parts[0].skip_ticks:
            one = replace(series_of(mode, replace(study.options, skip_ticks=count)), name=one.name)
        series.append(one)
    return replace(study, series=tuple(series))


def _compare(study: Study, baseline: str | None, *, ladder: bool) -> Findings:
    """A baseline that is yet to be recorded, or shares no workload, leaves the times to show."""
    baseline = baseline or study.mode_names[0]
    ours = {one.workload for one in study.series if one.mode == baseline}
    if any(one.mode != baseline and one.workload in ours for one in study.series):
        alone = len({one.workload for one in study.series}) == 1
        return compare_modes(study, baseline, ladder=ladder and alone)
    findings = describe(study)
    if len(study.mode_names) == 1:
        return findings
    message = f"no workload is in both {baseline} and another mode, so nothing is compared."
    return replace(findings, notices=(Notice("missing-workload", message), *findings.notices))


def _unpaired(findings: Findings) -> Iterator[Notice]:
    for effect in (one.effect for one in findings.comparisons):
        names = effect.baseline, effect.mode
        modes = [findings.study.find(effect.workload, name) for name in names]
        first, second = ([*mode.parts] if mode else [] for mode in modes)
        same_boot = {part.boot for part in first} == {part.boot for part in second}
        together = {p.recording.path for p in first} & {p.recording.path for p in second}
        if same_boot and not together:
            yield Notice(
                "unpaired",
                f"{effect.mode} was recorded apart from {effect.baseline}, so its intervals leave "
                "out how the machine drifted in between. Modes that are recorded by one command "
                "take turns, which cancels the drift.",
            )
