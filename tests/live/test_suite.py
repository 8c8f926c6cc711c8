"""`kerntax suite` on this machine, with small suites of our own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from kerntax import open_recording
from kerntax.cli.main import main
from kerntax.recording import load_modes
from tests.live.conftest import ONE_CPU

KERNTAX = Path(sys.executable).with_name("kerntax")
BARE = ("--passes", "bare", "--runs", "2", "--warmup", "0")
NOBODY = 65534

VARIED = r"""
[[workload]]
name = "calls"
command = ["{workloads}/syscalls", "{count}"]
ops = "{count}"
one_cpu = true
sweep = { count = [100, 200] }

[[workload]]
name = "broken"
command = "test -e {suite_dir}/mended || { echo the reason; exit 3; }"
teardown = "echo broken >>{suite_dir}/down"

[[workload]]
name = "served"
files = { "etc/port" = "{port} 'as written' $HOME" }
server = "echo $WORD {port} >served; exec sleep 60"
ready = "test -s served"
prepare = "rm -f served"
command = "cat etc/port served; echo did 7 things"
ops_pattern = "did ([0-9]+) things"
env = { WORD = "a b" }

[[workload]]
name = "ticking"
command = ["{workloads}/tick_sim", "compute", "5"]
tick = "marker"
skip_ticks = 2

[[workload]]
name = "silent"
command = ["echo", "no ticks"]
tick = "log:factorio"

[[workload]]
name = "unprepared"
setup = "echo no disk >&2; exit 4"
command = ["true"]
teardown = "echo unprepared >>{suite_dir}/down"

[[workload]]
name = "absent"
command = ["no-such-program"]
needs = [{ program = "no-such-program", package = "its-package" }]
"""

STALLING = """
[[workload]]
name = "first"
command = ["true"]

[[workload]]
name = "second"
setup = "touch own-file"
command = '''
cd {suite_dir}
if [ -e ran ] && [ ! -e free ]; then echo $$ >pid; mv pid stalled; exec sleep 60; fi
touch ran'''
teardown = "test -e own-file && echo down >>{suite_dir}/down"
"""

PORTED = """
[values]
word = "a"
[[workload]]
name = "both"
command = ["echo", "{port}", "{scratch}", "{word}"]
[[workload]]
name = "other"
command = ["true"]
"""


@pytest.fixture
def place(root):
    """A folder that another user can reach, as pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        Path(name, "scratch").mkdir()
        Path(name, "scratch").chmod(0o777)
        yield Path(name)


def words_for(place, text):
    (place / "mine.toml").write_text(text)
    words = "suite", place / "mine.toml", "-o", place / "out", "--scratch", place / "scratch"
    return list(map(str, words))


def recordings(place):
    found = map(open_recording, (path.parent for path in place.glob("out/*/*/manifest.json")))
    return {one.manifest.workload: one for one in found}


def stamps(place):
    return {path: path.stat().st_mtime_ns for path in place.glob("out/*/*/manifest.json")}


def warnings(document, code):
    return [one["message"] for one in document["warnings"] if one["code"] == code]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_every_kind_of_workload_runs_and_a_failure_stops_no_other(kerntax, place, need_mode):
    need_mode("ssbd")
    words = [*words_for(place, VARIED), "--mode", "default", "--mode", "ssbd", *BARE, "--json"]
    result = kerntax(*words, status=1)
    assert "3 of 8 workloads failed" in result.stderr
    document = json.loads(result.stdout)
    compared = {one["workload"]: one for one in document["comparisons"]}
    assert set(compared) == {"calls count=100", "calls count=200", "served", "ticking"}
    failures = " ".join(warnings(document, "workload-failed"))
    for reason in "exit status 3", "the reason", "setup ended", "no disk", "silent is left out":
        assert reason in failures
    [skipped] = warnings(document, "workload-skipped")
    assert "its-package" in skipped
    assert (place / "down").read_text().split() == ["broken", "unprepared"]
    assert not any((place / "scratch").iterdir())
    assert (place / "out/report.html").is_file()

    found = recordings(place)
    assert "broken" not in found
    calls, served = found["calls count=200"], found["served"]
    assert (calls.manifest.cpus, calls.manifest.ops, served.manifest.cpus) == (ONE_CPU, 200, None)
    port = served.output(0).split()[0].decode()
    assert served.output(0).decode() == f"{port} 'as written' $HOMEa b {port}\ndid 7 things\n"
    assert list(served.runs["ops"]) == [7] * 4
    ticks = found["ticking"].ticks().join(found["ticking"].runs["mode"], on="run")
    assert len(ticks) == 4 * 5
    per_run_ns = ticks[ticks["tick"] >= 2].groupby("mode")["time_ns"].sum() / 2
    expected_ns = per_run_ns["ssbd"] - per_run_ns["default"]
    assert compared["ticking"]["delta_ns"] == pytest.approx(expected_ns, abs=2)

    before = stamps(place)
    (place / "mended").touch()
    shutil.rmtree(found["silent"].path)
    document = json.loads(kerntax(*words, "--only", "broken", "--only", "calls").stdout)
    assert "broken" in {one["workload"] for one in document["comparisons"]}
    [failure] = warnings(document, "workload-failed")
    assert failure.startswith("unprepared")
    assert len(stamps(place).items() & before.items()) == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_suite_tears_down_and_resumes(kerntax, place, capsys, number):
    words = [*words_for(place, STALLING), *BARE]
    with subprocess.Popen([KERNTAX, *words], stderr=subprocess.DEVNULL, process_group=0) as suite:
        try:
            wait_for((place / "stalled").exists)
            if number == signal.SIGINT:
                assert main(words) == 2
                assert "another suite is recording" in capsys.readouterr().err
        finally:  # Ctrl-C reaches the whole group
            (os.killpg if number == signal.SIGINT else os.kill)(suite.pid, number)
    assert suite.returncode == (130 if number == signal.SIGINT else -number)
    wait_for(lambda: not any((place / "scratch").iterdir()))
    assert (place / "down").read_text() == "down\n"
    assert not Path("/proc", (place / "stalled").read_text().strip()).exists()

    [first] = place.glob("out/*/001-first/manifest.json")
    before, half = first.stat().st_mtime_ns, first.parent.with_name("002-second")
    assert len((half / "runs.jsonl").read_text().splitlines()) == 1
    if number == signal.SIGKILL:
        (half / "notes.txt").write_text("mine")
    (place / "free").touch()
    result = kerntax(*words)
    assert "second" in result.stdout
    assert "incomplete" not in result.stdout
    assert first.stat().st_mtime_ns == before
    assert len(stamps(place)) == 2
    second = recordings(place)["second"]
    assert (second.manifest.complete, len(second.runs)) == (True, 2)
    if number == signal.SIGKILL:
        assert (half / "notes.txt").read_text() == "mine"
    else:
        assert second.path == half


