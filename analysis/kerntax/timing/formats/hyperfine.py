"""The JSON that `hyperfine --export-json` writes: a list of run times for each command."""

import re
from typing import Annotated

import msgspec

from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile, check_series_count, distinct, whole_runs
from kerntax.timing.table import MAX_TIME_NS
from kerntax.timing.text import Text

MAX_JSON_BYTES = 128 << 20

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=MAX_TIME_NS / 1e9)]


class _Result(msgspec.Struct):
    command: str
    times: Annotated[list[_Seconds], msgspec.Meta(min_length=1)]
    exit_codes: list[int | None] | None = None


class _Export(msgspec.Struct):
    results: Annotated[list[_Result], msgspec.Meta(min_length=1)]


def recognises(text: Text) -> bool:
    """Whether the text starts as JSON does, or has hyperfine's opening near its start."""
    start = re.match(r'\s*(?:\{\s*(?:["}]|$)|\[\s*[\[{"\]])', text.content)
    return bool(start or re.search(r'\{\s*"results":', text.content[:1000]))


def read(text: Text, options: TimingOptions) -> TimingFile:
    """One series for each command, with each run as one tick."""
    results = _load(text).results
    check_series_count(text, len(results))
    if options.column is not None and options.column.casefold() != "times":
        raise text.error("hyperfine keeps only the wall time of each run. Leave out --column.")
    series = []
    for name, result in zip(distinct(r.command for r in results), results, strict=True):
        series.append(whole_runs(name, [time * 1e9 for time in result.times]))
        runs = f"of {len(result.times)} runs of {name!r}"
        if failed := sum(code != 0 for code in result.exit_codes or ()):
            text.warn("failed-runs", f"{failed} {runs} failed. They count.")
        if zeros := result.times.count(0):
            text.warn(
                "coarse-times",
                f"{zeros} {runs} took no time once the shell's start-up was subtracted. Run "
                "hyperfine with --shell=none.",
            )
    if options.unit not in (None, "s"):
        text.warn("unit-ignored", "hyperfine's times are in s, so --unit does not apply to them.")
    return TimingFile("hyperfine", tuple(series), rivals=True, subject="command")


def _load(text: Text) -> _Export:
    if len(text.content) > MAX_JSON_BYTES:
        raise text.error(f"it is over {MAX_JSON_BYTES >> 20} MiB of JSON. Export fewer runs.")
    data = text.content.encode()
    try:
        return msgspec.json.decode(data, type=_Export)
    except (msgspec.ValidationError, RecursionError) as error:
        raise text.error(
            f"this JSON is not what hyperfine --export-json writes: {error}. Nor is it from "
            "Google Benchmark, pyperf, Go, fio or perf stat."
        ) from error
    except msgspec.DecodeError as error:
        byte = re.search(r"byte (\d+)", str(error))
        problem = f"the JSON is cut or damaged: {error}. Export it from hyperfine again."
        raise text.error(problem, data.count(b"\n", 0, byte and int(byte[1])) + 1) from error
