"""No secret, each a word that starts with `zq`, reaches anything that is made to be shared."""

import json
import shlex

import pandas as pd
import pytest

from kerntax.cli.main import main
from tests.unit.recordings import World, suite_document, write_recording
from tests.unit.whole_recordings import write_whole_recording


@pytest.fixture
def printed(capsys):
    def run(*words):
        assert main([str(word) for word in words]) == 0
        return capsys.readouterr().out

    return run


def record(folder, number, **more):
    command = ["app", f"--password=zq{number}", "postgres://u:zqthree@db/x"]
    scripts = {"server": "redis-server --requirepass zqserve", "background": "mysql -pzqload"}
    arguments = [
        *("--prepare", "PGPASSWORD=zqone true", "--ready=redis-cli -a zqserve ping"),
        *("--mode", "mine=nopti rd.iscsi.password=zqboot"),
        *(word for name, script in scripts.items() for word in (f"--{name}", script)),
        *("--", *command),
    ]
    worlds = {"default": World(user=5e6 * number)}
    write_whole_recording(
        folder, worlds, rounds=3, command=command, arguments=arguments, **scripts, **more
    )
    (folder / "machine/proc/cmdline").write_text(f"nopti rd.iscsi.password=zqboot{number} quiet")
    return folder


@pytest.mark.slow
def test_reports_of_recordings(printed, tmp_path):
    sources = [record(tmp_path / name, n) for n, name in enumerate(("old", "new"), start=1)]
    markdown = printed("compare", *sources, "--markdown", "--html", tmp_path / "report.html")
    document = printed("compare", *sources, "--json")
    for text in markdown, document, (tmp_path / "report.html").read_text():
        assert "zq" not in text
        assert "command-differs" in text
        assert "mysql -pMASKED" in text
    assert "zq" not in printed("report", sources[0], "--json")
    assert "nopti rd.iscsi.password=MASKED" in markdown
    words = shlex.split(markdown.partition("To repeat:")[2].replace("\\\n", ""), comments=True)
    script = words[words.index("--prepare") + 1].split()
    assert script[0].startswith("PGPASSWORD=MASKED")
    assert script[1:] == ["true"]


def test_names_in_pictures_and_exports(printed, tmp_path):
    source = record(tmp_path / "out", 1, workload="TOKEN=zqwork job", label="app --token zqlabel")
    for options in (
        ("flame", source),
        ("export", source, "--format", "json"),
        ("export", source, "--format", "csv", "--table", "states"),
    ):
        printed(*options, "-o", tmp_path / "shared")
        text = (tmp_path / "shared").read_text()
        assert "app --token MASKED" in text
        assert "zq" not in text


def test_commands_that_differ_only_in_a_secret_stay_apart(printed, tmp_path):
    results = [
        {"command": f"mysql -pzq{n} -e select", "times": [n, n * 1.01, n * 1.02]} for n in (1, 2)
    ]
    source = tmp_path / "hyperfine.json"
    source.write_text(json.dumps({"results": results}))
    names = [f"mysql -pMASKED{n} -e select" for n in (1, 2)]
    printed("export", source, "-o", tmp_path / "ticks.parquet")
    best = pd.read_parquet(tmp_path / "ticks.parquet").groupby("mode")["time_ns"].min()
    assert best.to_dict() == dict(zip(names, (1e9, 2e9), strict=True))
    baseline = "--baseline", results[1]["command"]
    markdown = printed("compare", source, *baseline, "--markdown", "--html", tmp_path / "r.html")
    for text in markdown, printed("compare", source, "--json"), (tmp_path / "r.html").read_text():
        assert all(name in text for name in names)
        assert "zq" not in text


@pytest.mark.parametrize("ending", ["svg", "folded"])
def test_frames_that_are_named_after_commands(printed, tmp_path, ending):
    stacks = (f'process 1:"python app.py --password zq{n}";check_password {n}\n' for n in (1, 2))
    (tmp_path / "spy.txt").write_text("".join(stacks))
    printed("flame", tmp_path / "spy.txt", "-o", tmp_path / f"out.{ending}")
    text = (tmp_path / f"out.{ending}").read_text()
    assert "zq" not in text
    assert all(word in text for word in ("MASKED1", "MASKED2", "check_password"))


def test_every_json_document(printed, tmp_path):
    source = record(tmp_path / "out", 1, workload="job --token zqwork")
    suite = tmp_path / "suite.toml"
    suite.write_text('values.password = "zq1"\n[[workload]]\nname = "a"\ncommand = "x {password}"')
    for words in (
        ("ticks", source),
        ("estimate", source, "--calibration", source),
        ("suite", "--list", suite),
    ):
        text = printed(*words, "--json")
        assert "MASKED" in text
        assert "zq" not in text


@pytest.mark.slow
def test_a_long_command_is_not_cut_inside_a_secret(printed, tmp_path):
    for name in "ab":
        command = [name * 130, f"postgres://u:{'zq' * 20}@db/x"]
        write_whole_recording(tmp_path / name, {"default": World()}, rounds=3, command=command)
    text = printed("compare", tmp_path / "a", tmp_path / "b", "--markdown")
    assert "command-differs" in text
    assert "zq" not in text


@pytest.mark.slow
def test_the_values_of_a_sweep(printed, tmp_path):
    points = [{"token": token, "n": n} for token in ("zqa", "zqb") for n in (1, 2)]
    entries = [
        {"name": "job token={token} n={n}".format(**point), "group": "job", "parameters": point}
        for point in points
    ]
    folder = tmp_path / "suite"
    for number, entry in enumerate(entries):
        worlds = {"default": World()}
        write_recording(folder / "001" / str(number), worlds, rounds=3, workload=entry["name"])
    (folder / "suite.json").write_text(json.dumps(suite_document(entries)))
    printed("report", folder, "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<b>job token=MASKED2</b>" in page
    assert "zq" not in page
