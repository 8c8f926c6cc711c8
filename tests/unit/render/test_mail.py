"""Text for a mailing list passes through mail and git unchanged."""

import mailbox
import re
import subprocess
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from kerntax.cli.main import main
from kerntax.render.mail import render_mail
from kerntax.render.markdown import render_markdown
from kerntax.reports.blocks import Column, Facts, Heading, Paragraph, Table, Verbatim
from kerntax.reports.repeat import Command, command_lines
from tests.unit.recordings import World
from tests.unit.sampled_recordings import write_sampled

CPP = "std::_Hashtable<std::basic_string<char>, std::pair<int const, long>>::_M_find_node(long)"
SPECIAL = ["# x", "---", "--- a/x", "From me", "From: a", "diff --git", "Index: x", "-- ", "> x"]
WORDS = st.sampled_from(
    [
        *SPECIAL,
        CPP,
        "漢字" * 25,
        "x" * 71,
        "it's",
        "`",
        "`a <b>`",
        "\\",
        "\n",
        "$HOME",
        " ",
        "1.5 ms",
    ]
)
TEXTS = st.lists(WORDS, min_size=1, max_size=6).map(" ".join)
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def blocks_of(text):
    table = Table([text, text, Column("in", is_text=True), "+/-"])
    table.add(text, "+1.23 ms", text, "45.6 us")
    return [Paragraph(text), Heading(text), table, Facts([(text, text)]), Verbatim([text])]


@SEEDED
@given(TEXTS)
def test_no_line_is_too_wide_or_special_and_no_word_is_lost(text):
    mail = render_mail(blocks_of(text))
    for line in mail.splitlines():
        assert cell_len(line) <= 72
        assert line == line.rstrip()
        assert not re.match(r"[#>]|---|--$|From[ :]|diff -|Index: ", line)
    assert "+1.23 ms" in mail
    assert "45.6 us" in mail
    assert "".join(mail.split()).startswith("".join(text.replace("\n", "\\n").split()))


def test_git_and_a_mailbox_change_nothing(tmp_path):
    body = render_mail(block for text in SPECIAL for block in blocks_of(text))
    message = EmailMessage()
    message["From"], message["Subject"] = "a@localhost", "Slower"
    message.set_content(f"Hello.\n\n{body}", cte="8bit")
    box = mailbox.mbox(tmp_path / "mbox")
    box.add(message)
    box.close()
    with (tmp_path / "mbox").open() as mail:
        command = ["git", "mailinfo", "message", "patch"]
        subprocess.run(command, stdin=mail, cwd=tmp_path, check=True, capture_output=True)
    command = ["git", "stripspace", "--strip-comments"]
    kept = subprocess.check_output(command, input=(tmp_path / "message").read_text(), text=True)
    assert kept == f"Hello.\n\n{body}"


@settings(SEEDED, max_examples=15)
@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_a_shell_reads_the_same_words_from_a_broken_command(words):
    command = Command(("printf", "%s\\0", *words), boot=CPP)
    lines = list(command_lines([command], 71, break_words=True))
    mail = render_mail([Verbatim(lines)])
    assert max(map(cell_len, mail.splitlines())) <= 72
    assert subprocess.check_output(["bash", "-c", mail], text=True).split("\0")[:-1] == words


@SEEDED
@given(TEXTS)
def test_markdown_holds_no_markup_but_quoted_code(text):
    markdown = render_markdown([Paragraph(f"x {text}")])
    assert max(map(cell_len, markdown.splitlines())) <= 72
    assert set(re.findall(r"<(\w+)", MarkdownIt().render(markdown))) <= {"p", "code"}


def test_markdown_quotes_a_command_without_escapes():
    command = "grep -c '<b>' *_test.py " * 5 + "# end"
    markdown = render_markdown([Paragraph(f"Run `kerntax status`. It ran `{command}`.")])
    assert "\\" not in markdown
    spans = [t.content for t in MarkdownIt().parseInline(markdown)[0].children if t.tag == "code"]
    assert " ".join(spans) == f"kerntax status {command}"


@pytest.mark.slow
def test_the_numbers_come_first_then_the_functions_and_no_noise(tmp_path, capsys):
    before = World(user=50e6)
    write_sampled(
        tmp_path,
        {
            "default": {"main;load": 40, f"main;{CPP}": 10},
            "ssbd": {"main;load": 40, f"main;{CPP}": 30},
        },
        worlds={"default": before, "ssbd": before.but(user=70e6)},
        wander=0.01,
        rounds=10,
        command=["app", "--password=zqsecret"],
        arguments=["--", "app", "--password=zqsecret"],
    )
    assert main(["compare", str(tmp_path), "--mail"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("ssbd is ")
    order = "per run  runs", "Functions whose own", "residual", "Command line", "To repeat"
    places = [text.index(words) for words in order]
    assert places == sorted(places)
    assert "".join(CPP.split()) in "".join(text.partition(order[1])[2].split())
    assert "app --password=MASKED1" in text
    assert max(map(len, text.splitlines())) <= 72
    for noise in "syscall: read", "load ", "not measured", "--all", "\\`", "zq":
        assert not re.search(rf"(?<!\w){re.escape(noise)}", text)
