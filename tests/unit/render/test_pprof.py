"""Profiles for pprof, as `go tool pprof` reads them."""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kerntax.cli.main import main
from kerntax.explain.profiles import load_profiles
from kerntax.render.profiles.pprof import render_pprof
from kerntax.stacks.profile import Frame, Profile
from tests.unit.recordings import World, write_recording
from tests.unit.sampled_recordings import write_sampled

# From Go 1.25 on, the first use of pprof compiles it. Debian's Go has it ready.
GO = shutil.which("go", path="/usr/bin") or shutil.which("go")
STACKS = {
    "default": {"main;work": 40, "main;memcpy@libc.so.6": 10, "main;read;memcpy@k": 20},
    "ibpb": {"main;work": 40, "main;memcpy@libc.so.6": 5, "main;read;memcpy@k": 60},
}


def pprof(*arguments):
    if GO is None:
        pytest.skip("Go is not installed")
    result = subprocess.run([GO, "tool", "pprof", *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def top(*arguments, unit="ns"):
    """pprof's total, and each function's own weight and its weight with its callees."""
    text = pprof("-top", "-nodefraction=0", *[f"-unit={unit}"] * bool(unit), *arguments)
    rows = re.findall(r"^ *(-?\d+)\S* +\S+% +\S+% +(-?\d+)\S* +\S+%  (.*)", text, re.MULTILINE)
    total = int(re.search(r"of (\d+)\S* total", text)[1])
    return total, {name: (int(own), int(whole)) for own, whole, name in rows}


def own_ns(profile, name, kind):
    leaves = ((stack[-1], weight) for stack, weight in profile.weights.items())
    return sum(weight for leaf, weight in leaves if (leaf.name, leaf.kind) == (name, kind))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return write_sampled(tmp_path_factory.mktemp("pprof") / "rec", STACKS, rounds=7)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main([*map(str, words)]) == status
        return capsys.readouterr().err

    return run


def test_pprof_gives_the_flame_graphs_times_per_run(run, recording):
    run("export", recording, "--format", "pprof", "-o", "new/profiles")
    files = sorted(Path("new/profiles").iterdir())
    assert [file.name for file in files] == ["cpu-default.pb.gz", "cpu-ibpb.pb.gz"]
    for file, profile in zip(files, load_profiles(recording, "cpu").values(), strict=True):
        total, functions = top(file)
        assert total == round(profile.total)
        assert total == pytest.approx(sum(STACKS[profile.mode].values()) * 1e6, rel=0.2)
        assert functions["work (process)"] == functions["main"] == (0, total)
        for label, frame in {
            "work": ("work", "user"),
            "memcpy": ("memcpy", "user"),
            "memcpy_[k]": ("memcpy", "kernel"),
        }.items():
            assert functions[label] == pytest.approx([own_ns(profile, *frame)] * 2, abs=1)
        assert functions["read"] == (0, functions["memcpy_[k]"][0])


def test_pprof_shows_the_binary_and_what_the_profile_is(run, recording):
    run("flame", recording, "--mode", "ibpb", "-o", "one.pprof")
    assert "memcpy libc.so.6" in top("-filefunctions", "one.pprof")[1]
    assert re.match(r"ibpb: CPU time \(\S+ ms per run, \S+ samples", pprof("-top", "one.pprof"))


def test_a_change_is_the_one_that_pprof_finds_between_the_two_files(run, recording):
    run("export", recording, "--format", "pprof", "-o", ".")
    run("flame", recording, "--mode", "ibpb", "--diff", "default", "-o", "change.pb.gz")
    total, functions = top("change.pb.gz")
    assert (total, functions) == top("-diff_base", "cpu-default.pb.gz", "cpu-ibpb.pb.gz")
    assert total == top("cpu-default.pb.gz")[0]
    assert functions["memcpy"][0] < 0 < functions["memcpy_[k]"][0]


def test_names_stay_whole_and_secrets_do_not(run):
    overloads = ["ns::f<int>(int)", "ns::f<int>(char const*)", "größe"]
    lines = [f"app;{name} {weight}" for weight, name in enumerate(overloads, 1)]
    Path("in").write_text("\n".join([*lines, "app;\x1b[2J 4", "app;db --password=hunter2 5"]))
    run("flame", "in", "-o", "out.pb.gz")
    total, functions = top("out.pb.gz", unit="")
    assert total == 15
    assert [functions[name][0] for name in (*overloads, "\\x1b[2J")] == [1, 2, 3, 4]
    assert b"hunter2" not in gzip.decompress(Path("out.pb.gz").read_bytes())


def test_fractions_of_a_nanosecond_add_up(tmp_path):
    weights = {(Frame("main"), Frame(f"f{number}")): 0.4 for number in range(1000)}
    (tmp_path / "p").write_bytes(render_pprof("cpu", Profile("CPU time", "default", weights)))
    assert top(tmp_path / "p")[0] == 400


def test_only_the_chosen_mode_is_exported_and_can_be_again(run, recording, tmp_path):
    copy = shutil.copytree(recording, tmp_path / "rec")
    for _ in range(2):
        run("export", copy, "--mode", "ibpb", "--format", "pprof", "-o", copy)
    assert [file.name for file in copy.glob("*.pb.gz")] == ["cpu-ibpb.pb.gz"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export REC -o kept.pb.gz", "holds one profile"),
        ("export REC --format pprof -o -", "holds one profile"),
        ("export REC --format pprof --run 0 -o new", "--run is for timelines"),
        ("export REC --table ticks -o new.speedscope.json", "--table is for CSV"),
        ("export bare --format pprof -o new", "there are no stacks"),
        ("flame halves -o kept.pb.gz", "only whole numbers"),
        ("flame huge -o kept.pb.gz", "only whole numbers"),
        ("flame REC --diff halves -o kept.pb.gz", "no difference"),
    ],
)
def test_refusals_lose_and_leave_nothing(run, recording, tmp_path, words, message):
    write_recording(tmp_path / "bare", {"default": World()})
    Path("halves").write_text("app;main 0.5\n")
    Path("huge").write_text("".join(f"app;f{n} {10**18}\n" for n in range(10)))
    Path("kept.pb.gz").write_text("kept")
    assert message in run(*(recording if w == "REC" else w for w in words.split()), status=2)
    assert Path("kept.pb.gz").read_text() == "kept"
    assert not list(Path().glob("new*"))


def test_a_terminal_is_not_garbled(run, recording, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "is binary" in run("flame", recording, "--format", "pprof", "-o", "-", status=2)
