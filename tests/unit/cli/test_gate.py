import json

import pandas as pd
import pytest

from kerntax.cli.main import main
from kerntax.statistics import compare_series
from kerntax.statistics.gate import rule_on
from kerntax.timing import TimingOptions, read_timing_sources

WOBBLE = (-1, 1, 0, -1, 1, 0)


def table(tmp_path, **workloads):
    """Each workload's percentage of change, and how many percent its rounds wobble."""
    rows = [
        (name, mode, run, 100 + (change + spread * wobble) * (mode == "new"))
        for name, (change, spread) in workloads.items()
        for mode in ("old", "new")
        for run, wobble in enumerate(WOBBLE)
    ]
    path = tmp_path / "times.csv"
    pd.DataFrame(rows, columns=["workload", "mode", "run", "time_ms"]).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("workloads", "status", "said"),
    [
        ({"a": (5, 0.1)}, 3, "failed: new against old is +5.00% (+4.91% to +5.09%)"),
        (
            {"a": (1.5, 0.1)},
            0,
            "+1.59%), which is within 2%",
        ),
        ({"a": (-30, 10)}, 0, "passed"),
        ({"a": (2.5, 2)}, 4, "may be on either side of 2%"),
        ({"a": (0, 9)}, 4, "may be on either side of 2%"),
        ({"a": (9, 30), "b": (3, 0.1), "c": (-20, 1)}, 3, "new against old on b is +3.0"),
        ({"a": (0, 0.1), "b": (1, 5), "c": (-20, 1)}, 4, "on b is +1.0"),
        ({"a": (0, 0.1), "b": (1, 0.1)}, 0, "1 more of the 2 comparisons"),
    ],
)
def test_the_status_and_the_last_line_follow_the_interval(
    tmp_path, capsys, workloads, status, said
):
    assert main(["compare", str(table(tmp_path, **workloads)), "--fail-above", "2%"]) == status
    assert said in capsys.readouterr().out.splitlines()[-1]


def test_json_stays_one_document_and_holds_the_gate(tmp_path, capsys):
    path = str(table(tmp_path, a=(5, 0.1)))
    assert main(["compare", path, "--fail-above", "0", "--json"]) == 3
    out, err = capsys.readouterr()
    gate = {"limit_pct": 0, "outcome": "failed", "exit_status": 3, "reason": err.strip()}
    assert json.loads(out)["gate"] == gate
    assert main(["compare", path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["gate"] is None


def test_what_has_no_interval_or_no_partner_cannot_pass(tmp_path, capsys):
    path = table(tmp_path, a=(0, 0.1), b=(0, 0.1))
    whole = pd.read_csv(path)
    for rows, said in (
        ("run == 0", "(see single-run)"),
        ("mode == 'old' | workload == 'a'", "for b"),
    ):
        whole.query(rows).to_csv(path, index=False)
        assert main(["compare", str(path), "--fail-above", "50"]) == 4
        assert said in capsys.readouterr().out.splitlines()[-1]


def test_one_of_many_rows_that_is_barely_over_does_not_fail(tmp_path):
    barely = {"over": (3.1, 1)}
    for others, outcome in (0, "failed"), (20, "undecided"):
        path = table(tmp_path, **barely, **{f"w{n}": (0, 0.1) for n in range(others)})
        effects = compare_series(read_timing_sources([(None, path)], TimingOptions())).effects
        assert effects[0].mean_pct_ci[0] > 2
        assert rule_on(effects, 2).outcome == outcome


@pytest.mark.parametrize("word", ["nan", "inf", "two", "1,5", ""])
def test_a_limit_is_a_percentage(word, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "out", "--fail-above", word])
    assert "is not a percentage" in capsys.readouterr().err


def test_a_run_that_compares_nothing_is_refused_before_it_records(tmp_path, capsys):
    assert main(["run", "--fail-above", "1", "-o", str(tmp_path / "out"), "--", "true"]) == 2
    assert "needs a comparison" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
