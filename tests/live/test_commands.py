"""`--command`: commands as the sides of a comparison, and the manual's gates."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kerntax import open_recording
from kerntax.cli.main import main
from kerntax.collect.recorder import labels
from kerntax.recording import load_modes
from tests.live.conftest import PROGRAMS, WORKLOADS
from tests.manual import examples

SHORT = "--runs", "2", "--warmup", "0", "--passes", "bare"


def commands(*texts):
    return [word for text in texts for word in ("--command", text)]


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working directory with two builds of one program."""
    monkeypatch.chdir(tmp_path)
    for name in "SUDO_UID", "SUDO_GID", "SUDO_USER":
        monkeypatch.delenv(name, raising=False)
    for build in "old", "NEW":
        (tmp_path / build).mkdir()
        shutil.copy(WORKLOADS / "ping_pong", f"{build}/bench")
    return tmp_path


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("gzip -1 f", "gzip -9 f", "xz f"), "gzip-1 gzip-9 xz"),
        (("./old/bench 5", "./NEW/bench 5"), "old new"),
        (("cd old && ./bench", "cd NEW && ./bench"), "old new"),
        (("old/bench", "old/bench --fast"), "bench bench-fast"),
        (("true", "true"), "true-a true-b"),
        (("OMP_NUM_THREADS=1 old/bench", "N=4 old/bench"), "bench-1 bench-4"),
        (("OMP_DYNAMIC=true old/bench", "N=4 old/bench"), "bench bench-4"),
        (("A=old/bench input", "B=old/bench", "c=X=1 true"), "A B c"),
        (("mysql -phunter2", "mysql -phunter3"), "mysql-a mysql-b"),
        (("TOKEN='a b c' x", "TOKEN='a d c' x"), "command-a command-b"),
    ],
)
def test_labels_tell_commands_apart_and_hold_no_secret(here, given, expected):
    found = labels(given)
    assert " ".join(label for label, _ in found) == expected
    assert labels([f"{label}={text}" for label, text in found]) == found


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (commands("CC=true true"), "may be a label or a variable"),
        (commands("OLD_ENV=/usr/bin/env true"), "may be a label or a variable"),
        (commands("a=true", "A=false"), "two commands have the label"),
        (commands("a= "), "has no command"),
        (commands("true", "./absent 1"), "'./absent' was not found"),
        ([*commands("sleep"), "1"], "as one word"),
        (commands(*["true"] * 27), "limited to 26"),
        ([*commands("true"), "-p", str(os.getpid())], "already running"),
        (["--", "sleep 1", "sleep 2"], "use --command"),
        ([*commands("true", "true"), "--ladder"], "give --command once"),
        ([*commands("a=true", "b=true"), "--baseline", "c"], "Choose from a, b"),
    ],
)
def test_bad_commands_are_refused_before_anything_is_made(here, capsys, words, said):
    assert main(["run", "-o", "out", *words]) == 2
    assert said in capsys.readouterr().err
    assert not (here / "out").exists()


def test_all_commands_get_a_shell_or_none_does(recorder, here):
    for name, other, first in ("plain", "true", ("echo", "1")), ("shell", "echo $((1+1))", None):
        recorder("-o", name, *SHORT, *commands("echo 1", other))
        one, two = load_modes([(None, here / name)])
        assert one.parts[0].arguments == (first or ("sh", "-c", "echo 1"))
    assert {(here / name / log).read_text() for log in two.runs["output"]} == {"2\n"}


def test_each_command_can_have_its_own_server(recorder, here):
    serve = "echo $KERNTAX_COMMAND >served; exec sleep 60"
    options = "--prepare", "rm -f served", "--server", serve, "--ready", "test -s served"
    recorder("-o", "out", *SHORT, *options, *commands("a=cat served", "b=cat served"))
    for mode in load_modes([(None, here / "out")]):
        outputs = {(here / "out" / log).read_text() for log in mode.runs["output"]}
        assert outputs == {f"{mode.name}\n"}


def test_a_failure_names_its_command(recorder, here):
    failed = recorder("-o", "out", *SHORT, *commands("a=true", "b=exit 7"), status=1)
    assert "command b ended with exit status 7" in failed.stderr


def test_a_second_command_after_dashes_gets_a_hint(recorder, here):
    for number, (words, status, hinted) in enumerate(
        [
            ("true -- old/bench", 0, True),
            ("false -- old/bench", 1, True),
            ("env -- true", 0, False),
            ("true -- old", 0, False),
        ]
    ):
        result = recorder("-o", number, *SHORT, "--", *words.split(), status=status)
        assert ("--command" in result.stderr) == hinted


