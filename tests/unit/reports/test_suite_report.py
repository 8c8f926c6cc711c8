"""The ranking of several workloads, on an imaginary machine whose every cost is known."""

import io
import json
import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from kerntax.explain.causes.leading import leading_cause
from kerntax.explain.causes.results import Cause
from kerntax.explain.comparison import compare_modes, describe
from kerntax.explain.study import load_study
from kerntax.model.notices import Notice
from kerntax.recording import load_modes
from kerntax.render.mail import render_mail
from kerntax.render.markdown import render_markdown
from kerntax.render.terminal import print_blocks
from kerntax.reports.blocks import plain
from kerntax.reports.document import brief_report
from kerntax.reports.mail import mail_report
from kerntax.reports.ranking import ranking_table
from kerntax.reports.repeat import commands_of
from kerntax.reports.report import Report
from kerntax.reports.suite_results import suite_results
from kerntax.reports.summaries import suite_summary
from kerntax.reports.sweeps import sweep_charts
from tests.unit.recordings import World, suite_document, write_recording

BASE = World()
ODD_NAME = "calm | *x* \x1b[2J"
WORKLOADS = {
    "switching": (BASE, BASE.but(switch=4000)),
    "computing": (BASE.but(reads=100), BASE.but(reads=100, user=6e6)),
    ODD_NAME: (BASE, BASE),
}
SUITE = suite_document(
    [{"name": name, "group": name, "parameters": {}} for name in WORKLOADS],
    description="Three workloads",
    quick=False,
    skipped=[{"name": "absent", "reason": "it needs nginx"}],
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    for number, (name, (before, after)) in enumerate(WORKLOADS.items()):
        worlds = {"default": before, "ibpb": after}
        write_recording(folder / "001" / str(number), worlds, noise=0.002, workload=name)
    (folder / "suite.json").write_text(json.dumps(SUITE))
    return folder


@pytest.fixture(scope="module")
def compared(folder):
    return compare_modes(load_study([(None, folder)]))


def printed(compared, **options):
    text = io.StringIO()
    print_blocks(Console(file=text, width=80, markup=False), suite_summary(compared), **options)
    return text.getvalue()


@pytest.mark.slow
def test_workloads_are_ranked_with_their_planted_causes(compared):
    table = ranking_table(Report(compared), compared.comparisons, by="workload")
    assert [plain(row.cells[0]) for row in table.rows] == list(WORKLOADS)
    (place,) = (n for n, column in table.columns().items() if column.heading == "leading cause")
    causes = [row.cells[place] for row in table.rows]
    assert list(map(plain, causes)) == ["switch: mm (ibpb)", "user code", "within 1%"]


def test_entries_are_counted_over_the_bare_time(compared):
    workloads = Report(compared).workloads
    for name, (world, _) in WORKLOADS.items():
        expected = (world.reads + world.faults) / world.cpu_ns * 1e9
        assert workloads[name].entries_per_s == pytest.approx(expected, rel=0.01)


@pytest.mark.slow
def test_a_fixed_time_has_its_energy_and_entries_per_operation(tmp_path):
    def at_ten_watts(run):
        return {"energy_uj": {"package-0": run["cpu_ns"] // 100}} if run["pass"] == "bare" else {}

    options = {"rounds": 4, "noise": 0.002, "lasting_ns": 10**10, "extra": at_ten_watts}
    for name, factor in ("half", 1.5), ("double", 2):
        slower = BASE.but(user=BASE.user + (factor - 1) * BASE.cpu_ns)
        write_recording(
            tmp_path / name, {"default": BASE, "ssbd": slower}, workload=name, **options
        )
    compared = compare_modes(load_study([(None, tmp_path)]))
    expected = (BASE.reads + BASE.faults) / BASE.cpu_ns * 1e9
    assert Report(compared).first.entries_per_s == pytest.approx(expected, rel=0.01)
    lines = {line.split()[0]: line for line in printed(compared).splitlines() if line}
    for name, change_pct in ("half", 50), ("double", 100), ("ssbd", 100 * (3**0.5 - 1)):
        figures = [float(word[:-1]) for word in lines[name].split() if word.endswith("%")]
        assert [figures[0], figures[-1]] == pytest.approx([change_pct] * 2, abs=1.5)
    assert "energy" in lines["workload"]
    assert "energy" in lines["index"]


def cause(kind, part, margin, change_ns):
    interval = (part - margin) * change_ns, (part + margin) * change_ns
    figures = part * change_ns, interval, None, None
    return Cause(kind, kind, (), "measured", 1, 1, *figures, clear=margin < abs(part))


@pytest.mark.parametrize(
    ("verdict", "cpu_part", "causes", "waits", "expected"),
    [
        ("slower", 1, [("syscall", 0.8, 0.1)], [], "syscall"),
        ("inconclusive", 1, [("syscall", 0.8, 0.1)], [], None),
        ("slower", 1, [("user", 0.7, 0.9), ("syscall", 0.3, 0.1)], [], None),
        ("slower", 1, [("syscall", 0.02, 0.001)], [], None),
        ("slower", 1, [("syscall", -0.9, 0.1)], [], None),
        ("slower", 1, [("switch", 0.9, 0.1)], [("runqueue", 2, 0.1)], "switch"),
        ("slower", 0.2, [("syscall", 0.2, 0.1)], [("blocked", 0.8, 0.1)], "blocked"),
        ("slower", 0.05, [("syscall", 0.05, 0.01)], [("blocked", 0.9, 2)], None),
        ("slower", 0.12, [("entry", 0.11, 0.01)], [("blocked", 0.88, 2)], None),
        ("slower", 1, [("syscall", 0.3, 0.1)], [], None),
    ],
)
def test_only_a_large_and_clear_cause_leads(compared, verdict, cpu_part, causes, waits, expected):
    comparison = compared.comparisons[0]
    change_ns = comparison.effect.delta_ns
    attribution = replace(
        comparison.attribution,
        cpu_delta_ns=cpu_part * change_ns,
        causes=tuple(cause(*one, change_ns) for one in causes),
        waits=tuple(cause(*one, change_ns) for one in waits),
        unexplained_ns=(cpu_part - sum(one[1] for one in causes)) * change_ns,
    )
    effect = replace(comparison.effect, verdict=verdict)
    leading = leading_cause(replace(comparison, effect=effect, attribution=attribution))
    assert (leading and leading.kind) == expected


def test_the_terminal_has_a_line_for_each_workload(compared, folder):
    text = printed(compared)
    assert f"kerntax compare {folder} --workload NAME" in text
    lines = {line.split()[0]: line for line in text.splitlines() if line}
    assert "switch: mm (ibpb)" in lines["switching"]
    assert "within 1%" in lines["calm"]
    assert "2 slower, 1 within 1%" in lines["ibpb"]
    assert "Skipped absent: it needs nginx" in text
    assert "workload-skipped" not in text
    assert "Energy: not measured" in text
    assert "\x1b[2J" not in text


def test_long_rankings_and_repeated_warnings_are_folded(compared):
    notices = tuple(Notice("drift", f"number {n}") for n in range(30))
    comparisons = (compared.comparisons[0], *[compared.comparisons[-1]] * 60)
    many = replace(compared, comparisons=comparisons, notices=notices)
    text, whole = printed(many), printed(many, everything=True)
    assert re.search(r"^60 more \(--all\) +no clear change", text, re.MULTILINE)
    assert "and 28 more drift warnings" in text
    assert (whole.count("calm"), whole.count("warning (drift)")) == (60, 30)


def test_one_mode_is_described(compared):
    study = compared.study
    alone = replace(
        study,
        series=tuple(one for one in study.series if one.mode == "default"),
        recorded=tuple(one for one in study.recorded if one.name == "default"),
    )
    line = next(line for line in printed(describe(alone)).splitlines() if "switching" in line)
    assert "11.7 ms/run" in line or "11.8 ms/run" in line
    assert "syscall: read" in line


def test_mail_ranks_the_workloads_and_explains_the_clear_changes(compared):
    text = render_mail(mail_report(compared, ()))
    assert max(map(len, text.splitlines())) <= 72
    assert "switch: mm (ibpb)" in text.partition("switching: ibpb is ")[2]
    assert "calm | *x* \\x1b[2J" in text


def test_markdown_keeps_names_out_of_the_markup(compared):
    page = MarkdownIt().render(render_markdown(brief_report(compared, ())))
    assert set(re.findall(r"<(\w+)", page)) == {"p", "pre", "code"}
    assert "calm | *x* \\x1b[2J" in page


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"format": "kerntax-suite", ', "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        (json.dumps(SUITE | {"version": 2}), "upgrade kerntax"),
        (json.dumps(SUITE | {"workloads": [3]}), "$.workloads[0]"),
        (json.dumps(SUITE | {"skipped": [{"name": "a", "reason": "\ud800"}]}), "is not JSON"),
        (json.dumps({"format": "another program's"}), None),
        (json.dumps(SUITE | {"workloads": []}), None),
    ],
    ids=range(7),
)
def test_a_bad_or_foreign_suite_file_is_left_out(folder, content, complaint):
    (folder / "suite.json").write_text(content)
    try:
        results = suite_results(load_modes([(None, folder)]))
    finally:
        (folder / "suite.json").write_text(json.dumps(SUITE))
    assert not results.swept
    assert not results.skipped
    assert {notice.code for notice in results.notices} <= {"suite-damaged"}
    assert [complaint in notice.message for notice in results.notices] == [True] * bool(complaint)


def test_a_suite_is_repeated_by_its_own_command(compared):
    (command,) = commands_of(compared, ("kerntax", "suite", "os", "-o", "out", "--quick"))
    assert " ".join(command.words) == "sudo kerntax suite os --quick -o again"


def test_the_numeric_parameter_with_most_values_is_swept():
    copies = {
        f"{method} {size} {threads}": {"m": method, "size": size, "t": threads}
        for method in ("read", "write")
        for size in ("1M", "32K", "512")
        for threads in ("1", "8")
    }
    words = {name: {"cipher": name} for name in ("aes", "chacha")}
    results = {name: {"ibpb": (len(name), None)} for name in copies | words}
    assert sweep_charts("words", words, results, "percent") == []
    first, *others = sweep_charts("copy", copies, results, "percent")
    assert (first.title, first.note, len(others)) == ("copy m=read t=1", "over size", 3)
    assert list(first.x_marks.values()) == ["512", "32K", "1M"]
    (line,) = first.lines
    assert list(line.x) == pytest.approx([0, 6 / 11, 1])  # 2**9, 2**15 and 2**20
    assert list(line.y) == [10, 10, 9]
