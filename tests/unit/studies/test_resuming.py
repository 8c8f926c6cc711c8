"""A series of boots that fails, is tried again, and is resumed. No kernel is really booted."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from kerntax.collect.targets import Target
from kerntax.collect.targets.faults import BootError, DownError, LostError
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.notices import Notice
from kerntax.recording.reader import open_recording
from kerntax.studies import command
from kerntax.studies.command import CommandSeries
from kerntax.studies.named_files import named_files, own_programs
from tests.unit.recordings import World, write_recording
from tests.unit.studies.test_turns import request_with


class Pretence(Target):
    """`faults` has, for a boot's number, what its attempts raise after half a recording."""

    attempts = 3

    def __init__(self, faults=None, kernel="6.1", together=False):
        self.faults, self.kernel, self.together, self.booted_into = (
            faults or {},
            kernel,
            together,
            [],
        )

    @contextmanager
    def boot(self, boot, folder):
        self.booted_into.append(boot.number)
        self._now = boot, folder / boot.folder
        yield

    def run(self, words, on_line, lock=None, **manifest):
        boot, path = self._now
        faults = self.faults.get(boot.number)
        assert not path.exists()
        write_recording(path, {"default": World()}, rounds=1, complete=not faults, **manifest)
        if faults:
            raise faults.pop(0)
        return 0

    def obstacle_to_turns(self, boots):
        return None if self.together else "it pretends"

    def run_in_turns(self, boots, folder, turns):
        assert turns.agree(None) == "slices"
        for boot in boots:
            with self.boot(boot, folder):
                self.run((), None, turns={"pairing": "slices", "group": str(boot.turn)})

    def fingerprint(self, boot):
        return self.kernel

    def medium(self, folder):
        return "disk"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "check_request", lambda *_: None)
    Path("bench").write_text("one")


def asked(**options):
    """Boots 1 and 4 are nopti, and 2 and 3 are pti."""
    given = {"output": "out", "mode": ["nopti", "pti"], "runs": "1", **options}
    return request_with(2, **given).changed(["./bench", "--token=hunter2"])


def make(target, request=None):
    CommandSeries(target, request or asked()).make(lambda *_: None)
    return target.booted_into


def test_a_passing_fault_is_tried_again_and_a_lasting_one_stops_only_its_own_side():
    assert make(Pretence({2: [LostError("cut"), BootError("panic")]})) == [1, 2, 2, 2, 3, 4]
    target = Pretence({2: [BootError("panic")] * 9})
    with pytest.raises(BootError, match=r"boot 2 of 4 \(pti\): panic"):
        make(target, asked(output="other"))
    assert target.booted_into == [1, 2, 2, 2, 4]
    assert make(Pretence(), asked(output="other")) == [2, 3]


@pytest.mark.parametrize(("failing", "made"), [(1, [1]), (2, [1, 2, 4])])
def test_a_failed_workload_stops_all_only_if_it_has_never_worked(failing, made):
    target = Pretence({failing: [MeasurementError("exit status 1")]})
    with pytest.raises(MeasurementError, match="exit status 1"):
        make(target)
    assert target.booted_into == made


@pytest.mark.parametrize("fault", [DownError("gone"), KeyboardInterrupt()])
def test_the_same_command_makes_only_what_is_lacking(fault):
    with pytest.raises(type(fault)):
        make(Pretence({3: [fault]}))
    Path("out/003-pti/notes").write_text("mine")
    assert make(Pretence(), asked(timeout="1h")) == [3, 4]
    assert make(Pretence()) == []
    assert Path("out/unfinished/003-pti~1/notes").read_text() == "mine"
    assert len([*Path("out").rglob("manifest.json")]) == 4
    assert "hunter2" not in Path("out/campaign.json").read_text()


def test_guests_that_took_turns_are_kept_only_all_together():
    with pytest.raises(BootError):
        make(Pretence({4: [BootError("panic")]}, together=True))
    for name in "report.html", "flame-pti.svg":  # of the finished boots, and not the workload's
        Path("out", name).touch()
    assert make(Pretence(together=True)) == [3, 4]
    assert json.loads(Path("out/003-pti/manifest.json").read_text())["turns"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: (Pretence(), asked(runs="2")), "with another --runs"),
        (lambda: (Pretence(), asked(cpus="0")), "without --cpus"),
        (lambda: (Pretence(), asked(runs=None)), "with --runs"),
        (lambda: (Pretence(), replace(asked(), boots=3)), "with another --boots"),
        (lambda: (Pretence(), asked().changed(["./bench"])), "with another command"),
        (lambda: (Pretence(kernel="6.2"), asked()), "another machine or kernel"),
        (lambda: Path("bench").write_text("two") and (Pretence(), asked()), "before bench changed"),
    ],
)
def test_a_changed_command_is_refused_and_the_folder_left_alone(change, message):
    with pytest.raises(DownError):
        make(Pretence({2: [DownError("gone")]}))
    before = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")}
    with pytest.raises(InputError, match=message):
        make(*change())
    assert {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")} == before


@pytest.mark.parametrize("still_installed", [True, False])
def test_a_recording_that_waits_on_a_host_with_another_kernel_now_is_fetched(still_installed):
    with pytest.raises(DownError):
        make(Pretence({1: [DownError("cannot store it")]}))
    shutil.rmtree(waiting := Path("out/001-nopti"))
    target = Pretence(kernel="6.2")
    target.recover = lambda path: path == waiting and write_recording(path, {"default": World()})
    if still_installed:
        target.seek = lambda fits: fits() or setattr(target, "kernel", "6.1")
        assert make(target) == [2, 3, 4]
    else:
        with pytest.raises(InputError, match="another machine or kernel"):
            make(target)
    assert open_recording(waiting).manifest.complete


def test_a_folder_without_a_finished_boot_takes_a_mended_command():
    with pytest.raises(DownError):
        make(Pretence({1: [DownError("gone")]}))
    assert make(Pretence(), asked(mode=["pti", "off"])) == [1, 2, 3, 4]
    assert not Path("out/001-nopti").exists()


@pytest.mark.parametrize(
    ("options", "programs", "others"),
    [
        ({"command": ["old=./a x", "N=4 ./b --in=c"]}, "a b", "c"),
        ({"server": "exec ./a >b 2>&1 <c", "ready": "test -e x && './b'"}, "a b", "c"),
        ({"prepare": "./a 'unclosed"}, "", ""),
        ({"prepare": f"a {'x' * 5000} /proc/uptime"}, "", "a"),
    ],
)
def test_only_programs_that_are_started_by_a_relative_path_are_sent(options, programs, others):
    for name in "abc":
        Path(name).touch()
    request = replace(asked(**options), command=())
    assert {str(path) for path in own_programs(request)} == set(programs.split())
    named = {str(path) for path in named_files(request) if not path.is_relative_to("/usr")}
    assert named == {*programs.split(), *others.split()}


def test_a_targets_caveats_are_stored_in_the_finished_boots_even_if_a_later_one_fails():
    target, caveats = Pretence({2: [DownError("gone")]}), {Notice("a", "One."), Notice("b", "Two.")}
    target.caveats = lambda _: caveats
    with pytest.raises(DownError):
        make(target)
    assert caveats <= set(open_recording(Path("out/001-nopti")).manifest.warnings)
