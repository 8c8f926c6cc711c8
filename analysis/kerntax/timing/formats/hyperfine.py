"""The JSON that `hyperfine --export-json` writes: a list of run times for each command."""

import json
import re
from typing import Any

import pandas as pd

from kerntax.model.notices import Notice
from kerntax.model.series import Series
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile, check_series_count, distinct
from kerntax.timing.table import MAX_TIME_NS
from kerntax.timing.text import Text

MAX_JSON_BYTES = 128 << 20


def recognises(text: Text) -> bool:
    """Whether the text starts as JSON does, or has hyperfine's opening near its start."""
    start = re.match(rb'\s*(?:\{\s*(?:["}]|$)|\[\s*[\[{"\]])', text.data)
    return start is not None or re.search(rb'\{\s*"results":', text.data[:1000]) is not None


def read(text: Text, options: TimingOptions) -> TimingFile:
    """One series for each command, with each run as one tick."""
    document = _load(text)
    results = document.get("results") if isinstance(document, dict) else None
    if not isinstance(results, list) or not results:
        raise text.error(
            'this JSON has no "results" from hyperfine --export-json. For fio, pass the log from '
            "--write_lat_log."
        )
    check_series_count(text, len(results))
    if options.column is not None and options.column.casefold() != "times":
        raise text.error("hyperfine keeps only the wall time of each run. Leave out --column.")
    for number, result in enumerate(results, 1):
        if not isinstance(result, dict) or not isinstance(result.get("command"), str):
            raise text.error(f'result {number} has no "command". Export it from hyperfine again.')

    series, notices = [], []
    for name, result in zip(distinct(r["command"] for r in results), results, strict=True):
        times = _times(text, name, result.get("times"))
        ticks = pd.DataFrame({"run": range(len(times)), "tick": 0, "time_ns": times})
        series.append(Series("", name, "", ticks, aligned=True))
        codes = result.get("exit_codes")
        if isinstance(codes, list) and (failed := sum(code != 0 for code in codes)):
            message = f"{text.name}: {failed} of {len(codes)} runs of {name!r} failed. They count."
            notices.append(Notice("failed-runs", message))
        if zeros := times.count(0):
            message = (
                f"{text.name}: {zeros} of {len(times)} runs of {name!r} took no time once the "
                "shell's start-up was subtracted. Run hyperfine with --shell=none."
            )
            notices.append(Notice("coarse-times", message))
    if options.unit not in (None, "s"):
        message = f"{text.name}: hyperfine's times are in s, so --unit does not apply to them."
        notices.append(Notice("unit-ignored", message))
    return TimingFile("hyperfine", tuple(series), tuple(notices), rivals=True, subject="command")


def _load(text: Text) -> Any:
    if len(text.data) > MAX_JSON_BYTES:
        raise text.error(f"it is over {MAX_JSON_BYTES >> 20} MiB of JSON. Export fewer runs.")
    try:
        return json.loads(text.data.decode(errors="replace"), parse_int=float)
    except json.JSONDecodeError as error:
        problem = f"the JSON is cut or damaged ({error.msg}). Export it from hyperfine again."
        raise text.error(problem, error.lineno) from error
    except RecursionError as error:
        raise text.error("the JSON is nested far deeper than hyperfine's.") from error


def _times(text: Text, name: str, times: object) -> list[float]:
    if not isinstance(times, list) or not times:
        raise text.error(f'{name!r} has no "times". Export it from hyperfine again.')
    for number, time in enumerate(times, 1):
        if not isinstance(time, float) or not 0 <= time * 1e9 <= MAX_TIME_NS:
            shown = "a list or object" if isinstance(time, list | dict) else json.dumps(time)[:40]
            raise text.error(f"time {number} of {name!r} is {shown}, not a number of seconds.")
    return [time * 1e9 for time in times]
