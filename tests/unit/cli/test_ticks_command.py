"""`kerntax ticks` and `compare` on timing files, through the command."""

import json
import re

import pytest

from kerntax import tick_tables
from kerntax.cli.main import main
from tests.unit.timing_files import NEEDS_UNIT, SAMPLE_FOLDERS


@pytest.fixture
def table(tmp_path):
    """Five runs of a pattern. Tick 9 is long in each, and tick 21 in run 3 alone."""
    path = tmp_path / "[bold]times.csv"
    rows = [
        f"{run},{tick},{1000 + tick % 4 * 100 + run + planted}"
        for run in range(5)
        for tick in range(40)
        for planted in [9000 * (tick == 9) + 700 * ((run, tick) == (3, 21))]
    ]
    path.write_text("\n".join(["run,tick,time_us", *rows, ""]))
    return path


@pytest.mark.slow
def test_the_published_study(kerntax, samples):
    words = ["compare", samples / "factorio-study/test-000039.csv", "--baseline", "off"]
    document = json.loads(kerntax(*words, "--json").stdout)
    (index,) = document["index"]
    assert (round(index["mean_pct"], 2), round(index["min_pct"], 2)) == (1.42, 0.06)
    assert document["comparisons"][0]["workload"].startswith("stevetrov")
    (message,) = [w["message"] for w in document["warnings"] if w["code"] == "impossible-sum"]
    assert re.search(r"In 626 of .* 'off'.* is 99, .* index 0\.40%", message)
    text = kerntax(*words).stdout
    assert all(phrase in text for phrase in ("1.42%", "0.06%", "impossible-sum"))


@pytest.mark.slow
def test_published_files_give_their_expected_values(samples, capsys):
    expected = json.loads((samples / "expected.json").read_text())
    wanted = {name: want for name, want in expected.items() if name.startswith(SAMPLE_FOLDERS)}
    assert len(wanted) > 15
    for name, want in wanted.items():
        words = [
            "ticks",
            str(samples / name),
            *(["--unit", want["unit"]] if name in NEEDS_UNIT else []),
        ]
        if want.get("column", "") is None:
            assert main(words) == 2
            continue
        assert main([*words, "--json"]) == 0
        found = json.loads(capsys.readouterr().out)["series"]
        parts = next((value for key, value in want.items() if key.startswith("by_")), [want])
        parts = list(parts.values()) if isinstance(parts, dict) else parts
        assert sorted((s["ticks"], s["sum_ns"], s["min_ns"], s["runs"]) for s in found) == sorted(
            (p["ticks"], p["sum_ns"], p["min_ns"], p.get("runs", 1)) for p in parts
        ), name
        assert main(words) == 0
        text = capsys.readouterr().out
        assert max(map(len, text.splitlines())) <= 80
        assert "…" not in text


@pytest.mark.slow
def test_a_tick_is_held_against_itself_in_other_runs(kerntax, table):
    document = json.loads(kerntax("ticks", table, "--worst", 1, "--json").stdout)
    (worst,), (heavy,) = document["worst"], document["heavy"]
    assert [worst[key] for key in ("run", "tick", "time_ns", "causes")] == [3, 21, 1_803_000, []]
    assert worst["usual_ns"] == 1_102_000
    assert (heavy["tick"], heavy["slow_runs"]) == (9, 5)


def test_ticks_that_vary_are_held_against_the_median_tick_and_listed_once(table, capsys):
    assert main(["ticks", str(table), "--worst=2", "--tick-work=varies", "--json"]) == 0
    worst = json.loads(capsys.readouterr().out)["worst"]
    assert [(tick["tick"], tick["recurring"]) for tick in worst] == [(9, True), (21, False)]


def test_the_text(table, capsys):
    assert main(["ticks", str(table), "--worst=1"]) == 0
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines() if line] == [
        "runs ticks mean best median p99 worst",
        "[bold]times 5 200 1.38 ms 1.38 ms 1.20 ms 10.1 ms 10.1 ms",
        "Ticks furthest above their usual time",
        "run tick time usual excess",
        "3 21 1.80 ms 1.10 ms +701 us",
        "Long in every run, against the median tick",
        "run tick time usual excess",
        "5 of 5 9 10.1 ms 1.20 ms +8.90 ms",
    ]


def test_a_summarised_table_has_no_runs_to_name(tmp_path, capsys):
    path = tmp_path / "summary.csv"
    path.write_text("tick,min_ns,sum_ns,runs\n0,100,420,4\n1,100,800,4\n")
    assert main(["ticks", str(path), "--json"]) == 0
    worst = json.loads(capsys.readouterr().out)["worst"]
    assert [(t["run"], t["tick"], t["excess_ns"]) for t in worst] == [(None, 1, 100), (None, 0, 5)]


def test_tables_of_a_timing_file_have_no_ledger(table):
    tables = tick_tables(table, worst=1)
    assert (len(tables.times), tables.worst["tick"].tolist()) == (200, [21])
    assert tables.ledger.empty and tables.causes.empty and tables.gap.empty


@pytest.mark.parametrize("count", ["-1", "1001"])
def test_a_bad_count_is_refused(table, capsys, count):
    with pytest.raises(SystemExit, match="2"):
        main(["ticks", str(table), f"--worst={count}"])
    assert "from 0 to 1000" in capsys.readouterr().err
