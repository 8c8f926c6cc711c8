"""Trouble that is planted in known ticks is found, with its cause."""

import json

import pytest

import kerntax as library
from kerntax.explain.ledger.totals import totals_of
from kerntax.explain.study import load_study
from kerntax.explain.ticks.explanation import explain_study
from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.recording import load_modes
from tests.live.conftest import ONE_CPU, PROGRAMS

PLANTED = PROGRAMS / "planted_ticks"
EVERY_RUN = ["faults=37", "sleep=53", "preempt=71", "syscalls=11", "worker=83", "compute=90"]
FAULTS, SYSCALLS, PAUSE_NS = 40009, 200003, 80e6


@pytest.fixture(scope="module")
def planted(recorder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted") / "out"
    options = ["--runs=3", "--warmup=0", "--passes=bare,ledger", "--tick=marker", "--cpus", ONE_CPU]
    recorder("-o", folder, *options, "--", PLANTED, *EVERY_RUN)
    return folder


@pytest.fixture(scope="module")
def document(kerntax, planted):
    return json.loads(kerntax("ticks", planted, "--worst", 20, "--json").stdout)


def recurring(document, tick):
    (found,) = [one for one in document["worst"] if one["tick"] == tick and one["recurring"]]
    return found


def largest(tick, kind, causes="causes"):
    """The cause of one kind. Only other programs on a busy machine may have taken longer."""
    ours = (c for c in tick[causes] if c["kind"] != "runqueue" or c["name"] == "hog")
    cause = next(ours)
    assert cause["kind"] == kind, tick[causes]
    return cause


def test_faults_a_sleep_and_a_preemption_are_found_with_their_causes(document):
    faults = largest(recurring(document, 37), "fault")
    assert (faults["name"], faults["usual_count"]) == ("minor", 0)
    assert FAULTS <= faults["count"] < FAULTS + 10

    sleep = largest(recurring(document, 53), "blocked")
    assert sleep["name"] == "clock_nanosleep"
    assert sleep["other"].startswith(("irq", "softirq"))
    assert sleep["excess_ns"] > 0.9 * PAUSE_NS

    preemption = largest(recurring(document, 71), "runqueue")
    assert (preemption["name"], preemption["other"]) == ("hog", "preempted")
    assert preemption["excess_ns"] > PAUSE_NS / 4

    excess = [one["excess_ns"] for one in document["worst"]]
    assert excess == sorted(excess, reverse=True)


def test_a_wait_for_another_thread_shows_what_that_thread_did(document):
    tick = recurring(document, 83)
    # On one CPU, the worker may also preempt the ticking thread before that can sleep.
    assert any("worker" in (cause["name"], cause["other"]) for cause in tick["causes"])
    assert FAULTS <= largest(tick, "fault", "elsewhere")["count"] < FAULTS + 10


def test_the_probes_cost_is_taken_out_and_stated(document):
    tick = recurring(document, 11)
    (calls,) = [cause for cause in tick["causes"] if cause["name"] == "getppid"]
    assert calls["count"] == SYSCALLS
    assert tick["probe_ns"] > 20 * SYSCALLS
    net_ns = max(tick["time_ns"] - tick["probe_ns"], 0)
    assert tick["excess_ns"] == pytest.approx(net_ns - tick["usual_ns"], abs=1)


@pytest.fixture(scope="module")
def same_work(kerntax, planted):
    return json.loads(kerntax("ticks", planted, "--worst=20", "--tick-work=same", "--json").stdout)


def test_work_that_is_long_in_every_run_is_not_called_slow_code(same_work):
    listed = [one for one in same_work["worst"] + same_work["heavy"] if one["tick"] == 90]
    (tick,) = [one for one in listed if one["recurring"]]
    # A busy machine preempts so long a tick in every run, which does put it among the worst.
    assert ("user" in [cause["kind"] for cause in tick["causes"]]) == (tick in same_work["heavy"])


def test_the_gap_adds_up_and_rates_name_the_planted_events(same_work):
    (series,) = same_work["series"]
    gap = series["gap"]
    explained = sum(cause["excess_ns"] for cause in gap["causes"])
    assert explained == pytest.approx(gap["mean_ns"] - gap["best_ns"], rel=0.01)
    (faults,) = [r for r in series["rates"] if r["own"] and r["kind"] == "fault"]
    assert faults["per_tick"] == pytest.approx(FAULTS / 100, abs=1)
    assert faults["correlation"] > 0
    assert not faults["follows_time"]


def test_the_ticks_corrections_add_up_to_the_runs(record):
    recording = record(PROGRAMS / "counted_ticks", 5003, 1, 1, calibrate=True)
    (mode,) = load_modes([(None, recording.path)])
    rows, totals = tick_ledger(mode).rows, totals_of(mode)
    added = totals.corrected_ns - totals.time_ns
    assert added.sum() < 0
    assert (rows["corrected_ns"] - rows["time_ns"]).sum() == pytest.approx(added.sum(), rel=0.02)


def test_the_text_names_the_causes_in_80_columns(kerntax, planted):
    for options in ([], ["--all"]):
        text = kerntax("ticks", planted, "--worst", 20, *options).stdout
        assert max(map(len, text.splitlines())) <= 80
        for phrase in ("tick 37 in", "fault: minor", "preempted by hog", "in clock_nanosleep"):
            assert phrase in text
        assert "the probes added" in text


def test_the_tables_agree_with_the_command(planted, document):
    tables = library.tick_tables(planted, worst=20)
    assert tables.worst["tick"].tolist() == [one["tick"] for one in document["worst"]]
    assert (len(tables.times), len(tables.traced)) == (300, 300)
    calls = tables.ledger.query("name == 'getppid'")
    assert calls[["tick", "count"]].to_numpy().tolist() == [[11, SYSCALLS]] * 3
    assert library.tick_tables(planted, skip_ticks=40).worst["tick"].min() >= 40


def test_a_storm_in_a_single_run_is_found(kerntax, record, tmp_path):
    (once := tmp_path / "once").touch()
    recording = record(PLANTED, f"faults=37@{once}", options=["--tick=marker"], runs=4)
    document = json.loads(kerntax("ticks", recording.path, "--json").stdout)
    (tick,) = [one for one in document["worst"] if (one["run"], one["tick"]) == (0, 37)]
    assert not tick["recurring"]
    assert FAULTS <= largest(tick, "fault")["count"] < FAULTS + 10
    assert tick["probe_ns"] is None
    assert "no-calibration" in [warning["code"] for warning in document["warnings"]]


def test_ticks_that_lost_rows_are_flagged(record):
    options = ["--tick=marker", "--resolution=0", "--buffer=4K", "--cpus", ONE_CPU]
    recording = record(PLANTED, "syscalls=11", options=options)
    (found,) = explain_study(load_study([(None, recording.path)]))
    assert [tick.lost for tick in found.worst if tick.tick == 11] == [True]
    assert "lost-events" in [notice.code for notice in found.notices]
