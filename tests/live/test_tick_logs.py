"""Ticks from a program's own log, placed on the trace's clock."""

import json
import re
import statistics
import sys

import pytest

from kerntax.explain.ticks.placement import windows
from tests.live.conftest import ONE_CPU, WORKLOADS
from tests.live.processes import running
from tests.live.test_tick_sources import mode_of

SIM = WORKLOADS / "tick_sim"
FACTORIO = ["--tick", "log:factorio"]
# On an idle machine too little happens to a tick for the fit to go by.
RIVAL = """
import random, time
while True:
    time.sleep(random.uniform(0.002, 0.012))
    sum(range(random.randrange(5_000, 40_000)))
"""


def codes(document):
    return [warning["code"] for warning in document["warnings"]]


def test_benchmark_runs_are_placed_where_the_simulations_clock_says(kerntax, record):
    command = [SIM, "compute", 300, 3, "--benchmark-verbose"]
    options = [*FACTORIO, "--cpus", ONE_CPU, "--resolution=100us"]
    with running(["taskset", "-c", ONE_CPU, sys.executable, "-c", RIVAL]):
        recording = record(*command, options=options, passes="bare,ledger", runs=3)
    document = json.loads(kerntax("ticks", recording.path, "--json").stdout)
    (series,) = document["series"]
    assert (series["runs"], series["ticks"], len(series["fits"])) == (3, 2700, 9)
    placed = [fit for fit in series["fits"] if fit["placed"]]
    assert placed
    assert ("poor-fit" in codes(document)) == (len(placed) < 9)
    errors = []
    for fit in placed:
        truth = re.findall(rb"CLOCK_MONOTONIC (\d+)", recording.output(fit["run"]))
        errors.append(abs(fit["offset_ns"] - int(truth[fit["benchmark"]])) / fit["uncertainty_ns"])
    # An uncertainty is not a bound. A guess would be off by tens of ticks.
    assert statistics.median(errors) < 1
    assert any(tick["causes"] for tick in document["worst"])

    mode = mode_of(recording)
    assert len(windows(mode, "ledger")) == 300 * len(placed)
    assert windows(mode, "bare").empty
    assert "were placed, typically to within" in " ".join(
        kerntax("ticks", recording.path).stdout.split()
    )


def test_a_log_that_does_not_match_the_trace_falls_back_to_runs(kerntax, record, tmp_path):
    log = tmp_path / "made-up.log"
    rows = (f"t{n},{n * 200_000},{100_000 + n * 7919 % 5000},\n" for n in range(100))
    log.write_text("tick,timestamp,wholeUpdate,\n" + "".join(rows))
    script = f'sleep 0.2; while read -r line; do echo "$line"; done < {log}'
    recording = record("sh", "-c", script, options=FACTORIO, runs=3)
    document = json.loads(kerntax("ticks", recording.path, "--json").stdout)
    assert "poor-fit" in codes(document)
    assert [fit["placed"] for fit in document["series"][0]["fits"]] == [False] * 3
    assert [tick["causes"] for tick in document["worst"] if tick["causes"]] == []
    assert document["worst_runs"][0]["ledger"]
    assert windows(mode_of(recording), "ledger").empty


def test_a_log_without_timestamps_gives_times_only(kerntax, record, tmp_path):
    log = tmp_path / "times.csv"
    script = f"printf 'tick,latency\\n0,5\\n1,6\\n2,70\\n' >> {log}"
    recording = record("sh", "-c", script, options=["--tick", f"log:table:{log}"], runs=2)
    assert "--unit" in kerntax("ticks", recording.path, status=2).stderr
    result = kerntax("ticks", recording.path, "--column=latency", "--unit=us", "--json")
    document = json.loads(result.stdout)
    assert [document["series"][0][key] for key in ("runs", "ticks", "sum_ns")] == [2, 6, 162_000]
    assert "no-timestamps" in codes(document)


def test_output_without_the_tick_table_names_the_remedy(kerntax, record):
    recording = record(SIM, "compute", 5, options=FACTORIO)
    assert "--benchmark-verbose" in kerntax("ticks", recording.path, status=2).stderr


@pytest.mark.parametrize("name", ["compute", "memory", "allocate", "threads"])
def test_the_simulation_is_deterministic_and_its_log_agrees_with_its_markers(record, name):
    recording = record(
        SIM, name, 40, 2, "--benchmark-verbose", options=["--tick=marker"], passes="bare"
    )
    output, marked = recording.output(0), recording.ticks()
    first, second = re.findall(rb"checksum: (\d+)", output)
    assert first == second
    origins = [int(word) for word in re.findall(rb"CLOCK_MONOTONIC (\d+)", output)]
    logged = re.findall(rb"\nt\d+,(\d+),(\d+),", output)
    assert len(logged) == len(marked) == 80
    for at, (stamp, time_ns) in enumerate(logged):
        start = origins[at // 40] + int(stamp)
        assert marked["start_ns"][at] <= start <= start + int(time_ns) <= marked["end_ns"][at]