def test_commands_crossed_with_modes_change_one_thing_in_each_pair(need_mode, here, capsys):
    need_mode("ssbd")
    sides = commands("old=old/bench 500", "new=PGPASSWORD=hunter2 NEW/bench 1500")
    options = *SHORT, "--passes", "bare,ledger", "--max-threads", "64", "--buffer", "1M"
    shown = "-o", "out", "--json", "--fail-above", "1000"
    assert main(["run", *options, *shown, "--mode=default", "--mode=ssbd", *sides]) in (0, 4)
    text = capsys.readouterr().out
    document = json.loads(text)
    found = {(one["mode"], one["baseline"]): one for one in document["comparisons"]}
    assert {pair: one["differs"]["mitigations"] for pair, one in found.items()} == {
        ("old:ssbd", "old:default"): ["ssbd"],
        ("new:default", "old:default"): [],
        ("new:ssbd", "old:ssbd"): [],
    }
    assert "old:ssbd against" not in document["gate"]["reason"]
    (write,) = (c for c in found["new:ssbd", "old:ssbd"]["causes"] if c["name"] == "write")
    assert write["count"] == pytest.approx(3 * write["baseline_count"], rel=0.01)
    codes = {warning["code"] for warning in document["warnings"]}
    assert not codes & {"modes-identical", "command-differs", "no-calibration"}
    assert set(open_recording("out").calibration()["mode"]) == {"default", "ssbd"}

    page = (here / "out/report.html").read_text()
    assert "hunter2" not in text + page
    assert "old=old/bench 500" in page


def test_programs_with_other_names_line_up_in_the_difference(recorder, here, capsys):
    shutil.copy("old/bench", "other")
    recorder("-o", "out", *SHORT, "--passes=sample", *commands("old/bench 5000", "./other 5000"))
    assert main(["flame", "out", "--diff", "bench", "-o", "change.svg"]) == 0
    assert "process bench is drawn as other" in " ".join(capsys.readouterr().err.split())


def test_the_same_command_twice_is_a_comparison(root, here, capsys):
    assert main(["run", "-o", "out", *SHORT, "--json", *commands("true", "true")]) == 0
    document = json.loads(capsys.readouterr().out)
    (one,) = document["comparisons"]
    assert (one["workload"], one["baseline"], one["mode"]) == ("true", "true-a", "true-b")
    assert one["differs"]["summary"].startswith("only the label")
    assert "modes-identical" not in {warning["code"] for warning in document["warnings"]}


def test_recordings_of_the_same_commands_pool(recorder, here):
    for name in "first", "second":
        recorder("-o", name, *SHORT, *commands("a=true", "b=echo"))
    modes = load_modes([(None, here / "first"), (None, here / "second")])
    assert [(m.workload, m.name, len(m.parts)) for m in modes] == [
        ("a vs b", "a", 2),
        ("a vs b", "b", 2),
    ]


def test_a_probe_on_one_build_marks_the_ticks_of_both(recorder, here):
    for build in "old", "NEW":
        shutil.copy(PROGRAMS / "counted_ticks", f"{build}/bench")
    options = *SHORT, "--passes", "ticks", "--tick", "uprobe:old/bench:begin_tick"
    recorder("-o", "out", *options, *commands("old/bench 5 1 1", "NEW/bench 9 1 1"))
    old, new = (len(mode.ticks("ticks")) for mode in load_modes([(None, here / "out")]))
    assert new - old == 2 * 4


@pytest.fixture
def shell(here):
    """Runs the manual's script that holds a text, with few runs."""
    (here / "bin").mkdir()
    real = shlex.quote(str(Path(sys.executable).with_name("kerntax")))
    script(here / "bin/kerntax", f'exec {real} "$@" --runs 6 --warmup 0')
    script(here / "old/benchmark", "true")

    def run(text):
        (example,) = (one for one in examples("bash") if text in one.text)
        environment = {**os.environ, "PATH": f"{here}/bin:{os.environ['PATH']}", "TMPDIR": here}
        command = "bash", "-e", "-c", example.text
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def script(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def test_the_manuals_ci_step_stops_a_regression(here, shell):
    script(here / "benchmark", "exec sleep 0.3")
    result = shell("status=0")
    assert result.returncode
    assert result.stdout.splitlines()[-1].startswith("Gate failed: change against main")


@pytest.mark.parametrize("unsure", [1, 4])
def test_the_manuals_bisection_blames_only_a_sure_regression(here, shell, unsure):
    def git(*words):
        identity = "-c", "user.name=test", "-c", "user.email=test@localhost"
        subprocess.run(["git", *identity, *words], check=True, capture_output=True)

    git("init")
    (here / "Makefile").write_text("all:\n")
    # Each commit has a stand-in for kerntax, which gives one of its exit statuses.
    for number, status in enumerate([0, unsure, unsure, unsure, 0, 3, 3]):
        script(here / "bin/kerntax", f"echo {number} gave {status}; exit {status}")
        git("add", "bin")
        git("commit", "-m", f"commit {number}")
    git("bisect", "start", "HEAD", "HEAD~6")
    said = shell("git bisect").stdout
    assert f"gave {unsure}" in said
    assert "commit 5" in said.partition("is the first bad commit")[2]
