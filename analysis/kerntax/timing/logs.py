"""Ticks and results that a traced program reported in its own output."""

from dataclasses import replace

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.timing.detection import read_ticks
from kerntax.timing.formats import factorio, fio
from kerntax.timing.header import candidates
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile
from kerntax.timing.results.output import Result
from kerntax.timing.results.tools import find_results, notices_of
from kerntax.timing.text import Text, text_of

LOG_FORMATS = ("factorio", "table", "hyperfine", "fio", "ab", "mangohud", "presentmon")


def parse_log(
    data: bytes,
    format_name: str | None = None,
    *,
    name: str = "the workload's output",
    options: TimingOptions | None = None,
) -> TimingFile:
    """The runs in a program's output. With `format_name`, any other format is an error."""
    if format_name not in (None, *LOG_FORMATS):
        raise InputError(f"{format_name!r} is no log format. Choose from {', '.join(LOG_FORMATS)}.")
    options = options or TimingOptions()
    # Other lines of a program's output may hold anything, and zero bytes do no harm there.
    text = text_of([data.replace(b"\0", b"?") if format_name == "factorio" else data], name)
    if format_name == "factorio" and factorio.find_header(text) is None:
        raise text.error("it has no Factorio tick table. Run with --benchmark-verbose all.")
    if format_name == "fio" and any(map(fio.recognises, candidates(text))):
        # The user has said that it holds times, and the name that fio gave it is not kept.
        options = replace(options, column=options.column or "latency")
    reading = read_ticks(text, options)
    if format_name not in (None, reading.format):
        raise text.error(f"its format is {reading.format}, not {format_name}.")
    if any(series.summarised for series in reading.series):
        raise text.error("it is a summarised table, which has no runs. Print each tick's time.")
    return reading


def parse_results(data: bytes, name: str) -> tuple[list[Result], list[Notice]]:
    """The results in a program's output, which may hold anything else too, and the warnings."""
    text = Text(name, data.decode(errors="replace").replace("\r", "\n"))
    try:
        tools, output = find_results(text, TimingOptions())
    except InputError as error:
        return [], [Notice("incomplete", str(error))]
    # These give the time of a whole run, as the recorder does, or are a file that was printed.
    if tools in (["perf stat"], ["Phoronix"]):
        return [], []
    return output.results, list(notices_of(output))
