"""The manual's examples work. Those that need root are run by tests/live/test_manual.py."""

import re
import shutil
import subprocess

import pandas as pd
import pytest

import kerntax
from kerntax.cli.main import COMMANDS, main
from kerntax.model.modes import parse_mode
from tests.conftest import ROOT
from tests.manual import REFERENCE, examples, rows, shell_examples
from tests.unit import timing_files
from tests.unit.recordings import World, write_recording
from tests.unit.released import unpack_format

SHELL = shell_examples()
RECORDINGS = {
    "001-nopti/001-ticks": ("out/001-nopti", "before", "without", "mine"),
    "002-pti/001-ticks": ("out/002-pti", "after", "with", "calibration", "game", "exact", "live"),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Every file that an example reads. The recordings are real ones, of the first release."""
    folder = tmp_path_factory.mktemp("examples")
    released = unpack_format(1, folder / "released")
    for source, names in RECORDINGS.items():
        for name in names:
            shutil.copytree(released / source, folder / name)
    for seed, name in enumerate(("a1", "a2", "b1", "b2")):
        write_recording(folder / name, {"default": World()}, noise=0.01, seed=seed, boot=name)
    for seed, name in enumerate(("off.csv", "on.csv", "1.log", "2.log", "3.log", "4.log")):
        (folder / name).write_text(f"run,time_ms\n0,{10 + seed}\n1,{12 + seed}\n2,{11 + seed}\n")
    for name in "before.tsv", "after.tsv", "times.csv":
        header = "latency" if name == "times.csv" else "time_us"
        (folder / name).write_text(timing_files.lines(header, "{ms}"))
    (folder / "hyperfine.json").write_text(timing_files.hyperfine(a=[1, 1.1], b=[2, 2.1]))
    (folder / "stacks.folded").write_text("game;main;update 7\n")
    (folder / "dump.txt").write_text("Vulnerability Meltdown: Mitigation; PTI\n")
    (folder / "mine.toml").write_text(examples("toml")[0].text)
    runs = pd.concat(kerntax.open_recording(folder / name).runs for name in ("before", "after"))
    clock = runs["wall_start_ns"]
    times = range(clock.min() - 10**9, clock.max() + 10**9, 10**7)
    (folder / "meter.csv").write_text("time,watts\n" + "".join(f"{time},40\n" for time in times))
    return folder


@pytest.fixture
def in_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    for name in "SUDO_UID", "SUDO_GID", "SUDO_USER":
        monkeypatch.delenv(name, raising=False)


@pytest.mark.slow
@pytest.mark.parametrize("example", SHELL, ids=str)
def test_a_shell_example_parses(example, in_inputs, monkeypatch):
    subprocess.run(["sh", "-n", "-c", example.text], check=True)
    if example.arguments is None:
        for path in re.findall(r"\b(?:tools|tests|scripts)/\S+", example.text):
            assert (ROOT / path).exists()
        for target in re.findall(r"^make ([a-z]+)", example.text):
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        return
    assert example.arguments[0] in COMMANDS
    parsed = []
    monkeypatch.setattr(f"kerntax.cli.{example.arguments[0]}.execute", parsed.append)
    assert main(example.arguments) == 0
    (args,) = parsed
    if example.arguments[0] in ("run", "record", "suite"):
        assert all(map(parse_mode, args.mode or ()))


@pytest.mark.slow
@pytest.mark.parametrize(
    "example", [one for one in SHELL if one.is_run and not one.needs_root], ids=str
)
def test_a_shell_example_runs(example, in_inputs, capfd):
    if example.words[0] == "kerntax":
        assert main(example.arguments) == 0, capfd.readouterr().err
        assert any(capfd.readouterr())
    else:
        subprocess.run(["sh", "-c", example.text], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("example", examples("python"), ids=lambda example: example.page.stem)
def test_a_python_example_runs(example, in_inputs):
    exec(compile(example.text, example.page, "exec"), {})


@pytest.mark.parametrize("example", examples("c"), ids=lambda example: example.page.stem)
def test_a_c_example_compiles(example):
    command = ["cc", "-I", kerntax.get_include(), "-Werror", "-fsyntax-only", "-x", "c", "-"]
    subprocess.run(command, input=example.text, text=True, check=True)


def test_the_example_table_pairs_its_runs(tmp_path):
    (example,) = examples("csv")
    (tmp_path / "times.csv").write_text(example.text)
    assert kerntax.compare(tmp_path / "times.csv").comparisons["paired"].tolist() == [True]


@pytest.mark.slow
def test_exported_tables_have_the_columns_that_the_reference_lists(inputs, tmp_path):
    # The first release did not read the kernel's counters.
    counted = {"extra": lambda run: {"system": {"pgfault": 7}}, "system_counters": ["pgfault"]}
    for source in (
        write_recording(tmp_path / "new", {"default": World()}, **counted),
        inputs / "out",
    ):
        folder = tmp_path / f"{source.name}-csv"
        assert main(["export", str(source), "--format", "csv", "-o", str(folder)]) == 0
    files = {path.stem: path for path in sorted(tmp_path.glob("*-csv/*"))}
    listed = [row for row in rows(REFERENCE / "exports.md") if row.title == "Table"]
    assert {row.cells[0][0] for row in listed} == set(files)
    for row in listed:
        columns = {name.replace("NAME", "page-faults") for name in row.cells[2]}
        assert columns <= set(pd.read_csv(files[row.cells[0][0]]).columns)
