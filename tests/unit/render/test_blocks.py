"""The three writers draw the same blocks."""

import html
import io
import re

import pytest
from rich.console import Console

from kerntax.model.notices import Notice
from kerntax.render.html.page import render_page
from kerntax.render.mail import render_mail
from kerntax.render.markdown import render_markdown
from kerntax.render.terminal import print_blocks
from kerntax.reports.blocks import Column, Details, Paragraph, Table, Warnings
from kerntax.reports.figures import Page

ODD_NAME = "<i>[bold]*x*\x1b"


def terminal(blocks, **options):
    text = io.StringIO()
    print_blocks(Console(file=text, width=80, markup=False), blocks, **options)
    return text.getvalue()


def page_text(blocks):
    body = render_page(Page("", [], [], blocks, [], "", 0)).partition("</header>")[2]
    return html.unescape(re.sub("<[^>]*>", " ", body.partition("</main>")[0]))


def sample():
    table = Table(["state", "empty", "time"])
    for name, time in (ODD_NAME, "1 ms"), ("second", "2 ms"), ("third", "3 ms"):
        table.add(name, "-", time)
    table.fold(1, "", "5 ms")
    table.add("total", "", "6 ms")
    return [table, Details("Folded", [Paragraph("inside")])]


@pytest.mark.parametrize("write", [terminal, render_markdown])
def test_text_shows_either_the_folded_rows_or_their_sum(write):
    start = "state time <i>[bold]*x*\\x1b 1 ms"
    assert " ".join(write(sample()).split()) == f"{start} 2 more (--all) 5 ms total 6 ms"
    whole = " ".join(write(sample(), everything=True).split())
    assert whole.startswith(f"{start} second 2 ms third 3 ms total 6 ms Folded")
    assert whole.endswith("inside")


@pytest.mark.parametrize("write", [terminal, render_markdown, render_mail])
def test_text_folds_a_warning_that_many_workloads_repeat(write):
    blocks = [Warnings([Notice("noisy", f"workload{n} is noisy") for n in range(9)], folded=True)]
    assert re.findall(r"workload(\d)", write(blocks)) == ["0", "1"]
    assert "7 more" in write(blocks)
    assert len(re.findall(r"workload\d", write(blocks, everything=True))) == 9


def test_a_page_holds_the_folded_rows_under_their_sum():
    assert " ".join(page_text(sample()).split()) == (
        "state time <i>[bold]*x*\\x1b 1 ms 2 more 5 ms second 2 ms third 3 ms total 6 ms "
        "Folded inside"
    )


def test_long_names_of_modes_cost_no_figure():
    table = Table(["energy", "a " * 40, "b" * 80, "change", Column("spare", spare=True)])
    table.add("per run", "1.23 mJ", "4.56 mJ", "+270.7%", "x")
    lines = terminal([table]).splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[-1].split() == ["per", "run", "1.23", "mJ", "4.56", "mJ", "+270.7%"]
