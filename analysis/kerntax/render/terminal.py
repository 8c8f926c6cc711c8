"""The terminal: tables, warnings and the one JSON document of `--json`."""

import json
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kerntax.model.masking import masked
from kerntax.model.notices import Notice
from kerntax.model.units import printable


def console(*, stderr: bool = False) -> Console:
    """A console that never reads users' text as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(*headings: str, left: Iterable[int] = (0,)) -> Table:
    """A borderless table. The columns numbered in `left` hold text, the others figures."""
    result = Table(box=None, pad_edge=False, header_style="bold")
    text_columns = set(left)
    for number, heading in enumerate(headings):
        if number in text_columns:
            result.add_column(printable(heading), overflow="fold")
        else:
            result.add_column(printable(heading), justify="right", no_wrap=True)
    return result


def print_notices(out: Console, notices: Iterable[Notice]) -> None:
    """One paragraph for each warning."""
    for notice in notices:
        out.print(
            Text.assemble((f"warning ({notice.code}): ", "yellow"), printable(notice.message))
        )


def print_json(document: object, *, with_secrets: bool = False) -> None:
    """Strict JSON: a figure that is not known must already be None."""
    json.dump(document if with_secrets else masked(document), sys.stdout, indent=2, allow_nan=False)
    sys.stdout.write("\n")
