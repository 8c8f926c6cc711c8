"""`kerntax suite --list`."""

import argparse
from collections.abc import Mapping
from dataclasses import asdict

from kerntax.model.errors import InputError
from kerntax.render.terminal import console, print_blocks, print_json
from kerntax.reports.blocks import Block, Column, Details, Note, Paragraph, Span, Table
from kerntax.reports.json.plans import NeedJson, SuiteJson, SuiteListJson, WorkloadJson
from kerntax.studies.suites.definition import shipped_names
from kerntax.studies.suites.needs import Need
from kerntax.studies.suites.selection import Selection


def list_suites(args: argparse.Namespace) -> None:
    """All shipped suites, or the one that is named with its workloads."""
    if not args.suite and (args.set or args.only):
        raise InputError("--set and --only apply to one suite: name it")
    words = [args.suite] if args.suite else shipped_names()
    selections = [Selection(word, args.quick, args.set, args.only) for word in words]
    if args.json:
        print_json(SuiteListJson([_suite_json(selection) for selection in selections]))
        return
    hint = Paragraph("For a suite's workloads and values: kerntax suite --list NAME")
    last = _workload_table(selections[0]) if args.suite else hint
    print_blocks(console(), [*map(_summary, selections), last])


def _suite_json(selection: Selection) -> SuiteJson:
    suite = selection.suite
    workloads = [
        WorkloadJson(one.name, one.template.name, one.parameters, one.values, _needs_json(needs))
        for one, needs in selection.needs().items()
    ]
    needs = _needs_json(_all_needs(selection))
    return SuiteJson(suite.name, suite.description, str(suite.path), needs, workloads)


def _needs_json(needs: Mapping[Need, bool]) -> list[NeedJson]:
    return [NeedJson(**asdict(need), missing=not met) for need, met in needs.items()]


def _all_needs(selection: Selection) -> dict[Need, bool]:
    return {need: met for needs in selection.needs().values() for need, met in needs.items()}


def _summary(selection: Selection) -> Block:
    suite, needs, count = selection.suite, _all_needs(selection), len(selection.chosen)
    lines = [Span(f"{count - len(selection.skips())} of {count} workloads can run here")]
    # Without the shell, and what is named by its path alone: that comes with the suite.
    packages = [
        need.package or need.name
        for need in needs
        if need.kind != "value" and (need.package or ("/" not in need.name and need.name != "sh"))
    ]
    if packages:
        lines.append(Span(f"needs: {', '.join(dict.fromkeys(packages))}"))
    lines += (Span(need.complaint, "warning") for need, met in needs.items() if not met)
    title = Span(": ".join(filter(None, (suite.name, suite.description))), "strong")
    return Details(title, [Note(line) for line in dict.fromkeys(lines)], open=True)


def _workload_table(selection: Selection) -> Table:
    table = Table(["workload", Column("values", is_text=True), Column("missing", is_text=True)])
    for one, needs in selection.needs().items():
        values = (f"{k}={v}" for k, v in one.values.items() if k not in one.parameters)
        missing = (need.name for need, met in needs.items() if not met)
        table.add(one.name, " ".join(values), ", ".join(missing))
    return table
