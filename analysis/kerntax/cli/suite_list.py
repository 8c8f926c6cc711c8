"""`kerntax suite --list`."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from rich.console import Console
from rich.padding import Padding

from kerntax.model.errors import InputError
from kerntax.model.units import printable
from kerntax.render.terminal import console, print_blocks, print_json
from kerntax.reports.blocks import Column, Table
from kerntax.reports.json.plans import NeedJson, SuiteJson, SuiteListJson, WorkloadJson
from kerntax.studies.suites.definition import Suite, find_suite, shipped_names
from kerntax.studies.suites.expansion import (
    Workload,
    built_in_values,
    expand,
    parse_settings,
    select,
)
from kerntax.studies.suites.needs import Need


@dataclass(frozen=True)
class _Survey:
    """A suite's workloads, each with its needs and whether they are met."""

    suite: Suite
    workloads: Mapping[Workload, Mapping[Need, bool]]

    @property
    def needs(self) -> dict[Need, bool]:
        return {need: met for needs in self.workloads.values() for need, met in needs.items()}

    @property
    def ready(self) -> int:
        return sum(all(needs.values()) for needs in self.workloads.values())


def list_suites(args: argparse.Namespace) -> None:
    """All shipped suites, or the one that is named with its workloads."""
    if not args.suite and (args.set or args.only):
        raise InputError("--set and --only apply to one suite: name it")
    surveys = [_survey(word, args) for word in ([args.suite] if args.suite else shipped_names())]
    if args.json:
        print_json(SuiteListJson([_suite_json(survey) for survey in surveys]))
        return
    out = console()
    for survey in surveys:
        _print_summary(out, survey)
    if args.suite:
        _print_workloads(out, surveys[0])
    else:
        out.print("For a suite's workloads and values: kerntax suite --list NAME")


def _survey(word: str, args: argparse.Namespace) -> _Survey:
    suite = find_suite(word)
    workloads = expand(suite, quick=args.quick, settings=parse_settings(args.set, suite))
    built_in = built_in_values(suite, 1)
    return _Survey(suite, {one: one.needs(built_in) for one in select(workloads, args.only)})


def _suite_json(survey: _Survey) -> SuiteJson:
    suite = survey.suite
    workloads = [
        WorkloadJson(one.name, one.template.name, one.parameters, one.values, _needs(needs))
        for one, needs in survey.workloads.items()
    ]
    return SuiteJson(
        suite.name, suite.description, str(suite.path), _needs(survey.needs), workloads
    )


def _needs(needs: Mapping[Need, bool]) -> list[NeedJson]:
    return [NeedJson(**asdict(need), missing=not met) for need, met in needs.items()]


def _print_summary(out: Console, survey: _Survey) -> None:
    suite, needs = survey.suite, survey.needs
    out.print(printable(": ".join(filter(None, (suite.name, suite.description)))), style="bold")
    lines = [(f"{survey.ready} of {len(survey.workloads)} workloads can run here", "")]
    if packages := _packages(list(needs)):
        lines.append((f"needs: {packages}", ""))
    lines += ((need.complaint, "yellow") for need, met in needs.items() if not met)
    for text, style in dict.fromkeys(lines):
        out.print(Padding.indent(printable(text), 2), style=style)
    out.print()


def _packages(needs: Sequence[Need]) -> str:
    """Without the shell, and what is named by its path alone: that comes with the suite."""
    names = (
        need.package or need.name
        for need in needs
        if need.kind != "value" and (need.package or ("/" not in need.name and need.name != "sh"))
    )
    return ", ".join(dict.fromkeys(names))


def _print_workloads(out: Console, survey: _Survey) -> None:
    rows = Table(["workload", Column("values", is_text=True), Column("missing", is_text=True)])
    for one, needs in survey.workloads.items():
        values = (f"{k}={v}" for k, v in one.values.items() if k not in one.parameters)
        missing = (need.name for need, met in needs.items() if not met)
        rows.add(one.name, " ".join(values), ", ".join(missing))
    print_blocks(out, [rows])
