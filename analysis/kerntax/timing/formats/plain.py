"""Tables with named columns: plain, summarised, wide, and exports of Factorio's ticks."""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from kerntax.model.series import Series
from kerntax.timing.factors import factor_columns
from kerntax.timing.header import SPACES, Header
from kerntax.timing.numbers import Floats, Ints, is_number
from kerntax.timing.options import UNIT_NS, TimingOptions
from kerntax.timing.reading import TimingFile, check_series_count, distinct, groups
from kerntax.timing.table import Table
from kerntax.timing.units import split_unit, unit_named

_FACTORIO_TIME = "wholeupdate"
_FACTORIO_LEAST_NS = 50_000  # as microseconds this would be three ticks of the game clock
_TIME_STEMS = ("time", "duration", "latency", "frametime", "ticktime")
_ROLES = {
    "workload": ("workload",),
    "mode": ("mode",),
    "run": ("run", "runnumber", "runindex", "runid"),
    "tick": ("tick", "ticknumber", "tickindex"),
    "boot": ("boot",),
    "pair": ("round",),
    "runs": ("runs",),
}

_Roles = dict[str, int]


def find_header(lines: list[Header], options: TimingOptions) -> Header | None:
    """The line that names a time column, and the most other columns that we know."""

    def score(line: Header) -> int:
        if options.column is not None:
            times = 0 if is_number(options.column) else len(line.lookup(options.column))
        else:
            times = len(_usual_times(line) or _with_stem(line, "sum"))
        known = sum(any(map(line.has, keys)) for keys in _ROLES.values())
        if line.delimiter == " " and times + known < len(line.names) - 1:
            return 0  # a sentence that has the word "time"
        return 2 * bool(times) + known if times or known > 1 else 0

    def splits_rows(line: Header) -> bool:
        """`frame time_ms` is two names and not one if the rows below it have two numbers."""
        below = [row for row in lines if row.line > line.line and row.delimiter == SPACES]
        return (
            line.delimiter == SPACES
            and any(split_unit(name)[1] for name in line.names)
            and any(len(row.names) == len(line.names) and is_number(row.names[-1]) for row in below)
        )

    top = max(map(score, lines), default=0)
    equals = [line for line in lines if score(line) == top]
    best = max(
        (line for line in equals if line.line == equals[0].line), key=splits_rows, default=None
    )
    return best if top else None


def read(header: Header, options: TimingOptions) -> TimingFile:
    """Read the table under `header`."""
    found = {role: header.find(*keys) for role, keys in _ROLES.items()}
    roles = {role: column for role, column in found.items() if column is not None}
    if options.column is None and _with_stem(header, "sum") and not _usual_times(header):
        return _read_summarised(header, roles, options)

    roles.pop("runs", None)
    columns = _time_columns(header, options)
    roles = {role: column for role, column in roles.items() if column not in columns}
    if len(columns) > 1 and ("workload" in roles or "mode" in roles):
        raise header.text.error("this table has modes or workloads. Give --column one name.")
    table = Table(header, options, [*columns, *roles.values()])
    factors = factor_columns(table, roles, [*columns, *(_unit_column(table, c) for c in columns)])
    layouts = list(_layouts(table, roles, factors))
    rivals = len(columns) > 1 and not factors
    check_series_count(header.text, len(layouts) * len(columns))
    factorio = any(key.endswith(_FACTORIO_TIME) for key in header.keys)
    names = distinct(_rival_name(header.names[column]) for column in columns)
    series = []
    for column, name in zip(columns, names, strict=True):
        times = _times(table, column)
        series += [
            replace(
                layout,
                workload=name if rivals else layout.workload,
                mode=name if len(columns) > 1 and not rivals else layout.mode,
                ticks=layout.ticks.assign(time_ns=times[rows]),
                aligned=True if factorio else None,
            )
            for layout, rows in layouts
        ]
    return TimingFile("table", tuple(series), rivals=rivals, doubt=table.doubt)


def _with_stem(header: Header, *stems: str) -> list[int]:
    return [place for place, name in enumerate(header.names) if split_unit(name)[0] in stems]


