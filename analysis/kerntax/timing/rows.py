"""Tell a table's data rows from what people and programs put around them, and split them."""

import csv
import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kerntax.timing.header import SPACES, Header, is_comment, key, split_cells
from kerntax.timing.numbers import Ints, Mask, is_number, parse_numbers
from kerntax.timing.text import STRING, Strings
from kerntax.timing.units import unit_named

_BLOCK_BYTES = 16 << 20  # no row may be longer than the parser's block
_ROWS_LOOKED_BACK = 20
_FILLER = ' \t\v"|;,\xa0'
_QUOTED = '"(?:[^"]|"")*"'
_RULE = r"(?:|[-=+:| \t]*(?:---|===)[-=+:| \t]*|```\w*)"
_TOTALS = ("total", "totals", "grandtotal", "sum", "average", "avg", "mean")


def read_body(
    header: Header, used: Collection[int | None], row_start: str | None
) -> tuple[pd.DataFrame, list[int], dict[int, str]]:
    """The cells by line and column, the lines that repeat the header, and a second row's units.

    In a log, a short line is a row only if it matches `row_start`.
    """
    rows = _rows(header, multiline=row_start is None)
    content = rows["text"].str.strip(_FILLER)
    header_lines = _repeated_headers(header, content)
    rows = rows[~_is_filler(header, content, rows["width"], row_start)]
    rows = rows.drop(header_lines, errors="ignore")
    if units := _units_row(header, rows):
        rows = rows.iloc[1:]
    if len(rows) and _leaves_out_last(header, rows.tail(_ROWS_LOOKED_BACK + 1), used):
        rows = rows.iloc[:-1]
    if rows.empty:
        raise header.text.error("there are no complete rows below the header.", max(header.line, 1))
    return _split(header, rows), header_lines, units


def _rows(header: Header, *, multiline: bool) -> pd.DataFrame:
    """By line: each row's `text`, and its `width` in cells."""
    delimiter = header.delimiter
    texts = bare = header.text.lines.loc[header.line + 1 :]
    if delimiter == SPACES:
        texts = bare = texts.str.replace(r"[ \t]+", " ", regex=True).str.strip(" ")
    if '"' in header.text.content:
        if multiline and (_count(texts, '"') % 2).any():
            texts = _with_cells_whole(texts, delimiter)
        texts = _with_stray_quotes_plain(texts, delimiter)
        bare = texts.str.replace(f"(^|[{delimiter}]){_QUOTED}", r"\1", regex=True)
    return pd.DataFrame({"text": texts, "width": _count(bare, delimiter) + 1})


def _with_stray_quotes_plain(rows: Strings, delimiter: str) -> Strings:
    """Only quotes around a whole cell are CSV's. Those of `"old` and `"11"10` are text.

    To the parser a quote after a blank is text, so each other cell of such a row gets a vertical
    tab before it. That is a blank but no delimiter, and cells are stripped when they are read.
    """
    cell = f'(?:{_QUOTED}|[^"{delimiter}]*)'
    regular = rows.str.fullmatch(f"{cell}(?:[{delimiter}]{cell})*")
    ended_cell = f" *({_QUOTED}) *([{delimiter}])|([^{delimiter}]*[{delimiter}])"
    others = (rows[~regular] + delimiter).str.replace(ended_cell, "\\1\v\\2\\3", regex=True)
    return rows.where(regular, others.str[:-1])


def _count(texts: Strings, mark: str) -> Ints:
    return np.asarray(pc.count_substring(pa.array(texts), mark))


