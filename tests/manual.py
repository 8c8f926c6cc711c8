"""The manual as the tests read it: its pages, tables and examples."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path

from markdown_it import MarkdownIt

from tests.conftest import ROOT

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs/reference"

# Why a shell example is only parsed. Every other one is run.
NOT_RUN = {
    "--kernel ": "boots guests, which takes minutes",
    "--host ": "needs another machine, and has tests of its own",
    "kerntax bisect ": "needs a history, and has tests of its own",
    r"suite (server|os) ": "takes minutes",
    r"^(make|build/fuzz)\b": "builds and installs",
    r"apt-get|systemctl|/etc/systemd|^git clone|^cd |^export ": "sets the machine up",
    r" -a | --cgroup |kerntax top(?! -p)": "traces processes that the test did not start",
    r"--server ": "listens on a fixed port, which may be in use",
    r"bpftrace|--backend bcc": "compiles its probes for seconds, and has tests of its own",
}


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def code_in(inline):
    """The texts in backticks of a heading, paragraph or cell."""
    return [child.content for child in inline.children or () if child.type == "code_inline"]


@dataclass(frozen=True)
class Row:
    """A row of a table. Each cell is its texts in backticks."""

    heading: str
    introduction: str
    title: str
    cells: list


def rows(page):
    """Every row, with the heading and paragraph above it and its table's first title."""
    heading = introduction = title = ""
    for before, token in pairwise(tokens(page)):
        if before.type == "heading_open":
            heading = token.content
        elif before.type == "paragraph_open":
            introduction = token.content
        elif token.type == "tr_open":
            cells, titles = [], []
        elif before.type == "th_open":
            titles.append(token.content)
            title = titles[0]
        elif before.type == "td_open":
            cells.append(code_in(token))
        elif token.type == "tr_close" and cells:
            yield Row(heading, introduction, title, cells)


def first_column(page, title):
    """The names in the first column of the table with this title."""
    names = {name for row in rows(page) if row.title == title for name in row.cells[0]}
    assert names, f"{page.name} has no table called {title}"
    return names


@dataclass(frozen=True)
class Example:
    page: Path
    text: str

    def __str__(self):
        return f"{self.page.stem}: {self.text[:60]}"

    @property
    def words(self):
        """A shell example's words, without `sudo` and the program's folder."""
        words = shlex.split(self.text.removeprefix("sudo "))
        return [words[0].removeprefix(".venv/bin/"), *words[1:]]

    @property
    def arguments(self):
        """What kerntax's parser gets from a shell example, if kerntax is in it."""
        words = self.words
        if words[0] == "kerntax-record":
            return ["record", *words[1:]]
        for place, (before, word) in enumerate(pairwise(["|", *words])):
            if (before, word) == ("|", "kerntax"):
                return list(takewhile(lambda word: word not in ("|", "<", ">"), words[place + 1 :]))
        return None

    @property
    def is_run(self):
        return not any(re.search(pattern, self.text) for pattern in NOT_RUN)

    @property
    def needs_root(self):
        return self.text.startswith("sudo ") or bool(re.search(r"\bperf\b", self.text))


def examples(language):
    return [
        Example(page, token.content)
        for page in MANUAL
        for token in tokens(page)
        if token.type == "fence" and token.info == language
    ]


def shell_examples():
    """One for each distinct command, without its comment."""
    pages = {
        command: block.page
        for block in examples("sh")
        for line in block.text.replace("\\\n", "").splitlines()
        if (command := " ".join(re.sub(r"(^|\s)#.*", "", line).split()))
    }
    return [Example(page, command) for command, page in pages.items()]
