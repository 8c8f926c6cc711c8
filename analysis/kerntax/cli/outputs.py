"""The forms in which `run`, `report` and `compare` can give their results."""

import argparse
from pathlib import Path

from kerntax.accounting.breakdown import break_down
from kerntax.findings import Findings
from kerntax.render.comparison import print_comparison
from kerntax.render.documents import comparison_document, report_document
from kerntax.render.ledger import print_breakdowns
from kerntax.render.terminal import console, print_json, print_notices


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