def _with_cells_whole(lines: Strings, delimiter: str) -> Strings:
    """Join the lines over which a quoted cell runs, unless the quotes do not pair up as CSV's."""
    tight = lines.str.replace(f'" +([{delimiter}]|$)', r'"\1', regex=True)
    reader = csv.reader(tight.tolist(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        bounds = [0, *(reader.line_num for _ in reader)]
    except csv.Error:
        return lines
    return pd.Series(_joined(lines, bounds), lines.index[bounds[:-1]], STRING)


def _joined(lines: Strings, bounds: list[int]) -> pa.Array:
    parts = pa.LargeListArray.from_arrays(bounds, pa.array(lines))
    return pc.binary_join(parts, pa.scalar("\n", pa.large_string()))


def _repeated_headers(header: Header, content: Strings) -> list[int]:
    if not header.written:
        return []
    names = [name.strip(_FILLER) for name in header.names if name]
    alike = content[content.str.startswith(names[0]) & content.str.endswith(names[-1])]
    return [line for line in alike.index if key(alike[line]) == "".join(header.keys)]


def _is_filler(
    header: Header, content: Strings, widths: "pd.Series[int]", row_start: str | None
) -> Mask:
    """Empty rows, rules, comments and log lines."""
    filler = content.str.fullmatch(_RULE)
    if header.width > 1:
        filler |= content.str.lstrip(f"{_FILLER}-") == ""
    if row_start:
        filler |= (widths < header.width) & ~content.str.match(row_start, case=False)
    # A full row is data: a workload may be called "#1".
    full = (widths == len(header.names)) & (widths > 1)
    comments = (content.str.startswith(("#", "/")) & ~full).to_numpy(bool, copy=True)
    comments[comments] = list(map(is_comment, content[comments]))
    return np.asarray(filler.to_numpy(bool) | comments)


def _units_row(header: Header, rows: pd.DataFrame) -> dict[int, str]:
    cells = split_cells(rows["text"].iloc[0], header.delimiter) if len(rows) > 1 else ()
    if any(map(is_number, cells)):
        return {}
    return {place: unit for place, cell in enumerate(cells) if (unit := unit_named(cell))}


def _leaves_out_last(header: Header, recent: pd.DataFrame, used: Collection[int | None]) -> bool:
    """Whether the last row is totals or is cut short. The text gets a warning of either."""
    text, line = header.text, recent.index[-1]
    *above, last = (split_cells(row, header.delimiter) for row in recent["text"])
    if above and _is_totals(header, last, above[-1]):
        text.warn("totals-row", f"line {line} sums up the other rows, and is left out.")
        return True
    cut: bool | None = len(last) < header.width
    if not cut and line == len(text.lines):
        cut = len(last) < recent["width"].tail(2).max()
        if not cut and len(last) - 1 in used and not recent["text"][line].rstrip().endswith('"'):
            cut = _looks_cut(last[-1], [row[-1] for row in above])
    if cut:
        text.warn("incomplete", f"the last line, {line}, is cut short and was dropped.")
    elif cut is None:
        advice = "It was kept: check that its last value is whole."
        text.warn("unended-line", f"the last line, {line}, has no line ending. {advice}")
    return bool(cut)


def _is_totals(header: Header, row: tuple[str, ...], above: tuple[str, ...]) -> bool:
    first, *rest = row[: header.width]
    if key(first) not in _TOTALS or not rest:
        return False
    # A workload or a mode may be called "sum". Its row would have no more gaps than the others.
    gaps = rest.count("") > above[1 : header.width].count("")
    return gaps or header.keys[0] not in ("workload", "mode")


def _looks_cut(last: str, above: list[str]) -> bool | None:
    """Judge the last cell of a file that has no final newline by those above it. None if unsure."""
    if not last or (last.startswith('"') and last not in above):
        return True
    if not above:
        return None
    if last == above[-1]:
        return False
    if not all(map(is_number, above)):
        return last not in above and any(cell.startswith(last) for cell in above)
    if not is_number(last) or last[-1] in ".,":
        return True
    if len(last) >= max(map(len, above)) or _places(last) >= max(1, *map(_places, above)):
        return False
    # A number that lost whole digits is a tenth of its size or less.
    values = parse_numbers(pd.Series([*above, last], dtype=STRING), None).values
    shortest = len(last) < min(map(len, above))
    return True if shortest and values[-1] * 3 < values[:-1].min() else None


def _places(number: str) -> int:
    """The digits after a decimal mark, if it is the number's only mark."""
    found = re.fullmatch(r"\d*[.,](\d+)", number)
    return len(found[1]) if found else 0


def _split(header: Header, rows: pd.DataFrame) -> pd.DataFrame:
    """The cells. A row with one too many or too few would put its values in the wrong columns."""
    usual = max(int(np.bincount(rows["width"]).argmax()), header.width)
    if usual > len(header.names) and (rows["width"] == len(header.names)).any():
        usual = len(header.names)
    _refuse_widths(header, rows["width"][rows["width"] != usual], usual)
    names = list(map(str, range(usual)))
    data = _joined(rows["text"], [0, len(rows)])[0].as_buffer()
    block_size = min(data.size + 1, _BLOCK_BYTES)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
        pyarrow.csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    cells: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(rows.index)
    for unnamed in names[header.width :]:
        _refuse_widths(header, rows["width"][cells[unnamed].str.strip() != ""], header.width)
    return cells


def _refuse_widths(header: Header, wrong: "pd.Series[int]", expected: int) -> None:
    if len(wrong):
        commas = header.delimiter == "," and wrong.iloc[0] > expected
        raise header.text.error(
            f"expected {expected} values and found {wrong.iloc[0]}. Correct or remove that line"
            + (", and put quotes around any value that holds a comma." if commas else "."),
            wrong.index[0],
        )
