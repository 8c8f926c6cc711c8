"""The documents of `--json`. Scripts depend on these keys: add to them, never rename one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields

import pandas as pd

from kerntax.explain.causes.results import Cause
from kerntax.explain.comparison import ComparedStudy, Comparison, Ladder
from kerntax.explain.estimate import Estimates
from kerntax.explain.ledger.breakdown import Breakdown
from kerntax.explain.meters import MeterMeans
from kerntax.model.boot_schedule import Boot
from kerntax.model.notices import Notice
from kerntax.statistics.effect import UNPUBLISHED

Document = dict[str, object]


def warning_list(notices: Iterable[Notice]) -> list[Document]:
    return [asdict(notice) for notice in notices]


def comparison_document(compared: ComparedStudy) -> Document:
    """For `compare` and `run`."""
    return {
        "baseline": compared.baseline,
        "warnings": warning_list(compared.notices),
        "index": [asdict(entry) for entry in compared.index],
        "comparisons": [one_comparison(comparison) for comparison in compared.comparisons],
        "ladder": compared.ladder and _ladder(compared.ladder),
    }


def _ladder(ladder: Ladder) -> Document:
    steps = []
    for step in ladder.steps:
        figures = {key: value for key, value in vars(step).items() if key != "comparison"}
        steps.append({**figures, "comparison": one_comparison(step.comparison)})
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


def one_comparison(comparison: Comparison) -> Document:
    effect = {
        key: value for key, value in vars(comparison.effect).items() if key not in UNPUBLISHED
    }
    difference = comparison.difference
    differs = difference and {
        "summary": difference.summary,
        "mitigations": sorted(difference.mitigations),
        "config": [asdict(change) for change in difference.config],
    }
    document = {
        **effect,
        "differs": differs,
        **asdict(comparison.attribution),
        "baseline_ops": comparison.baseline_ops,
        "energy": comparison.energy and asdict(comparison.energy),
        "counters": [asdict(change) for change in comparison.counters],
        "baseline_background": comparison.baseline_background,
        "background": comparison.background,
        "preemptions": [asdict(change) for change in comparison.preemptions],
    }
    if comparison.counts:
        untimed = dict.fromkeys(field.name for field in fields(Cause))
        untimed |= {"mitigations": [], "likely": [], "basis": "measured"}
        document["causes"] = [untimed | asdict(change) for change in comparison.counts]
    return document


def report_document(
    breakdowns: Sequence[Breakdown], readings: Sequence[MeterMeans], notices: Iterable[Notice]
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


def _readings(readings: MeterMeans) -> Document:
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
