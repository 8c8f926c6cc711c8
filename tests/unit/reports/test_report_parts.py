"""The pieces of reports and exports that need no recording."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from kerntax.cli.main import main
from kerntax.cli.writing import file_stems
from kerntax.render.export.table_files import write_csv, write_parquet
from kerntax.reports.repeat import Command, command_lines
from kerntax.reports.times import MOST_POINTS, thinned
from tests.unit.recordings import World, write_recording

TIMES = "mode,run,time_ms\na,0,10\na,1,11\nb,0,20\nb,1,21\n"


def test_thinning_keeps_a_single_spike_and_a_single_dip():
    times = np.full(1_000_000, 100.0)
    times[[123_457, 654_321]] = 900, 1
    line = thinned("default", pd.Series(times))
    assert len(line.y) <= MOST_POINTS
    assert (line.x[line.y.argmax()], line.x[line.y.argmin()]) == (123_457, 654_321)


def test_file_names_are_harmless_and_distinct():
    names = ["ssbd+ibpb", "../a", ".._a", "A", "a", "\n", "x" * 999]
    stems = ["ssbd+ibpb", ".._a", ".._a-2", "A", "a-2", "mode", "x" * 100]
    assert file_stems(names) == stems


def test_a_shell_reads_the_repeating_command_back_as_it_was():
    words = ["--label", "a'b\n\\n$(c)", "-x", "d e; f" * 5, "", "\udcff", *["word"] * 30]
    lines = list(command_lines([Command(("printf", "%s\\0", *words), "nopti\nquiet")], 60))
    assert all(line.isprintable() and len(line) <= 60 for line in lines)
    printed = subprocess.run(["bash", "-c", "\n".join(lines)], capture_output=True).stdout
    assert printed.decode(errors="surrogateescape").split("\0")[:-1] == words


def test_csv_text_is_inert_while_parquet_keeps_it():
    names = pd.Series(["=1+1", " @x", 'a";\nb', "\udcff"], dtype=object)
    table = pd.DataFrame({"name": names, "delta_ns": -1})
    text, binary = io.BytesIO(), io.BytesIO()
    write_csv(text, [table[:2], table[2:]])
    write_parquet(binary, [table[:2], table[2:]])
    lines = ["name,delta_ns", '"\'=1+1",-1', '"\' @x",-1', '"a"";\\nb",-1', '"\\xff",-1']
    assert text.getvalue().decode().splitlines() == lines
    assert pd.read_parquet(binary)["name"].tolist() == [*names[:3], "\\xff"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["compare", "--html", "times.csv"], "would be lost"),
        (["export", "-o", "times.csv"], "would be lost"),
        (["export", "-o", "out.pftrace"], "needs a recording with a ledger pass"),
        (["export", "-o", "out.csv", "--table", "ledger"], "no ledger table"),
        (["export", "-o", "out.xyz"], "give --format"),
    ],
)
def test_a_refusal_says_why_and_leaves_the_files_alone(kerntax, tmp_path, arguments, remedy):
    (tmp_path / "times.csv").write_text(TIMES)
    assert remedy in kerntax(*arguments, "times.csv", status=2, cwd=tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [TIMES]


@pytest.mark.slow
def test_the_largest_saving_leads_where_nothing_is_slower(kerntax, tmp_path):
    means = {"on": 100, "half": 50, "off": 10}
    rows = [f"{mode},{run},{ms + run / 10}" for mode, ms in means.items() for run in range(5)]
    (tmp_path / "times.csv").write_text("\n".join(["mode,run,time_ms", *rows]))
    text = kerntax("compare", "--markdown", tmp_path / "times.csv").stdout
    assert text.startswith("off takes 89.8% less time than on.")


@pytest.mark.slow
def test_only_html_loads_matplotlib(tmp_path):
    (tmp_path / "times.csv").write_text(TIMES)
    command = [sys.executable, "-X", "importtime", "-m", "kerntax", "compare", "--markdown"]
    result = subprocess.run([*command, tmp_path / "times.csv"], capture_output=True, text=True)
    assert result.stdout.startswith("b is 95.2% slower than a")
    assert "pandas" in result.stderr
    assert "matplotlib" not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("asleep_ns", [0, 20e6])
def test_waits_are_not_said_to_explain_what_cpu_time_covers(tmp_path, capsys, asleep_ns):
    def with_sleep(run):
        return {"end_ns": run["end_ns"] + round(asleep_ns) * (run["mode"] == "ssbd")}

    worlds = {
        "default": World(rivals=(("peer", 10, 5e6),)),
        "ssbd": World(user=15e6, rivals=(("peer", 10, 15e6),)),
    }
    write_recording(tmp_path, worlds, noise=0.002, extra=with_sleep)
    texts = []
    for form in "--markdown", "--mail":
        assert main(["compare", str(tmp_path), form]) == 0
        texts.append(" ".join(capsys.readouterr().out.split()))
    assert ("CPU time already covers" in texts[0]) == (not asleep_ns)
    assert ("Waits may explain" in texts[0]) == ("runqueue: peer" in texts[1]) == bool(asleep_ns)


def test_cpu_time_over_several_cpus_does_not_cover_as_much_wall_time(tmp_path, capsys):
    def on_four_cpus(run):
        asleep_ns = 4e6 * (run["mode"] == "ssbd")
        return {"end_ns": run["start_ns"] + round(run["cpu_ns"] / 4 + asleep_ns)}

    worlds = {
        "default": World(rivals=(("peer", 10, 5e6),)),
        "ssbd": World(user=15e6, rivals=(("peer", 10, 15e6),)),
    }
    write_recording(tmp_path, worlds, noise=0.002, extra=on_four_cpus)
    assert main(["compare", str(tmp_path), "--mail"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "runqueue: peer" in text and "over 4.0 busy CPUs" in text
