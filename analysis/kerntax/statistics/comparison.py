"""Compare every mode with the baseline on every workload, and sum up each mode."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from statistics import fmean

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.series import Series, pool
from kerntax.statistics.effect import Effect, judged_together, measure_effect
from kerntax.statistics.intervals import Interval, mean_of_margins
from kerntax.statistics.run_counts import impossible_counts, with_fitting_counts

_NAMES_LISTED = 12

_Grid = dict[tuple[str, str], Series]  # by workload and mode


@dataclass(frozen=True)
class Index:
    """One mode's change over its workloads: the geometric mean of their ratios."""

    mode: str
    mean_pct: float | None
    min_pct: float | None
    workloads: int
    energy_pct: float | None = None
    mean_pct_ci: Interval | None = None
    min_pct_ci: Interval | None = None


@dataclass(frozen=True)
class EffectTable:
    """`effects` are ranked worst first. `notices` has every warning once, the series' included."""

    baseline: str
    effects: tuple[Effect, ...]
    index: tuple[Index, ...]
    notices: tuple[Notice, ...]


def index(effects: Iterable[Effect]) -> tuple[Index, ...]:
    """The index of each mode. A figure that any of its workloads lacks is None."""
    modes: dict[str, list[Effect]] = {}
    for effect in effects:
        modes.setdefault(effect.mode, []).append(effect)
    return tuple(
        Index(
            mode,
            geometric_pct([effect.mean_pct for effect in group]),
            geometric_pct([effect.min_pct for effect in group]),
            len(group),
            mean_pct_ci=_index_interval(group),
            min_pct_ci=_best_case_interval(group),
        )
        for mode, group in modes.items()
    )


def _index_interval(effects: Sequence[Effect]) -> Interval | None:
    mean_pct = geometric_pct([effect.mean_pct for effect in effects])
    own, shared = (
        [effect.margin for effect in effects if effect.margin and effect.independent == unit]
        for unit in ("run", "boot")
    )
    if mean_pct is None or len(own) + len(shared) < len(effects):
        return None
    return mean_of_margins(own, shared).change_pct(1 + mean_pct / 100)


def _best_case_interval(effects: Sequence[Effect]) -> Interval | None:
    min_pct = geometric_pct([effect.min_pct for effect in effects])
    margins = [effect.min_margin for effect in effects if effect.min_margin]
    if min_pct is None or len(margins) < len(effects):
        return None
    return mean_of_margins(margins, ()).change_pct(1 + min_pct / 100)


def geometric_pct(changes_pct: Sequence[float | None]) -> float | None:
    """The change that the geometric mean of the ratios is. None if any is missing."""
    if len(changes_pct) == 1:
        return changes_pct[0]
    logs = [math.log1p(pct / 100) for pct in changes_pct if pct is not None and pct > -100]
    return math.expm1(fmean(logs)) * 100 if len(logs) == len(changes_pct) else None


def compare_series(
    series: Sequence[Series],
    baseline: str | None = None,
    review: Callable[[Effect], Effect] = lambda effect: effect,
    counterparts: Callable[[str], Mapping[str, str]] = lambda _: {},
) -> EffectTable:
    """Compare each mode with `baseline`, or with the first mode. Equal names are pooled.

    `review` may revise each effect with what its times do not show, before the table is judged.
    Given the baseline, `counterparts` names another mode for those that are not to meet it.
    """
    groups: dict[tuple[str, str], list[Series]] = {}
    for one in series:
        groups.setdefault((one.workload, one.mode), []).append(one)
    grid = {key: pool(group) for key, group in groups.items()}
    modes = list(dict.fromkeys(mode for _, mode in grid))
    baseline = _choose_baseline(modes, baseline)
    alone = [review(effect) for effect in _effects(grid, baseline, counterparts(baseline))]
    effects = judged_together(alone)
    if not effects:
        ours = [workload for workload, mode in grid if mode == baseline]
        theirs = [workload for workload, mode in grid if mode != baseline]
        raise InputError(
            f"no workload is in both the baseline and another mode: {baseline!r} has "
            f"{_listed(ours)}, and the others have {_listed(theirs)}. Give the same work the "
            "same workload name."
        )

    # A wrong run count is reported once for each mode, with what it does to the index.
    effects = [
        replace(effect, notices=tuple(n for n in effect.notices if n.code != "impossible-sum"))
        for effect in effects
    ]
    notices = [
        *_impossible_sums(grid, modes, baseline),
        *(notice for one in grid.values() for notice in one.notices),
        *_unmatched(grid, modes, baseline),
        *(notice for effect in effects for notice in effect.notices),
        *_left_to_chance(alone, effects),
    ]
    ranked = sorted(effects, key=lambda e: math.inf if e.mean_pct is None else -e.mean_pct)
    return EffectTable(baseline, tuple(ranked), index(effects), tuple(dict.fromkeys(notices)))


