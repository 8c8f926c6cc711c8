"""Workloads that set or clear a mitigation for themselves."""

import pytest

from kerntax.explain.guards import check_pair
from kerntax.explain.ladder import acting_in
from kerntax.recording import load_modes
from tests.live.conftest import PROGRAMS
from tests.live.processes import running, wait_until

OWN = PROGRAMS / "own_ssbd"
BOTH = ["--mode", "default", "--mode", "ssbd"]


@pytest.fixture(autouse=True)
def switchable(need_mode):
    need_mode("ssbd")


def compared(*folders):
    baseline, other = load_modes([(None, folder) for folder in folders])
    difference, notices = check_pair(baseline.conditions(), other.conditions())
    return difference, {notice.code for notice in notices} - {"command-differs", "emulated"}


def test_a_workload_that_asks_differs_from_one_that_does_not(record):
    difference, codes = compared(record(OWN, "nothing").path, record(OWN, "on").path)
    assert (difference.mitigations, codes) == ({"ssbd"}, set())


@pytest.mark.parametrize(("asked", "more"), [("on", set()), ("off", {"mode-ineffective"})])
def test_a_workload_that_decides_for_itself_is_alike_in_both_modes(record, asked, more):
    difference, codes = compared(record(OWN, asked, options=BOTH).path)
    assert (difference.summary, codes) == ("no mitigation", {"modes-identical", *more})


def test_a_server_that_asks(record, tmp_path):
    ready = tmp_path / "ready"
    serving = ["--server", f"exec {OWN} on {ready}", "--ready", f"rm {ready}"]
    difference, _ = compared(record("true", options=[*BOTH, *serving]).path)
    assert difference.summary == "SSBD: in every thread instead of in the server only"


def test_attached_recordings_go_by_every_process_and_not_the_first(recorder, tmp_path):
    for asked in "nothing", "on":
        ready = tmp_path / f"{asked}.ready"
        with running(["sleep", "60"]) as first, running([OWN, asked, ready]) as second:
            wait_until(ready.exists)
            briefly = ["--duration", "0.1", "--passes", "ledger", "--no-calibration"]
            recorder("-o", tmp_path / asked, "-p", f"{first.pid},{second.pid}", *briefly)
    difference, _ = compared(tmp_path / "nothing", tmp_path / "on")
    assert difference.mitigations == {"ssbd"}
    assert difference.summary.endswith("(in some threads)")


def test_recordings_of_one_command_pool_only_if_it_asked_alike(recorder, monkeypatch, tmp_path):
    def modes(folder, **recordings):
        (tmp_path / folder).mkdir()
        for name, asked in recordings.items():
            monkeypatch.setenv("ASKED", asked)
            briefly = ["--passes", "ledger", "--runs", 1, "--warmup", 0, "--no-calibration"]
            command = ["sh", "-c", f"exec {OWN} $ASKED"]
            recorder("-o", tmp_path / folder / name, *briefly, "--", *command)
        return load_modes([(None, tmp_path / folder)])

    assert len(modes("alike", a="on", b="on")) == 1
    unlike = modes("unlike", a="nothing", b="on")
    assert [(mode.name, "ssbd" in acting_in(mode)) for mode in unlike] == [("a", 0), ("b", 1)]
