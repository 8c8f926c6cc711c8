"""The forms in which `run`, `report` and `compare` can give their results."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from kerntax.cli.writing import (
    STANDARD_STREAM,
    check_output,
    file_stems,
    say,
    say_written,
    write_text,
)
from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.profiles import profiles_of
from kerntax.model.errors import InputError
from kerntax.model.masking import Masker, masked
from kerntax.model.units import printable
from kerntax.render.flame import render_flame
from kerntax.render.mail import render_mail
from kerntax.render.markdown import render_markdown
from kerntax.render.terminal import console, print_blocks, print_json
from kerntax.reports.blocks import Block
from kerntax.reports.document import brief_bills, brief_report, report_page
from kerntax.reports.figures import Page
from kerntax.reports.json.bill import bills_json
from kerntax.reports.json.comparison import compare_json
from kerntax.reports.json.report import report_json
from kerntax.reports.mail import mail_bills, mail_report
from kerntax.reports.summaries import (
    bill_summary,
    breakdown_summary,
    comparison_summary,
    suite_summary,
)
from kerntax.stacks.shares import thunk_shares


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON document instead")
    form.add_argument("--markdown", action="store_true", help="print a summary for a bug report")
    form.add_argument(
        "--mail",
        action="store_true",
        help="print plain text for a mailing list or a commit message",
    )
    parser.add_argument("--all", action="store_true", help="list every state, not only the largest")


def wants_text(args: argparse.Namespace) -> bool:
    """Whether the results are to be text for sharing."""
    return bool(args.markdown or args.mail)


def print_text(document: Iterable[Block], args: argparse.Namespace) -> None:
    render = render_mail if args.mail else render_markdown
    write_text(STANDARD_STREAM, render(document, everything=args.all))


def add_html_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write the whole report")


def check_html(args: argparse.Namespace, sources: Iterable[Path]) -> None:
    """Refuse an --html that cannot be written, before the analysis."""
    if args.html == STANDARD_STREAM:
        raise InputError("--html takes the name of a file, since the summary is printed.")
    if args.html:
        check_output(args.html, sources, "--html")


def write_html(compared: ComparedStudy, path: Path) -> None:
    write_page(report_page(*_masked(compared)), path)


def write_page(page: Page, path: Path) -> None:
    # matplotlib takes as long to load as the other outputs take in all.
    from kerntax.render.html.page import render_page

    write_text(path, render_page(page))


def _masked(compared: ComparedStudy) -> tuple[ComparedStudy, Sequence[str]]:
    """With kerntax's command line. Masked first, so that no label or cut name holds a secret."""
    masker = Masker()
    return masker.whole(compared), masker.words(("kerntax", *sys.argv[1:]))


def show_comparison(
    compared: ComparedStudy, args: argparse.Namespace, *, suite: bool = False
) -> None:
    """With `suite`, even one workload is shown as a ranking."""
    if args.json:
        print_json(compare_json(compared))
    elif wants_text(args):
        print_text((mail_report if args.mail else brief_report)(*_masked(compared)), args)
    else:
        summary = suite_summary if suite or compared.study.is_suite else comparison_summary
        print_blocks(console(), summary(compared), everything=args.all)


def show_breakdowns(compared: ComparedStudy, args: argparse.Namespace) -> None:
    if args.json:
        modes = compared.study.recorded
        thunks = {name: thunk_shares(one) for name, one in profiles_of(modes, "cpu").items()}
        print_json(report_json(compared, [break_down(mode) for mode in modes], thunks))
    else:
        print_blocks(console(), breakdown_summary(compared), everything=args.all)


def show_bills(compared: ComparedStudy, args: argparse.Namespace) -> None:
    """Those of the modes that are `billed`, and with --html the whole report."""
    if args.html:
        write_html(compared, args.html)
    if args.json:
        print_json(bills_json(compared.asked_bills, compared.notices_with_bills))
    elif wants_text(args):
        print_text((mail_bills if args.mail else brief_bills)(*_masked(compared)), args)
    else:
        print_blocks(console(), bill_summary(compared), everything=args.all)
    say_written(args.html)


def finish_run(compared: ComparedStudy, folder: Path, args: argparse.Namespace) -> None:
    """Show what `run` found, and leave its report and flame graphs in `folder`."""
    try:
        if compared.comparisons or args.json or wants_text(args):
            show_comparison(compared, args)
        else:
            show_breakdowns(compared, args)
        sys.stdout.flush()
    finally:  # even if nobody reads standard output any more
        report, *flames = write_report(compared, folder)
    tell(args, f"Report: {report}", *(f"Flame graph: {path}" for path in flames))


def write_report(compared: ComparedStudy, folder: Path) -> list[Path]:
    """Gives the page, and then the flame graphs."""
    write_html(compared, folder / "report.html")
    return [folder / "report.html", *_write_flames(compared, folder)]


def tell(args: argparse.Namespace, *lines: str) -> None:
    """After the results, or on standard error if those are a document of their own."""
    for line in lines:
        if args.json or wants_text(args):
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
