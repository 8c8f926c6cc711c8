"""The documents of `--json`. Scripts depend on these keys: add to them, never rename one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields

import pandas as pd

from kerntax.accounting.breakdown import Breakdown
from kerntax.accounting.causes import Cause
from kerntax.accounting.readings import Readings
from kerntax.estimate import Estimates
from kerntax.findings import Finding, Findings, Ladder
from kerntax.mitigations.schedule import Boot
from kerntax.notices import Notice
from kerntax.statistics.effect import UNPUBLISHED

Document = dict[str, object]


def warning_list(notices: Iterable[Notice]) -> list[Document]:
    return [asdict(notice) for notice in notices]


def comparison_document(findings: Findings) -> Document:
    """For `compare` and `run`."""
    return {
        "baseline": findings.baseline,
        "warnings": warning_list(findings.notices),
        "index": [asdict(entry) for entry in findings.index],
        "comparisons": [finding_document(finding) for finding in findings.comparisons],
        "ladder": findings.ladder and _ladder(findings.ladder),
    }


def _ladder(ladder: Ladder) -> Document:
    steps = []
    for step in ladder.steps:
        figures = {key: value for key, value in vars(step).items() if key != "finding"}
        steps.append({**figures, "comparison": finding_document(step.finding)})
    return {**vars(ladder), "steps": steps}


def boots_document(commands: Mapping[Boot, str], last: str) -> Document:
    """For `run --ladder` without a guest."""
    boots = [
        {
            "modes": [mode.name for mode in boot.modes],
            "kernel_arguments": list(boot.kernel_arguments),
            "command": command,
        }
        for boot, command in commands.items()
    ]
    return {"boots": boots, "compare": last}


def estimate_document(result: Estimates) -> Document:
    """For `estimate`."""
    return {
        "estimates": [asdict(one) for one in result.estimates],
        "warnings": warning_list(result.notices),
    }


def finding_document(finding: Finding) -> Document:
    effect = {key: value for key, value in vars(finding.effect).items() if key not in UNPUBLISHED}
    difference = finding.difference
    differs = difference and {
        "summary": difference.summary,
        "mitigations": sorted(difference.mitigations),
        "config": [asdict(change) for change in difference.config],
    }
    document = {
        **effect,
        "differs": differs,
        **asdict(finding.attribution),
        "baseline_ops": finding.baseline_ops,
        "energy": finding.energy and asdict(finding.energy),
        "counters": [asdict(change) for change in finding.counters],
        "baseline_background": finding.baseline_background,
        "background": finding.background,
        "preemptions": [asdict(change) for change in finding.preemptions],
    }
    if finding.counts:
        untimed = dict.fromkeys(field.name for field in fields(Cause))
        untimed |= {"mitigations": [], "likely": [], "basis": "measured"}
        document["causes"] = [untimed | asdict(change) for change in finding.counts]
    return document


def report_document(
    breakdowns: Sequence[Breakdown], readings: Sequence[Readings], notices: Iterable[Notice]
) -> Document:
    """For `report`."""
    several = len({one.workload for one in breakdowns}) > 1
    return {
        "modes": {
            f"{one.workload} ({one.mode})" if several else one.mode: _breakdown(one)
            | _readings(read)
            for one, read in zip(breakdowns, readings, strict=True)
        },
        "warnings": warning_list(notices),
    }


def _readings(readings: Readings) -> Document:
    return {
        key: value for key, value in asdict(readings).items() if key not in ("workload", "mode")
    }


def _breakdown(one: Breakdown) -> Document:
    roles = {str(role): rows.drop(columns="role") for role, rows in one.by_role.groupby("role")}
    return {
        "workload": one.workload,
        "runs": one.runs,
        "lost": one.lost,
        "counts_only": one.counts_only,
        "threads": one.threads,
        "wall_ns": one.wall_ns,
        "cpu_ns": one.cpu_ns,
        "server_cpu_ns": one.server_cpu_ns,
        "traced_cpu_ns": one.traced_cpu_ns,
        "probe_cost_ns": one.probe_cost_ns,
        "ledger": table_rows(one.states),
        "waits": table_rows(one.waits),
        "by": {by: table_rows(rows) for by, rows in one.groups.items()},
        "tasks": None if one.tasks is None else table_rows(one.tasks),
        "roles": {role: table_rows(rows) for role, rows in roles.items()},
    }


def table_rows(table: pd.DataFrame) -> list[Document]:
    """A table as objects: null for what is missing, and whole numbers without a point."""
    return [{str(k): _plain(v) for k, v in row.items()} for row in table.to_dict("records")]


def _plain(value: object) -> object:
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    return value
