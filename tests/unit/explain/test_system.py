"""What else changed, on recordings of an imaginary machine whose counters are known."""

import json

import numpy as np
import pandas as pd
import pytest

import kerntax
from kerntax.cli.main import main
from kerntax.explain.matched_modes import MatchedModes
from kerntax.explain.study import load_study
from kerntax.explain.system.changes import compare_system
from tests.unit.recordings import World, write_recording

SAME = {"default": World(), "ssbd": World()}
SLOWER = {"default": World(), "ssbd": World(user=15e6)}
NAMES = ["pgfault", "thp_fault_alloc", "numa_hit", "pgalloc_dma32", "pgalloc_normal", "pswpin"]


def with_counters(folder, worlds, rises, names=NAMES, **options):
    """`rises(is_second, seconds)` gives a bare run's counters."""

    def extra(run):
        seconds = (run["end_ns"] - run["start_ns"]) / 1e9
        return {"system": rises(run["mode"] == "ssbd", seconds)} if run["pass"] == "bare" else {}

    return write_recording(folder, worlds, extra=extra, system_counters=names, **options)


def moved(*sources):
    return kerntax.compare(*sources).system.set_index("name")


def with_kworkers(folder):
    def extra(run):
        items = 600 if run["mode"] == "ssbd" else 300
        rows = [
            {"function": "flush_to_ldisc.isra.0", "count": items, "time_ns": items * 10_000},
            {"function": "vmstat_update", "count": 1, "time_ns": items},
        ]
        return {"kworkers": rows} if run["pass"] == "ledger" else {}

    return write_recording(folder, SAME, extra=extra)


def test_the_counters_of_huge_pages_and_faults_lead(tmp_path):
    random = np.random.default_rng(0)

    def rises(small_pages, _):
        faults = 100 + 16_384 * small_pages + int(random.integers(10))
        low = int(random.integers(16_500))
        pages = {"pgalloc_dma32": low, "pgalloc_normal": 16_500 - low}
        huge = {} if small_pages else {"thp_fault_alloc": 32}
        return {"pgfault": faults, "numa_hit": faults + 20} | pages | huge

    found = moved(with_counters(tmp_path, SLOWER, rises, noise=0.02))
    assert list(found.index) == ["pgfault", "thp_fault_alloc", "numa_hit"]
    assert found.loc["thp_fault_alloc", ["baseline", "value"]].tolist() == [32, 0]
    low, high = found.at["pgfault", "delta_ci"]
    assert 16_370 < low < 16_384 < high < 16_400


def test_a_counter_that_follows_the_length_of_the_run_is_not_listed(tmp_path):
    """Both rise as the time does. Only within a mode do they behave differently."""
    random = np.random.default_rng(0)
    ratio = SLOWER["ssbd"].cpu_ns / SLOWER["default"].cpu_ns

    def rises(slower, seconds):
        own = round(20_000 * (ratio if slower else 1)) + int(random.integers(10))
        return {"pswpin": int(random.poisson(1e6 * seconds)), "pgfault": own}

    assert list(moved(with_counters(tmp_path, SLOWER, rises, noise=0.05)).index) == ["pgfault"]


@pytest.mark.slow
def test_many_noisy_counters_seldom_give_a_row(tmp_path):
    random, names = np.random.default_rng(0), [f"counter_{number}" for number in range(60)]

    def rises(*_):
        return dict(zip(names, random.poisson(100, len(names)).tolist(), strict=True))

    folders = (with_counters(tmp_path / str(n), SAME, rises, names, rounds=5) for n in range(10))
    studies = (load_study([(None, folder)]) for folder in folders)
    found = (compare_system(MatchedModes(*s.recorded, "run", s.options), None) for s in studies)
    assert sum(len(one.moved) > 0 for one in found) <= 2  # row by row, nearly all would have one


def test_a_counter_that_one_kernel_lacks_did_not_fall_to_zero(tmp_path):
    def recorded(name, counts):
        worlds = {"default": World()}
        return with_counters(tmp_path / name, worlds, lambda *_: counts, list(counts), boot=name)

    old = recorded("old", {"pgfault": 100, "pgscan_old": 500})
    new = recorded("new", {"pgfault": 300, "pgscan_new": 500})
    assert list(moved(f"old={old}", f"new={new}").index) == ["pgfault"]


def test_a_run_in_which_a_counter_wrapped_is_left_out_for_that_counter(tmp_path):
    runs = iter(range(100))

    def rises(second, _):
        return {"pswpin": None if next(runs) == 3 else 50 + 50 * second}

    found = moved(with_counters(tmp_path, SAME, rises))
    assert found.loc["pswpin", ["baseline", "value"]].tolist() == [50, 100]


def test_counters_are_for_the_same_work_but_the_frequency_is_not_scaled(tmp_path):
    def extra(run):
        khz = 2_000_000 if run["mode"] == "ssbd" else 3_000_000
        return {"system": {"pgfault": 1000 * run["ops"]}, "frequency_khz": khz}

    write_recording(tmp_path, SLOWER, lasting_ns=1e9, extra=extra, system_counters=NAMES)
    found = moved(tmp_path)
    assert list(found.index) == ["cpu_frequency"]
    assert found.loc["cpu_frequency", ["baseline", "value"]].tolist() == [3e6, 2e6]


@pytest.mark.slow
def test_the_kworkers_time_is_beside_the_causes_and_in_no_sum(tmp_path, capsys):
    plain = kerntax.compare(write_recording(tmp_path / "plain", SAME))
    tables = kerntax.compare(with_kworkers(tmp_path / "busy"))
    pd.testing.assert_frame_equal(tables.causes, plain.causes)
    pd.testing.assert_frame_equal(tables.comparisons, plain.comparisons)
    assert plain.system.empty and plain.kworkers.empty
    columns = ["source", "name", "baseline", "value", "baseline_count", "count"]
    assert tables.system[columns].to_numpy().tolist() == [
        ["kworker", "flush_to_ldisc", 3e6, 6e6, 300, 600]
    ]
    assert main(["compare", str(tmp_path / "busy")]) == 0
    text = capsys.readouterr().out
    assert "Extra time in kworkers per run: +3.00 ms" in text
    assert "kworker: flush_to_ldisc" in text


def test_report_and_export_have_the_kworkers(tmp_path, capsys):
    folder = str(with_kworkers(tmp_path / "busy"))
    assert main(["report", folder, "--json"]) == 0
    mode = json.loads(capsys.readouterr().out)["modes"]["default"]
    assert mode["kworkers"][0] == {"name": "flush_to_ldisc", "count": 300, "time_ns": 3e6}
    assert mode["locks"] is None
    assert main(["export", folder, "--table", "system", "-o", str(tmp_path / "system.csv")]) == 0
    rows = pd.read_csv(tmp_path / "system.csv").query("name == 'flush_to_ldisc'")
    assert rows.groupby("mode")["count"].sum().to_dict() == {"default": 3000, "ssbd": 6000}


@pytest.mark.parametrize(
    "keys",
    [
        {"kworkers": [{"function": "a\x1b[2J", "count": 1, "time_ns": 1}]},
        {"locks": [{"function": None, "lock": None, "type": "mutex", "count": -1, "time_ns": 1}]},
        {"system": {"pgfault": -1}},
    ],
)
def test_a_damaged_line_is_refused(tmp_path, keys):
    with pytest.raises(kerntax.InputError, match=r"runs\.jsonl"):
        kerntax.open_recording(write_recording(tmp_path, SAME, extra=lambda run: keys))
