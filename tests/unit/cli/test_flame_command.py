"""`kerntax flame`."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from kerntax.cli.main import main
from kerntax.stacks.profile import Frame, Profile

FOLDED = "app;main 3\napp;main;vfs_read_[k];__x86_indirect_thunk_rax_[k] 1\n"


@pytest.fixture
def flame(tmp_path, monkeypatch, capsys):
    """Run the command beside a folded file, and a folder that loads as three modes."""

    def load_profiles(path, kind):
        times = {"default": 1e6, "ibpb": 2e6, "ssbd": 4e6}
        return {mode: Profile(kind, mode, {(Frame(kind),): time}) for mode, time in times.items()}

    monkeypatch.chdir(tmp_path)
    Path("in").write_text(FOLDED)
    Path("rec").mkdir()
    Path("rec/manifest.json").write_text("{}")
    recorded = SimpleNamespace(load_profiles=load_profiles)
    monkeypatch.setitem(sys.modules, "kerntax.explain.profiles", recorded)

    def run(words, status=0):
        assert main(["flame", *words.split()]) == status
        return capsys.readouterr()

    return run


def test_a_file_is_drawn_and_summed_up(flame):
    assert flame("in -o out.svg").err == (
        "in: 4 counts\n"
        "  retpoline: 25.0%, 1 count in its own code, under\n"
        "     25.0%  vfs_read\n"
        "Samples in a mitigation's own code are not its cost, which can be a hundred times as "
        "much. These cannot be priced: that takes the CPU profile of a calibrated recording.\n"
        "Wrote out.svg\n"
    )
    assert Path("out.svg").read_text().startswith("<svg ")
    assert sorted(path.name for path in Path().iterdir()) == ["in", "out.svg", "rec"]


def test_pipes(kerntax):
    result = kerntax("flame", "-", "--folded", "-o", "-", input=FOLDED * 2)
    assert result.stdout == FOLDED.replace("3", "6").replace("1", "2")


def test_names_cannot_steer_the_terminal(flame):
    Path("in").write_bytes(b"app;\x1b[2J\xff_[k];__x86_indirect_thunk_rax_[k] 1\n")
    assert "\\x1b[2Jÿ" in flame("in -o out.svg").err


def test_two_files_of_one_name(flame):
    Path("rec/in").write_text("app;main 2\n")
    result = flame("in --diff rec/in -o -")
    assert "in against rec/in" in result.out
    assert "Change: +2 counts (+100.0%)" in result.err


def test_modes_share_a_scale_and_the_choice_is_said(flame):
    result = flame("rec -o -")
    assert "Drawing mode ibpb. Choose another with --mode: default, ssbd." in result.err
    assert "2.00 ms per run. The full width is 4.00 ms" in result.out


def test_modes_and_kinds(flame):
    assert flame("rec --mode ssbd --kind tax --folded -o -").out == "tax 4000000\n"
    assert flame("rec --diff ibpb --folded -o -").out == "cpu 2000000 1000000\n"
    assert flame("rec --mode ssbd --diff rec --folded -o -").out == "cpu 1000000 4000000\n"
    flame("rec -o rec/flame.svg")
    flame("rec -o rec/flame.svg")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("missing -o out", "No such file"),
        ("in --mode ibpb -o out", "has no modes"),
        ("in --kind tax -o out", "needs a recording"),
        ("in --event cycles -o out", "name no event"),
        ("in -o in", "would be lost"),
        ("in -o link", "would be lost"),
        ("in --diff out -o out", "would be lost"),
        ("in -o rec", "is a folder"),
        ("in -o nowhere/out", "is not a folder"),
        ("rec -o rec/manifest.json", "would be lost"),
        ("rec --mode pti -o out", "default, ibpb, ssbd"),
        ("rec --diff pti -o out", "neither a file nor one of the modes"),
        ("rec --mode ibpb --diff ibpb -o out", "both the mode and the baseline"),
        ("rec --diff in -o out", "no difference"),
    ],
)
def test_refusals_lose_nothing(flame, words, message):
    Path("out").write_text("kept 1\n")
    Path("link").symlink_to("in")
    assert message in flame(words, status=2).err
    contents = [Path(name).read_text() for name in ("in", "out", "rec/manifest.json")]
    assert contents == [FOLDED, "kept 1\n", "{}"]
