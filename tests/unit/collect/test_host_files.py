"""What goes to a host, what is taken from it, and which --host options are refused."""

import io
import tarfile
from pathlib import Path

import pytest

from kerntax.cli.main import main
from kerntax.collect.targets.ssh.incoming import Arrival
from kerntax.collect.targets.ssh.outgoing import WorkloadFiles
from kerntax.model.errors import MeasurementError
from kerntax.recording.folder import find_recordings


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))  # no ssh can be started


def archive(*entries):
    """Each entry is a name, or a name with a type and a link's target."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind, target in (
            (e, tarfile.REGTYPE, "") if isinstance(e, str) else e for e in entries
        ):
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode = kind, target, 0o4777
            entry.size = 2000 * entry.isreg()
            tar.addfile(entry, io.BytesIO(bytes(entry.size)))
    return io.BytesIO(stream.getvalue())


@pytest.mark.parametrize(
    "name", ["../x", "./one/../../x", "{here}/x", "other/x", "one/a/../../../x"]
)
def test_nothing_lands_outside_the_recording(tmp_path, name):
    arrival = Arrival(tmp_path / "out/deep/one")
    with pytest.raises(MeasurementError, match="no part of one"):
        arrival.unpack(archive(name.format(here=tmp_path)))
    arrival.discard()
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_only_plain_files_arrive_and_none_is_executable(tmp_path):
    (tmp_path / "mine").write_text("kept")
    links = [
        ("./one/up", tarfile.SYMTYPE, str(tmp_path)),
        ("./one/hard", tarfile.LNKTYPE, str(tmp_path / "mine")),
        ("./one/pipe", tarfile.FIFOTYPE, ""),
    ]
    arrival = Arrival(tmp_path / "one")
    arrival.unpack(archive(*links, "./one/up/mine"))
    arrival.accept()
    assert sorted(path.name for path in arrival.path.rglob("*")) == ["mine", "up"]
    assert (tmp_path / "mine").read_text() == "kept"
    assert not (arrival.path / "up/mine").stat().st_mode & 0o7111


def test_half_a_recording_is_never_found(tmp_path):
    whole, arrival = archive("./one/manifest.json", "./one/runs.jsonl"), Arrival(tmp_path / "one")
    with pytest.raises(tarfile.TarError):
        arrival.unpack(io.BytesIO(whole.getvalue()[:4000]))
    assert find_recordings(tmp_path) == []
    arrival.unpack(whole)
    assert find_recordings(tmp_path) == []
    arrival.accept()
    assert find_recordings(tmp_path) == [arrival.path]


def test_the_results_are_not_sent_and_no_file_is_written_through_a_link(tmp_path):
    for name in "project/out/old", "elsewhere/bench", "elsewhere/private":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    for name in "build", "other":
        Path("project", name).symlink_to(tmp_path / "elsewhere")
    files = WorkloadFiles([Path("project/build/bench"), Path("project")], [Path("project/out")])
    files.archive.seek(0)
    with files.archive, tarfile.open(fileobj=files.archive) as tar:
        kinds = {entry.name.partition("/project/")[2]: entry.type for entry in tar}
    del kinds[""]
    assert kinds == {
        "build": tarfile.DIRTYPE,
        "build/bench": tarfile.REGTYPE,
        "other": tarfile.SYMTYPE,
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--host=-v", "'-v' is not a destination"),
        ("--host=-oPort=1", "is not a destination"),
        ("--host a=-v", "'-v' is not a destination"),
        ("--host a=", "is not a destination"),
        ("--host ../a=lab", "cannot name a host's folder"),
        ("--host a=lab --host b=lab", "given twice"),
        ("--host lab --send missing", "missing does not exist"),
        ("--host lab --guest-cpus 2", "describes a guest"),
        ("--host lab --backend bcc", "this machine only"),
        ("--send .", "give --host too"),
        ("--host lab", "install openssh-client"),
    ],
)
def test_a_bad_host_option_is_refused(words, message, capsys):
    assert main(["run", *words.split(), "-o", "out", "--", "true"]) == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()
