"""One real bisection of a program, under sudo, killed, stopped and resumed."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
from markdown_it import MarkdownIt

from tests import sshd
from tests.histories import PROGRAM, commit, git, new_repository, steps_header

NOBODY = 65534
STEPS = 16_000_000
SUBJECT = "[bold]<script>x</script> | `$(id)` *checks*\x1b[2J"
PLANTED, BROKEN, CRASHING = 6, (3,), (4,)
# The script holds the path at which it was built.
BUILD = """cc -O2 -o program program.c && id -u >>"$BUILDERS" &&
    printf '#!/bin/sh\\ntest -e crash && exit 9\\nexec "%s"\\n' "$PWD/program" >run &&
    chmod +x run"""


def snapshot(checkout):
    paths = (path for path in checkout.rglob("*") if "out" not in path.parts and path.is_file())
    return {path: (path.read_bytes(), path.stat().st_uid) for path in paths}


def is_recording(out, since):
    with suppress(FileNotFoundError):
        return any(path.stat().st_mtime > since for path in out.glob("*/*.partial/*/manifest.json"))


@pytest.fixture(scope="module")
def bisection(root, kerntax):
    home = Path(tempfile.mkdtemp(prefix="kerntax-test-"))
    checkout, commits = new_repository(home / "it's mine"), []
    for number in range(9):
        header = steps_header(number, STEPS, STEPS * (number >= PLANTED), number in BROKEN)
        sources = {"src/program.c": PROGRAM, "src/steps.h": header}
        git(checkout, "rm", "-q", "--ignore-unmatch", "src/crash")
        sources |= {"src/crash": ""} if number in CRASHING else {}
        commits.append(
            commit(checkout, SUBJECT if number == PLANTED else f"Step {number}", sources)
        )
    git(checkout, "bisect", "start", commits[8], commits[2])
    (checkout / "src/program.c").write_text("unsaved")
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
    before = snapshot(checkout)

    variables = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "BUILDERS": f"{home}/builders"}
    where = {"cwd": checkout / "src", "env": os.environ | variables}

    def words(*more):
        ends = "--good", commits[0], "--bad", "main"
        return "bisect", *ends, "--build", BUILD, "--runs", "5", "-o", "out", *more, "--", "./run"

    program = Path(sys.executable).with_name("kerntax")
    with subprocess.Popen([program, *words()], stderr=subprocess.PIPE, text=True, **where) as first:
        measured = (line for line in first.stderr if " rounds" in line)
        said = [next(measured), next(measured)]
        first.kill()
    out, killed = checkout / "src/out", time.time()
    with subprocess.Popen([program, *words()], stderr=subprocess.DEVNULL, **where) as second:
        while second.poll() is None and not is_recording(out, killed):
            time.sleep(0.01)
        second.terminate()
    stopped = second.returncode, git(checkout, "worktree", "list").count("\n")
    early = {path: path.stat().st_mtime_ns for path in out.glob("*/[0-9][0-9]/*/manifest.json")}
    result = json.loads(kerntax(*words("--json"), **where).stdout)
    yield SimpleNamespace(
        home=home,
        checkout=checkout,
        commits=commits,
        before=before,
        out=out,
        said=said,
        stopped=stopped,
        early=early,
        result=result,
        again=lambda *more, **options: kerntax(*words(*more), **where, **options),
    )
    shutil.rmtree(home)


def test_the_commit_is_found_past_those_that_do_not_build_or_run(bisection):
    result, commits = bisection.result, bisection.commits
    jsonschema.validate(
        result, json.loads((files("kerntax") / "schemas/bisect.schema.json").read_text())
    )
    assert (result["first_bad"], result["candidates"]) == (commits[PLANTED], [commits[PLANTED]])
    assert result["subjects"][commits[PLANTED]] == SUBJECT
    for step in result["steps"]:
        number = commits.index(step["commit"])
        verdict = "skip" if number in BROKEN + CRASHING else "bad" if number >= PLANTED else "good"
        assert step["verdict"] == verdict
    (crashed,) = (step for step in result["steps"] if step["commit"] == commits[CRASHING[0]])
    assert crashed["reason"].startswith("does not run")
    assert 50 < result["confirmation"]["explained_pct"] < 150


def test_it_ends_with_the_causes_and_functions(bisection):
    comparison, commits = bisection.result["comparison"], bisection.commits
    assert (comparison["baseline"], comparison["mode"]) == (commits[5][:12], commits[6][:12])
    assert comparison["causes"][0]["kind"] == "user"
    assert comparison["functions"][0]["name"] == "validate"


def test_what_was_finished_before_the_kill_was_not_measured_again(bisection):
    assert len(bisection.early) >= 2
    assert {path: path.stat().st_mtime_ns for path in bisection.early} == bisection.early
    measured = [step for step in bisection.result["steps"] if step["rounds"]]
    assert bisection.said[1].endswith(f" in {measured[0]['rounds']} rounds\n")


def test_a_signal_in_a_recording_ends_it_tidily_and_is_no_failure_of_the_commit(bisection):
    assert bisection.stopped == (130, 0)


def test_the_checkout_its_index_and_its_own_bisection_are_as_they_were(bisection):
    assert snapshot(bisection.checkout) == bisection.before
    assert not (bisection.out / "work").exists()
    assert git(bisection.checkout, "--no-optional-locks", "status", "-s") == "M src/program.c"


def test_nothing_was_built_by_root_or_belongs_to_root(bisection):
    assert set((bisection.home / "builders").read_text().split()) == {str(NOBODY)}
    assert [path for path in bisection.home.rglob("*") if path.lstat().st_uid != NOBODY] == []


def test_a_finished_bisection_is_shown_again_and_a_subject_stays_text(bisection):
    builders = (bisection.home / "builders").read_text()
    text, markdown = bisection.again().stdout, bisection.again("--markdown").stdout
    page = (bisection.out / "report.html").read_text()
    assert (bisection.home / "builders").read_text() == builders
    assert "[bold]<script>x</script>" in text and "validate" in text
    assert "\x1b" not in text + markdown + page
    assert "<script>x" not in MarkdownIt().render(markdown) + page and "&lt;script&gt;x" in page


def test_ends_that_do_not_differ_blame_nobody_and_leave_nothing(kerntax, tmp_path):
    checkout = new_repository(tmp_path / "checkout")
    for pause in "0.05", "0.05", "0":
        commit(checkout, "Pause", {"pause": pause})
    words = "bisect", "--good", "HEAD~2", "--bad", "HEAD", "--html", tmp_path / "page.html"
    words += "--pairing", "rounds", "--prepare", "cp pause prepared"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    workload = "--command", "mine=sleep $(cat prepared)"
    result = kerntax(*words, "--mail", *workload, status=4, cwd=checkout, env=environment)
    assert result.stdout.startswith("No commit is blamed")
    assert result.stdout.count("  Pause\n") == 2 and "good end\n" in result.stdout
    assert "no slowdown to find" in (tmp_path / "page.html").read_text()
    assert list((tmp_path / "cache/kerntax").iterdir()) == []


def test_a_host_gets_each_commits_worktree_and_what_is_sent(kerntax, tmp_path):
    checkout = new_repository(tmp_path / "checkout")
    commits = [commit(checkout, "Pause", {"source": pause}) for pause in ("0", "0", "0.2")]
    (checkout / "untracked").write_text("sleep $(cat built)")
    with sshd.running(tmp_path / "host") as host:
        words = "bisect", "--good", commits[0], "--bad", "HEAD", "--build", "cp source built"
        words += "--host", "host", "--ssh-config", host.config, "--send", "untracked", "--json"
        words += "--passes", "bare", "--pairing", "rounds", "--runs", 3, "-o", "out"
        result = kerntax(*words, "--command", 'sh "$OLDPWD/untracked"', cwd=checkout)
        assert list(host.path("/var/tmp").iterdir()) == list(host.path("/tmp").iterdir()) == []
    assert json.loads(result.stdout)["first_bad"] == commits[2]
