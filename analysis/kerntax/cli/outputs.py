"""The forms in which `run`, `report` and `compare` can give their results."""

import argparse
import html
import io
from pathlib import Path

from rich.console import Console

from kerntax.accounting.breakdown import break_down
from kerntax.cli.writing import file_stems, say, write_text
from kerntax.findings import Findings
from kerntax.render.comparison import print_comparison
from kerntax.render.documents import comparison_document, report_document
from kerntax.render.flame import render_flame
from kerntax.render.ledger import print_breakdowns
from kerntax.render.terminal import console, print_json, print_notices
from kerntax.stacks.recorded import profiles_of


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document instead")
    parser.add_argument("--all", action="store_true", help="list every state, not only the largest")


def show_comparison(findings: Findings, args: argparse.Namespace) -> None:
    if args.json:
        print_json(comparison_document(findings))
    else:
        print_comparison(console(), findings, everything=args.all)


def show_breakdowns(findings: Findings, args: argparse.Namespace) -> None:
    breakdowns = [break_down(mode) for mode in findings.study.recorded]
    notices = findings.study.notices()
    if args.json:
        print_json(report_document(breakdowns, notices))
    else:
        print_breakdowns(console(), breakdowns, everything=args.all)
        print_notices(console(), notices)


def finish_run(findings: Findings, folder: Path, args: argparse.Namespace) -> None:
    """Show what `run` found."""
    if findings.comparisons or args.json:
        show_comparison(findings, args)
    else:
        show_breakdowns(findings, args)
    profiles = profiles_of(findings.study.recorded, "cpu")
    scale = max((profile.total for profile in profiles.values()), default=0)
    paths = [folder / f"flame-{stem}.svg" for stem in file_stems(profiles)]
    for path, profile in zip(paths, profiles.values(), strict=True):
        write_text(path, render_flame(profile, scale=scale))
    text = io.StringIO()
    print_comparison(Console(file=text, markup=False), findings)
    write_text(folder / "report.html", f"<!doctype html><pre>{html.escape(text.getvalue())}</pre>")
    tell = say if args.json else console().print
    tell(f"Report and flame graphs: {folder / 'report.html'}")
