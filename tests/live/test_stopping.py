"""The recorder stops when it is sure, or when its budget is spent."""

import json
import re
import sys
from collections import Counter

import pytest

from kerntax import open_recording
from kerntax.cli.main import main
from kerntax.recording import load_modes
from kerntax.recording.tick_times import tick_times, timing_pass
from kerntax.statistics.intervals import mean_interval
from kerntax.studies.suites.budget import WorkloadBudget
from tests.conftest import ROOT

MARKER = ROOT / "analysis/kerntax/marker.py"
# Each run reports other work, which makes its time per operation as noisy as we like.
NOISY = "sh", "-c", "echo $(($(od -An -N1 -tu1 /dev/urandom) + 100)) ops"
TWO = "--command", "a=sleep 0.02", "--command", "b=sleep 0.06"


def rounds_in(folder):
    runs = open_recording(folder).runs
    return Counter(runs["pass"][runs["mode"] == runs["mode"].iloc[0]])


def test_a_plain_change_takes_few_rounds_and_fewer_of_the_stacks(recorder, tmp_path):
    words = "--passes=bare,offcpu", "--pairing=rounds", "--precision=200", "--progress-lines"
    said = recorder("-o", tmp_path, *words, *TWO).stderr
    rounds = rounds_in(tmp_path)
    assert 10 <= rounds["bare"] <= 30
    assert rounds["offcpu"] == 3
    assert open_recording(tmp_path).manifest.stopping.lacking_ns == 0
    assert "progress 0 100 plan: rounds until the change is known to 200 points;" in said
    assert re.search(r"round \d+ of \d+: [ab], bare; \d+s left; \+[\d.]+% \+/- [\d.]+\n", said)


def test_the_budget_ends_what_cannot_be_known_and_the_report_says_so(kerntax, root, tmp_path):
    words = "--passes=bare", "--budget=1s", "--precision=0.1", "--ops-pattern", "([0-9]+) ops"
    result = kerntax("run", "-o", tmp_path, "--json", *words, "--", *NOISY)
    assert "Plan: " in result.stderr
    stopping = open_recording(tmp_path).manifest.stopping
    assert 0.5e9 < stopping.spent_ns < 5e9
    assert stopping.lacking_ns > 20e9
    assert "budget-spent" in {one["code"] for one in json.loads(result.stdout)["warnings"]}


@pytest.mark.alone
def test_the_rule_goes_by_the_time_for_an_operation(recorder, tmp_path):
    """These runs vary by a factor of two, and their time for an operation by little."""
    script = (
        "import random, time; start = time.time(); time.sleep(random.choice([0.05, 0.15]));"
        "print(round(1e6 * (time.time() - start + 0.01)), 'ops')"
    )
    words = "--passes=bare", "--precision=15", "--budget=8s", "--ops-pattern", "([0-9]+) ops"
    recorder("-o", tmp_path, *words, "--", sys.executable, "-IS", "-c", script)
    assert rounds_in(tmp_path)["bare"] <= 30


@pytest.mark.parametrize("source", ["marker", "syscall:getppid"])
def test_the_rule_goes_by_the_ticks(recorder, tmp_path, source):
    """Only the time before the first tick varies much, so whole runs would show another margin."""
    script = (
        f"import os, runpy, time; tick = runpy.run_path({str(MARKER)!r})['tick']\n"
        "time.sleep(os.urandom(1)[0] / 5000)\n"
        "for _ in range(3):\n with tick(): os.getppid(); time.sleep(0.005)"
    )
    words = "--passes=bare", "--runs=4", "--warmup=0", "--progress-lines", f"--tick={source}"
    said = recorder("-o", tmp_path, *words, "--", sys.executable, "-ISc", script).stderr
    (mode,) = load_modes([(None, tmp_path)])
    runs = tick_times(mode, timing_pass(mode)).groupby("run")["time_ns"].mean().to_numpy()[:3]
    shown = float(re.search(r"round 4 .*mean \+/- ([\d.]+)%", said)[1])
    assert shown == pytest.approx(100 * (mean_interval(runs)[1] / runs.mean() - 1), 0.05, 0.1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--runs=3", "--budget=1m"], "give one or the other"),
        (["--runs=3", "--precision=1"], "give one or the other"),
        (["--budget=0"], "--budget must be above zero"),
        (["--precision=0"], "a number above zero"),
        (["--precision=1", "--passes=ledger"], "add bare to --passes"),
    ],
)
def test_wishes_that_cannot_be_met_are_refused(recorder, tmp_path, words, message):
    assert message in recorder("-o", tmp_path / "out", *words, "true", status=2).stderr
    assert not (tmp_path / "out").exists()


SUITE = """
[[workload]]
name = "hard"
command = ["sh", "-c", "sleep 0.02; rm turn && echo 200 ops || (: > turn; echo 100 ops)"]
ops_pattern = "([0-9]+) ops"

[[workload]]
name = "later"
command = "true"
"""


def test_a_suite_adds_rounds_with_what_is_left_and_is_resumed(root, tmp_path, monkeypatch, capfd):
    suite, out, shares = tmp_path / "mine.toml", tmp_path / "out", []
    suite.write_text(SUITE)
    for name in "SUDO_UID", "SUDO_GID":
        monkeypatch.delenv(name, raising=False)

    def cut_short(budget, share=WorkloadBudget.next_share):
        shares.append(float(share(budget).removesuffix("s")))
        return "1ms"

    monkeypatch.setattr(WorkloadBudget, "next_share", cut_short)
    words = ["suite", str(suite), "-o", str(out), "--passes=bare", "--budget=1h"]
    assert main([*words, "--precision=15", "--only=hard"]) == 0
    assert "Plan: 1 workload, each until it is sure, within 1h in all" in capfd.readouterr().err
    first, second = map(open_recording, sorted(out.glob("*/001-hard*")))
    assert len(first.runs) == 5
    assert len(second.runs) == max(first.manifest.stopping.lacking_rounds, 5)
    (pooled,) = load_modes([(None, out)])
    assert len(pooled.runs) == 5 + len(second.runs)

    assert main([*words, "--precision=1000"]) == 0
    assert "Kept 1 finished recordings, and made 1." in capfd.readouterr().err
    assert len(list(out.glob("*/*/manifest.json"))) == 3
    assert shares == pytest.approx([3600, 3600], abs=5)


def test_the_game_suite_gives_the_mean_and_the_best_case_with_intervals(
    kerntax, need_mode, tmp_path
):
    need_mode("ssbd")
    words = "--only=compute", "--only=allocating", "--set=ticks=4", "--passes=bare", "--runs=5"
    printed = kerntax("suite", "game", *words, "--mode=default", "--mode=ssbd", "-o", tmp_path)
    assert re.search(r"time +95% interval +best case +its interval", printed.stdout)
    assert re.search(r"^ssbd( +[-+][\d.]+% +[-+][\d.]+ to [-+][\d.]+){2}", printed.stdout, re.M)
