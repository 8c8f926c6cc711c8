"""The output of `go test -bench`, with or without `-json`: the `ns/op` of each line."""

import re
from collections import defaultdict
from dataclasses import replace

from kerntax.timing.results.output import NUMBER, Output, Result, number, rounding
from kerntax.timing.text import Text

_NAME = re.compile(r"(Benchmark(?![a-z])\S*)(?: |$)")
_FIGURES = re.compile(rf"(\d{{1,18}}) (?:{NUMBER} \S+ )*?({NUMBER}) ns/op(?: |$)")
_FAILURE = re.compile(r"--- FAIL: (Benchmark\S*)")


def read(output: Output) -> None:
    """Each line is a repetition, as `-count` makes them."""
    if not output.has("ns/op", "FAIL:") or not output.has("Benchmark"):
        return
    package = name = ""
    for line in _printed(output) if output.has('"Action"') else output.lines:
        if line.startswith("pkg: "):
            package, name = line.removeprefix("pkg: "), ""
        if named := _NAME.match(line):
            name, line = named[1], line[named.end() :]
        if failure := _FAILURE.search(line):
            output.fail(failure[1], "the benchmark failed")
            name = ""
        # What a benchmark prints comes between its name and its figures.
        elif name and (figures := _FIGURES.match(line)):
            result = Result(name, number(figures[2]), "iteration", float(figures[1]), tuned=True)
            output.add(replace(result, setting=package, rounding=rounding(figures[2])))
            name = ""


def _printed(output: Output) -> list[str]:
    """The events of several packages are mingled, and one line may take several."""
    packages = defaultdict(list)
    for event in output.documents():
        packages[str(event.get("Package"))].append(str(event.get("Output", "")))
    return Output(Text(output.text.name, "\n".join(map("".join, packages.values())))).lines
