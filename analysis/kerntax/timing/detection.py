"""Choose the reader for a text by what it holds."""

import re
from dataclasses import replace

from kerntax.timing.formats import (
    ab,
    factorio,
    fio,
    hyperfine,
    mangohud,
    pgbench_log,
    plain,
    presentmon,
)
from kerntax.timing.header import SPACES, Header, candidates, is_comment
from kerntax.timing.numbers import is_number
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile
from kerntax.timing.results.tools import as_timing_file, find_results, takes_column
from kerntax.timing.text import Text
from kerntax.timing.units import split_unit

_THOUSANDS = re.compile(r"\d{1,3}(?: \d{3})+(?:\.\d+)?")
_HUNDREDS = re.compile(r"\d{3}(?:\.\d+)?")

_BY_HEADER = (
    (presentmon.recognises, presentmon.read),
    (mangohud.recognises, mangohud.read),
    (ab.recognises, ab.read),
)


def read_any(text: Text, options: TimingOptions) -> TimingFile:
    """Read a text in whichever format it is."""
    reading = _read_results(text, options) or _read(text, options)
    return replace(reading, notices=tuple(text.notices))


def read_ticks(text: Text, options: TimingOptions) -> TimingFile:
    """As `read_any`, but whatever results a tool printed beside the ticks are passed over."""
    return replace(_read(text, options), notices=tuple(text.notices))


def _read_results(text: Text, options: TimingOptions) -> TimingFile | None:
    tools, output = find_results(text, options)
    if not tools:
        return None
    if options.column is None or takes_column(tools, options.column):
        return as_timing_file(tools, output, options)
    if not any(line.width > 1 and line.lookup(options.column) for line in _headers(text)):
        raise text.error(f"{tools[0]} has no figure {options.column!r}. Leave out --column.")
    return None


def _headers(text: Text) -> list[Header]:
    """The lines that could head a CSV file. JSON is not one, although it has commas."""
    lines = [] if hyperfine.recognises(text) else candidates(text)
    return [line for line in lines if line.delimiter != SPACES]


def _read(text: Text, options: TimingOptions) -> TimingFile:
    if hyperfine.recognises(text):
        return hyperfine.read(text, options)
    if header := factorio.find_header(text):
        return factorio.read(header, options)
    lines = candidates(text)
    for recognises, read in _BY_HEADER:
        if header := next(filter(recognises, lines), None):
            _check_nothing_above(header, lines)
            return read(header, options)
    mangohud.refuse_old_format(lines)
    if options.column in (None, "3", "latency") and (row := _pgbench_row(lines)):
        return pgbench_log.read(row, options)
    if header := plain.find_header(lines, options):
        _check_nothing_above(header, lines)
        return plain.read(header, options)
    if totals := factorio.read_totals(text):
        return totals
    return _read_unnamed(text, lines, options)


def _pgbench_row(lines: list[Header]) -> Header | None:
    """The first row, unless a header with as many names shows these to be somebody's own."""
    row = next(filter(pgbench_log.recognises, lines), None)
    above = (line for line in lines if row and line.line < row.line)
    return None if any(row and line.width == row.width for line in above) else row


def _read_unnamed(text: Text, lines: list[Header], options: TimingOptions) -> TimingFile:
    """A table that has no header, or none with a name that we know."""
    first = next((line for line in lines if _is_data(line)), None)
    if first is None:
        raise text.error(
            "this is not a timing file that kerntax knows. It reads tables with a column such as "
            "time_ns, and the results of ab -g, Factorio, fio, Go, Google Benchmark, hyperfine, "
            "MangoHud, perf bench, perf stat, pgbench, Phoronix, PresentMon, pyperf, "
            "redis-benchmark, sysbench and wrk."
        )
    above = [line for line in lines if line.line < first.line and not is_comment(line.names[0])]
    if spaced := _spaced_columns(first, lines, above):
        first = spaced
        above = [line for line in above if line.delimiter == SPACES and line.width == first.width]
    # The second row counts too, so that a damaged first one is reported as such.
    opening = (line for line in lines if 0 <= line.line - first.line <= 1)
    row = next(filter(fio.recognises, opening), None)
    # Below a header with as many names, these are somebody's own columns.
    if row and not any(line.width == row.width for line in above):
        return fio.read(replace(row, line=first.line), options)
    same_shape = [line for line in above if len(line.names) == len(first.names)]
    header = same_shape[-1] if same_shape else above[-1] if above else None
    if header is None:
        if len(first.names) == 2 and first.delimiter == "," and options.decimal == ",":
            first = replace(first, delimiter="\t", names=("1",))
        header = first.as_first_row()
    return plain.read(header, options)


def _spaced_columns(first: Header, lines: list[Header], above: list[Header]) -> Header | None:
    """The first row split at its blanks, unless the file shows that they separate thousands."""
    spaced = next((one for one in lines if (one.line, one.delimiter) == (first.line, SPACES)), None)
    if spaced is None or spaced is first:
        return None
    cells = [line.names[0] for line in lines if line.line >= first.line and line.width == 1]
    blanks = [cell for cell in cells if " " in cell and is_number(cell)]
    # A column of thousands has a name with a unit, or values under 1,000 before its last line.
    named = above and above[-1].width == 1 and split_unit(above[-1].names[0])[1]
    grouped = all(map(_THOUSANDS.fullmatch, blanks))
    if "\xa0" in first.names[0] or "\u202f" in first.names[0]:
        return None
    return None if grouped and (named or any(map(_HUNDREDS.fullmatch, cells[:-1]))) else spaced


def _is_data(line: Header) -> bool:
    numbers = sum(map(is_number, line.names))
    if line.delimiter == " ":  # prose holds numbers too
        return 2 * numbers >= len(line.names)
    return numbers > 0 and not is_comment(line.names[0])


def _check_nothing_above(header: Header, lines: list[Header]) -> None:
    """Rows above the header would be passed over as titles, and their times lost."""
    for line in lines:
        if (
            line.line < header.line
            and (line.delimiter, len(line.names)) == (header.delimiter, len(header.names))
            and 2 * sum(map(is_number, line.names)) > len(line.names)
        ):
            raise header.text.error(
                f"this looks like data, but the header is on line {header.line}. Move the header "
                "to the top.",
                line.line,
            )
