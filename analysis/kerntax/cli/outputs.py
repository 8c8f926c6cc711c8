"""The forms in which `run`, `report` and `compare` can give their results."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from kerntax.cli.writing import STANDARD_STREAM, check_output, file_stems, say, write_text
from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.profiles import profiles_of
from kerntax.model.errors import InputError
from kerntax.model.masking import Masker, masked
from kerntax.model.units import printable
from kerntax.render.comparison import print_comparison
from kerntax.render.flame import render_flame
from kerntax.render.ledger import print_breakdowns
from kerntax.render.markdown import render_markdown
from kerntax.render.suite import print_suite
from kerntax.render.terminal import console, print_json, print_notices
from kerntax.render.thunks import print_thunks
from kerntax.reports.gathering import Report, gather
from kerntax.reports.json.comparison import compare_json
from kerntax.reports.json.report import report_json
from kerntax.stacks.shares import thunk_shares


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON document instead")
    form.add_argument(
        "--markdown", action="store_true", help="print a summary for a bug report or a mailing list"
    )
    parser.add_argument("--all", action="store_true", help="list every state, not only the largest")


def add_html_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write the whole report")


def check_html(args: argparse.Namespace, sources: Iterable[Path]) -> None:
    """Refuse an --html that cannot be written, before the analysis."""
    if args.html == STANDARD_STREAM:
        raise InputError("--html takes the name of a file, since the summary is printed.")
    if args.html:
        check_output(args.html, sources, "--html")


def write_html(compared: ComparedStudy, path: Path) -> None:
    # matplotlib takes as long to load as the other outputs take in all.
    from kerntax.render.html import render_report

    write_text(path, render_report(_gather(compared, detailed=True)))


def _gather(compared: ComparedStudy, *, detailed: bool) -> Report:
    """Masked before anything is drawn, so that no table, label or cut name can hold a secret."""
    masker = Masker()
    compared = masker.whole(compared)
    return gather(compared, detailed=detailed, invocation=masker.words(("kerntax", *sys.argv[1:])))


def show_comparison(compared: ComparedStudy, args: argparse.Namespace) -> None:
    if args.json:
        print_json(compare_json(compared))
    elif args.markdown:
        write_text(STANDARD_STREAM, render_markdown(_gather(compared, detailed=False)))
    elif compared.study.is_suite:
        print_suite(console(), compared, everything=args.all)
    else:
        print_comparison(console(), compared, everything=args.all)


def show_breakdowns(compared: ComparedStudy, args: argparse.Namespace) -> None:
    breakdowns = [break_down(mode) for mode in compared.study.recorded]
    profiles = profiles_of(compared.study.recorded, "cpu")
    thunks = {name: thunk_shares(profile) for name, profile in profiles.items()}
    if args.json:
        print_json(report_json(compared, breakdowns, thunks))
    else:
        print_breakdowns(console(), breakdowns, compared.readings, everything=args.all)
        print_thunks(console(), thunks, everything=args.all)
        print_notices(console(), compared.notices)


def finish_run(compared: ComparedStudy, folder: Path, args: argparse.Namespace) -> None:
    """Show what `run` found, and leave its report and flame graphs in `folder`."""
    report = folder / "report.html"
    try:
        if compared.comparisons or args.json or args.markdown:
            show_comparison(compared, args)
        else:
            show_breakdowns(compared, args)
        sys.stdout.flush()
    finally:  # even if nobody reads standard output any more
        write_html(compared, report)
        flames = _write_flames(compared, folder)
    lines = [f"Report: {report}", *(f"Flame graph: {path}" for path in flames)]
    for line in lines:
        if args.json or args.markdown:
            say(line)
        else:
            console().print(printable(line), soft_wrap=True)


def _write_flames(compared: ComparedStudy, folder: Path) -> list[Path]:
    profiles = profiles_of(masked(compared).study.recorded, "cpu")
    scale = max((profile.total for profile in profiles.values()), default=0)
    paths = [folder / f"flame-{stem}.svg" for stem in file_stems(profiles)]
    for path, profile in zip(paths, profiles.values(), strict=True):
        write_text(path, render_flame(profile, scale=scale))
    return paths