def _usual_times(header: Header) -> list[int]:
    factorio = [
        place
        for place, name in enumerate(header.names)
        if split_unit(name)[0].endswith(_FACTORIO_TIME)
    ]
    named = _with_stem(header, *_TIME_STEMS)
    standard = [place for place in _with_stem(header, "time") if header.keys[place] != "time"]
    return standard or factorio or named


def _time_columns(header: Header, options: TimingOptions) -> list[int]:
    if options.column is not None:
        return header.chosen(options.column)
    usual = _usual_times(header)
    if len(usual) == 1 or (usual and all(_FACTORIO_TIME in header.keys[place] for place in usual)):
        return usual
    if len(header.names) == 1:
        return [0]
    problem = "several columns could be the time" if usual else "no column is called time_ns"
    raise header.text.error(
        f"{problem}. Pass --column with one of {header.listed()}, or with several to compare them."
    )


def _rival_name(column: str) -> str:
    stem, _, last = column.rpartition(".")
    return stem if stem and last.casefold() == _FACTORIO_TIME else column


def _unit_column(table: Table, column: int) -> int | None:
    """The column that gives each row's unit, for a column that states none itself."""
    if table.stated_unit(column):
        return None
    own = table.header.find(f"{table.header.keys[column]}unit", "timeunit", "timeunits")
    if own is not None:
        return own
    # This one may also hold a unit of systemd or of a test suite.
    general = table.header.find("unit", "units")
    texts = table.labels(general)[1]
    return general if any(unit_named(text) or text.endswith("/s") for text in texts) else None


def _times(table: Table, column: int) -> Floats:
    header, given = table.header, table.options.unit
    if (units := _unit_column(table, column)) is not None:
        codes, texts = table.labels(units)
        unit_ns = np.array([UNIT_NS.get(unit_named(text) or "", np.nan) for text in texts])[codes]
        table.refuse(np.isnan(unit_ns), units, "is not a unit of time")
        if given and (unit_ns != UNIT_NS[given]).any():
            message = f"column {header.names[units]!r} gives the unit, so --unit does not apply."
            table.text.warn("unit-ignored", message)
        return table.to_ns(table.numbers(column), column, unit_ns)
    unstated = given is None and table.stated_unit(column) is None
    if unstated and header.has(_FACTORIO_TIME):
        # The game prints whole nanoseconds. Other values have been converted, to who knows what.
        whole = table.numbers(header.position(_FACTORIO_TIME))
        if not (whole % 1).any() and np.median(whole) >= _FACTORIO_LEAST_NS:
            return table.times(column, "ns")
    return table.times(column, table.unit(column))


def _labels(table: Table, column: int | None) -> tuple[Ints, list[str]]:
    """A column of names, where letter case and the spelling of accents make no difference."""
    codes, texts = table.labels(column)
    if column is not None:
        table.refuse(np.array([not text for text in texts])[codes], column, "is empty")
    folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    merged = pd.factorize(np.array(folded, dtype=object))[0]
    return merged[codes], [texts[place] for place in np.unique(merged, return_index=True)[1]]


def _named_groups(
    table: Table, roles: _Roles, factors: list[int]
) -> Iterator[tuple[str, str, Ints]]:
    """The workload, mode and rows of each series. The `factors` add to a workload's name."""
    parts = [_labels(table, roles.get("workload"))]
    for column in factors:
        codes, texts = _labels(table, column)
        name = table.header.names[column]
        parts.append((codes, [f"{name}={text}" if is_number(text) else text for text in texts]))
    mode, modes = _labels(table, roles.get("mode"))
    for rows in groups(table.header.text, *(codes for codes, _ in parts), mode):
        workload = " ".join(filter(None, (texts[codes[rows[0]]] for codes, texts in parts)))
        yield workload, modes[mode[rows[0]]], rows


