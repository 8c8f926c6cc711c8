"""A study of several workloads in words and cells, the same in every output."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kerntax.explain.causes.results import Interval
from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.energy.change import EnergyChange
from kerntax.model.notices import Notice
from kerntax.recording.suite_journal import Skip
from kerntax.reports import sentences as words
from kerntax.reports.suite import Ranked, Ranking, Suite, Timed
from kerntax.reports.suite_results import Title

_VERDICTS = {
    "slower": "slower",
    "faster": "faster",
    "no-difference": "within 1%",
    "inconclusive": "inconclusive",
}
_SCALES = ((1e6, "M"), (1e3, "k"))


class Column(NamedTuple):
    heading: str
    cells: list[str]
    is_text: bool = False


def title(suite: Title) -> str:
    name = f"Suite {suite.name}{' (quick)' * suite.quick}"
    return f"{name}: {suite.description}" if suite.description else name


def tally(ranking: Ranking) -> str:
    """Such as `3 slower, 5 inconclusive`."""
    counts = ranking.verdicts
    return ", ".join(f"{counts[key]} {text}" for key, text in _VERDICTS.items() if counts[key])


def outcome(row: Ranked, *, explained: bool) -> str:
    """The leading cause, or else the verdict."""
    verdict = row.comparison.effect.verdict
    if row.cause:
        return words.cause_name(row.cause)
    if explained and verdict in ("slower", "faster"):
        return f"{verdict}; no clear cause"
    return _VERDICTS[verdict]


def rate(per_second: float | None) -> str:
    """Such as `1.2M`."""
    if per_second is None:
        return "-"
    rounded = float(f"{per_second:.2g}")
    size, suffix = next((scale for scale in _SCALES if rounded >= scale[0]), (1, ""))
    return f"{rounded / size:g}{suffix}"


def _span(interval_pct: Interval | None) -> str:
    """One precision for both ends, and no more than the interval's width deserves."""
    if interval_pct is None:
        return "-"
    digits = 0 if interval_pct[1] - interval_pct[0] >= 20 else 1
    # An end that rounds to zero keeps its sign, which is what the verdict rests on.
    return " to ".join(f"{end:+.{digits}f}" for end in interval_pct)


def _energy(change: EnergyChange | None, *, wide: bool) -> str:
    if change is None:
        return "-"
    if wide and change.mean_pct_ci:
        return f"{words.percent(change.mean_pct)} ({_span(change.mean_pct_ci)})"
    return "?" * (change.verdict == "inconclusive") + words.percent(change.mean_pct)


def ranking_columns(
    ranking: Ranking, rows: Sequence[Ranked], *, wide: bool = False
) -> list[Column]:
    """For `rows` of the ranking. The first two are always there, and others if a row fills them."""
    effects, explained = [row.comparison.effect for row in rows], ranking.explained
    best = [words.percent(effect.min_pct) for effect in effects if wide or not explained]
    return [
        Column("workload", [effect.workload for effect in effects], is_text=True),
        Column("time", [words.percent(effect.mean_pct) for effect in effects]),
        *_filled(
            Column("95% interval", [_span(effect.mean_pct_ci) for effect in effects]),
            Column("best case", best),
            Column("energy", [_energy(row.comparison.energy, wide=wide) for row in rows]),
            Column("entries/s", [rate(row.entries_per_s) for row in rows]),
            Column(
                "leading cause" if explained else "verdict",
                [outcome(row, explained=explained) for row in rows],
                is_text=True,
            ),
            Column(
                "share",
                [words.share(row.cause.share if row.cause else None) for row in rows if wide],
            ),
        ),
    ]


def index_columns(suite: Suite) -> list[Column]:
    indices = [ranking.index for ranking in suite.rankings]
    return _filled(
        Column(f"index against {suite.baseline}", [one.mode for one in indices], is_text=True),
        Column("time", [words.percent(one.mean_pct) for one in indices]),
        Column("95% interval", [_span(one.mean_pct_ci) for one in indices]),
        Column("best case", [words.percent(one.min_pct) for one in indices]),
        Column("energy", [words.percent(one.energy_pct) for one in indices]),
        Column("workloads", [tally(ranking) for ranking in suite.rankings], is_text=True),
    )


def timed_columns(rows: Sequence[Timed]) -> list[Column]:
    """For a study that compares nothing."""
    several = len({row.mode for row in rows}) > 1
    largest = [row.largest for row in rows]
    return _filled(
        Column("workload", [row.workload for row in rows], is_text=True),
        Column("mode", [row.mode for row in rows if several], is_text=True),
        Column("time", [f"{words.unit_time(row.mean_ns)}/{row.unit}" for row in rows]),
        Column("+/-", [words.plus_minus(row.mean_ns_ci) for row in rows]),
        Column("energy/run", [words.joules(r.energy.mean_j) if r.energy else "-" for r in rows]),
        Column("entries/s", [rate(row.entries_per_s) for row in rows]),
        Column("kernel", [words.share(row.kernel_share) for row in rows]),
        Column(
            "its largest part",
            [words.state_name(state.kind, state.name) if state else "" for state in largest],
            is_text=True,
        ),
    )


def _filled(*columns: Column) -> list[Column]:
    return [column for column in columns if set(column.cells) - {"", "-"}]


def notes(suite: Suite, *, wide: bool = False) -> Iterator[str]:
    """How to read the rankings."""
    rows = [row for ranking in suite.rankings for row in ranking.rows]
    if rows:
        yield "An index is the geometric mean of the workloads' ratios."
    changes = [row.comparison.energy for row in rows]
    if not suite.metered:
        yield f"{words.NOT_MEASURED}."
    elif any(_energy(change, wide=wide).startswith("?") for change in changes):
        yield "An energy with ? is inconclusive."


def by_reason(skipped: Iterable[Skip]) -> dict[str, list[str]]:
    """The workloads that each reason kept from running."""
    names: dict[str, list[str]] = {}
    for one in skipped:
        names.setdefault(one.reason, []).append(one.name)
    return names


def backgrounds(compared: ComparedStudy) -> list[str]:
    """A line for each command that ran beside the workloads."""
    commands = dict.fromkeys(mode.first.manifest.background for mode in compared.study.recorded)
    return [f"In the background: {command}" for command in commands if command]


def by_code(notices: Iterable[Notice], suite: Suite | None) -> dict[str, list[Notice]]:
    """One kind of warning can come dozens of times. A `suite` lists its skips itself."""
    groups: dict[str, list[Notice]] = {}
    for notice in notices:
        groups.setdefault(notice.code, []).append(notice)
    if suite:
        groups.pop("workload-skipped", None)
    return groups
