"""Progress on standard error: a bar on a terminal, and a few plain lines in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from kerntax.collect.recorder import OnProgress
from kerntax.model.units import printable
from kerntax.render.terminal import console

_LINES_IN_A_LOG = 5
PLAN, NOTE = "plan: ", "note: "  # a step that starts with either is a line to keep


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """Gives the function to call at each step."""
    out = console(stderr=True)
    if not out.is_terminal:
        shown = -1

        def log(done: int, total: int, text: str) -> None:
            nonlocal shown
            if text.startswith((PLAN, NOTE)):
                out.print(_kept(text), soft_wrap=True)
                return
            stage = _LINES_IN_A_LOG * done // total if total else _LINES_IN_A_LOG
            if stage != shown and (done < total or not total):
                out.print(f"[{done}/{total}] {printable(text)}")
            shown = stage

        yield log
        return
    columns = BarColumn(12), TaskProgressColumn()
    words = TextColumn("{task.description}", markup=False)
    # Drawn only between runs, so that drawing never competes with the workload.
    with Progress(*columns, words, console=out, transient=True, auto_refresh=False) as bar:
        task = bar.add_task("starting", total=None)

        def draw(done: int, total: int, text: str) -> None:
            if text.startswith((PLAN, NOTE)):
                out.print(_kept(text), soft_wrap=True)
                return
            text = printable(text)
            bar.update(task, completed=done, total=total or None, description=text, refresh=True)

        yield draw


def _kept(text: str) -> str:
    return printable(text.removeprefix(NOTE) if text.startswith(NOTE) else text.capitalize())