def _layouts(table: Table, roles: _Roles, factors: list[int]) -> Iterator[tuple[Series, Ints]]:
    """Each workload and mode with its runs and ticks, and the rows that hold its times."""
    labels = {
        role: _labels(table, roles[role]) for role in ("boot", "pair", "run") if role in roles
    }
    if "run" in labels:
        codes, texts = labels["run"]
        named = np.array([not is_number(text) for text in texts])[codes]
        table.refuse(named & (2 * named.sum() < len(named)), roles["run"], "is not a run number")
    ticks = table.whole_numbers(roles["tick"], prefix="tT") if "tick" in roles else None
    sections = table.sections
    for workload, mode, rows in _named_groups(table, roles, factors):
        run = np.zeros(len(rows), np.int64)
        for codes, texts in labels.values():
            run = pd.factorize(run * len(texts) + codes[rows])[0]
        if "run" not in labels and "pair" not in labels:
            # Without a run column, a run starts where the ticks or the table start again.
            again = sections[rows] if ticks is None else np.cumsum(ticks[rows] == ticks[rows[0]])
            run = pd.factorize(run * (len(table) + 1) + again)[0]
        elif list(labels) == ["run"]:
            run = _own_numbers(*labels["run"], rows)
        tick = np.asarray(pd.Series(run).groupby(run).cumcount()) if ticks is None else ticks[rows]
        order = np.lexsort((tick, run))
        run, tick, rows = run[order], tick[order], rows[order]
        _refuse_repeats(table, rows, run, tick)
        starts = np.r_[True, run[1:] != run[:-1]]
        details = {
            role: [texts[code] for code in codes[rows[starts]]]
            for role, (codes, texts) in labels.items()
            if role != "run"
        }
        runs = pd.DataFrame(details, index=pd.Index(run[starts], name="run")) if details else None
        yield Series("", workload, mode, pd.DataFrame({"run": run, "tick": tick}), runs), rows


def _own_numbers(codes: Ints, texts: list[str], rows: Ints) -> Ints:
    """Keep the file's run numbers, so that a run can be found in it again."""
    runs, used = pd.factorize(codes[rows])
    names = [texts[code] for code in used]
    if all(name.isascii() and name.isdigit() and len(name) < 16 for name in names):
        return np.array(list(map(int, names)))[runs]
    return runs


def _refuse_repeats(table: Table, rows: Ints, run: Ints, tick: Ints) -> None:
    """The rows are sorted by run and tick."""
    repeats = np.flatnonzero((run[1:] == run[:-1]) & (tick[1:] == tick[:-1]))
    if repeats.size:
        place = repeats[rows[repeats + 1].argmin()]
        raise table.header.text.error(
            f"tick {tick[place]} is already on line {table.lines[rows[place]]}. Remove one, or "
            "tell them apart with a run, mode or workload column.",
            int(table.lines[rows[place + 1]]),
        )


def _read_summarised(header: Header, roles: _Roles, options: TimingOptions) -> TimingFile:
    minima, sums = _with_stem(header, "min"), _with_stem(header, "sum")
    if len(minima) != 1 or len(sums) != 1 or "runs" not in roles:
        raise header.text.error(
            "a summarised table needs one each of min_ns, sum_ns and runs. To read one column as "
            f"plain times, pass --column with one of {header.listed()}.",
            header.line,
        )
    table = Table(header, options, [*minima, *sums, *roles.values()])
    least, total = (_times(table, column) for column in (*minima, *sums))
    runs = table.whole_numbers(roles["runs"])
    table.refuse((runs < 1) | (runs > 10**9), roles["runs"], "is not a possible number of runs")
    table.refuse(total < least, sums[0], "is below the minimum")
    ticks = table.whole_numbers(roles["tick"], prefix="tT") if "tick" in roles else None
    series = []
    roles_of_rows = {role: column for role, column in roles.items() if role != "runs"}
    units = (_unit_column(table, column) for column in (*minima, *sums))
    factors = factor_columns(table, roles_of_rows, [*minima, *sums, *units, roles["runs"]])
    for workload, mode, rows in _named_groups(table, roles, factors):
        if ticks is not None:
            rows = rows[np.argsort(ticks[rows], kind="stable")]
        tick = np.arange(len(rows)) if ticks is None else ticks[rows]
        _refuse_repeats(table, rows, np.zeros_like(tick), tick)
        summary = {"tick": tick, "min_ns": least[rows], "sum_ns": total[rows], "runs": runs[rows]}
        series.append(Series("", workload, mode, pd.DataFrame(summary)))
    return TimingFile("table", tuple(series), doubt=table.doubt)