def test_modes_are_added_and_other_results_are_refused(kerntax, place, need_mode, capsys):
    need_mode("ssbd")
    words = [*words_for(place, PORTED), *BARE]
    kerntax(*words, "--mode", "default")
    before = stamps(place)
    more = "--mode", "default", "--mode", "ssbd", "--only", "both", "--json"
    document = json.loads(kerntax(*words, *more).stdout)
    assert [(c["workload"], c["mode"]) for c in document["comparisons"]] == [("both", "ssbd")]
    assert warnings(document, "unpaired")
    assert warnings(document, "missing-workload")
    assert not warnings(document, "command-differs")
    assert before.items() < stamps(place).items()
    again = json.loads(kerntax("compare", "--json", place / "out").stdout)
    assert again.keys() == document.keys()
    assert again["index"] == document["index"]
    assert again["warnings"] == document["warnings"]

    before = stamps(place)
    shutil.copy(place / "mine.toml", place / "another.toml")
    refusals = {
        "without --quick": [*words, "--quick"],
        "both, which the suite now defines otherwise": [*words, "--set", "word=b"],
        "both, which the suite no longer has": [*words, "--set", "word=a", "--set", "word=b"],
        "without --cpus": [*words, "--cpus", ONE_CPU],
        f"with --scratch {place / 'scratch'}": [*words, "--scratch", str(place)],
        "results of the suite mine": ["suite", str(place / "another.toml"), *words[2:]],
        "holds no suite's results": [*words, "-o", str(place)],
        "not one of the modes": [*words, "--baseline", "ibpb"],
    }
    for reason, refused in refusals.items():
        assert main(refused) == 2
        assert reason in capsys.readouterr().err
    assert stamps(place) == before


def test_the_background_runs_in_the_users_folder_and_a_failed_teardown_is_told_once(kerntax, place):
    text = '[[workload]]\nname = "a"\ncommand = ["true"]\nteardown = "exit 5"'
    background = "pwd >where; exec sleep 60"
    words = [*words_for(place, text), *BARE, "--runs", 1, "--background", background, "--json"]
    assert warnings(json.loads(kerntax(*words, cwd=place, status=1).stdout), "workload-failed")
    assert (place / "where").read_text() == f"{place}\n"
    assert not warnings(json.loads(kerntax(*words, cwd=place).stdout), "workload-failed")
    [mode] = load_modes([(None, place / "out")])
    assert mode.first.manifest.background == background


def test_the_same_command_adds_the_mode_of_another_command_line(kerntax, place):
    words = [*words_for(place, PORTED), *BARE, "--json", "--mode", "default"]
    words += "--mode", "mine=kerntax.test=1"
    document = json.loads(kerntax(*words).stdout)
    [reminder] = warnings(document, "needs-reboot")
    assert "kerntax.test=1" in reminder

    # Only these processes see it. tests/guest has a real second boot.
    (place / "cmdline").write_text(f"kerntax.test=1 {Path('/proc/cmdline').read_text()}")
    script = 'mount --bind "$0" /proc/cmdline && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, place / "cmdline", KERNTAX, *words]
    document = json.loads(subprocess.check_output(command))
    assert sorted(one["workload"] for one in document["comparisons"]) == ["both", "other"]
    assert {one["mode"] for one in document["comparisons"]} == {"mine"}
    assert not warnings(document, "needs-reboot")
    assert len(stamps(place)) == 4


def test_under_sudo_everything_is_the_callers_and_causes_are_recorded(kerntax, place):
    text = """[[workload]]
    name = "who"
    files = { given = "" }
    setup = "id -u >>{suite_dir}/ids"
    command = "id -u; stat -c %u . given"
    teardown = "id -u >>{suite_dir}/ids; mkdir -p closed/in; chmod 0 closed"
    env = { SUDO_UID = "0" }"""
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    options = "--runs", 1, "--no-calibration"
    kerntax(*words_for(place, text), *options, env=os.environ | sudo, cwd=place)
    recording = recordings(place)["who"]
    assert set(recording.runs["pass"]) - {"counters"} == {"bare", "ledger"}
    assert "--counters auto" in " ".join(recording.manifest.arguments)
    assert recording.output(0).split() == [b"%d" % NOBODY] * 3
    assert (place / "ids").read_text().split() == [str(NOBODY)] * 2
    assert {path.stat().st_uid for path in [place / "out", *place.glob("out/**/*")]} == {NOBODY}
    assert not any((place / "scratch").iterdir())