def _choose_baseline(modes: Sequence[str], wanted: str | None) -> str:
    if len(modes) < 2:
        found = f"only the mode {modes[0]!r}" if modes else "no times"
        raise InputError(
            f"nothing to compare: the input has {found}. Give a source for each mode, as in "
            "before=a.csv after=b.csv, or use `kerntax ticks` to describe one."
        )
    if wanted is None:
        return modes[0]
    if wanted in modes:
        return wanted
    # A mode that is named after its file may be asked for by the file's path.
    spellings = wanted.casefold(), PurePath(wanted).stem.casefold()
    alike = [mode for mode in modes if mode.casefold() in spellings]
    if len(alike) != 1:
        raise InputError(f"--baseline {wanted!r} is not a mode. Choose from {_listed(modes)}.")
    return alike[0]


def _effects(grid: _Grid, baseline: str, against: Mapping[str, str]) -> list[Effect]:
    return [
        measure_effect(grid[workload, against.get(mode, baseline)], one)
        for (workload, mode), one in grid.items()
        if mode != baseline and (workload, against.get(mode, baseline)) in grid
    ]


def _left_to_chance(alone: Sequence[Effect], together: Sequence[Effect]) -> Iterator[Notice]:
    several = len({effect.workload for effect in alone}) > 1
    names = [
        f"{one.workload} ({one.mode})" if several else one.mode
        for one, judged in zip(alone, together, strict=True)
        if one.changed and not judged.changed
    ]
    if names:
        yield Notice(
            "many-comparisons",
            f"No verdict for {_listed(names)}, although zero is outside the interval: among "
            f"{len(alone):,} comparisons, chance alone often does as much. Record more runs.",
        )


def _unmatched(grid: _Grid, modes: Sequence[str], baseline: str) -> Iterator[Notice]:
    workloads = list(dict.fromkeys(workload for workload, _ in grid))
    for mode in modes:
        if missing := [workload for workload in workloads if (workload, mode) not in grid]:
            where = "every comparison" if mode == baseline else "its index"
            message = f"Mode {mode!r} has no times for {_listed(missing)}: left out of {where}."
            yield Notice("missing-workload", message)


def _impossible_sums(grid: _Grid, modes: Sequence[str], baseline: str) -> Iterator[Notice]:
    counts = {
        mode: impossible_counts([one for one in grid.values() if one.mode == mode])
        for mode in modes
    }
    if not any(counts.values()):
        return
    fitting = {key: with_fitting_counts(one, counts[one.mode]) for key, one in grid.items()}
    indices = index(_effects(fitting, baseline, {}))
    for mode in modes:
        figures = " and ".join(
            f"{entry.mean_pct:z.2f}%" + (f" for {entry.mode!r}" if len(indices) > 1 else "")
            for entry in indices
            if entry.mean_pct is not None and mode in (baseline, entry.mode)
        )
        consequence = f", which would make the index {figures} by mean" if figures else ""
        yield from (count.notice(f"mode {mode!r}", consequence) for count in counts[mode])


def _listed(names: Sequence[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - _NAMES_LISTED:,} more" if len(unique) > _NAMES_LISTED else ""
    return ", ".join(map(repr, unique[:_NAMES_LISTED])) + more
