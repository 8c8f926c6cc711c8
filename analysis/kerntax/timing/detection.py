"""Choose the reader for a text by what it holds."""

from dataclasses import replace

from kerntax.timing.decoding import Text
from kerntax.timing.formats import ab, factorio, fio, hyperfine, mangohud, plain, presentmon
from kerntax.timing.header import Header, candidates, is_comment, is_number
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import Reading

_BY_HEADER = (
    (presentmon.recognises, presentmon.read),
    (mangohud.recognises, mangohud.read),
    (ab.recognises, ab.read),
)


def read_any(text: Text, options: TimingOptions) -> Reading:
    """Read a text in whichever format it is."""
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
    if header := plain.find_header(lines, options):
        _check_nothing_above(header, lines)
        return plain.read(header, options)
    if totals := factorio.read_totals(text):
        return totals
    return _read_unnamed(text, lines, options)


def _read_unnamed(text: Text, lines: list[Header], options: TimingOptions) -> Reading:
    """A table that has no header, or none with a name that we know."""
    first = next((line for line in lines if _is_data(line)), None)
    if first is None:
        raise text.error(
            "this is not a timing file that kerntax knows. It reads tables with a column such as "
            "time_ns, Factorio logs, hyperfine JSON, fio latency logs, ab -g, MangoHud and "
            "PresentMon."
        )
    above = [line for line in lines if line.line < first.line and not is_comment(line.names[0])]
    # The second row counts too, so that a damaged first one is reported as such.
    opening = (line for line in lines if 0 <= line.line - first.line <= 1)
    row = next(filter(fio.recognises, opening), None)
    # Below a header with as many names, these are somebody's own columns.
    if row and not any(line.width == row.width for line in above):
        return fio.read(replace(row, line=first.line, start=first.start), options)
    same_shape = [line for line in above if len(line.names) == len(first.names)]
    header = same_shape[-1] if same_shape else above[-1] if above else None
    if header is None:
        if len(first.names) == 2 and first.delimiter == "," and options.decimal == ",":
            first = replace(first, delimiter="\t", names=("1",))
        header = first.as_first_row()
    return plain.read(header, options)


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
