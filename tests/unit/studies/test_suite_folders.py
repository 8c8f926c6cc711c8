"""What a suite's folder may lose, and what it says about work that was not alike."""

import hashlib
import json
from dataclasses import replace

import pytest

import kerntax
from kerntax.collect.targets.guest.kernel import Kernel
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.target import GuestTarget
from kerntax.collect.targets.local import LocalTarget
from kerntax.model.boot_schedule import Boot
from kerntax.model.modes import parse_mode
from kerntax.recording.suite_journal import BootEntry, Journal
from kerntax.studies.suites.definition import read_suite
from kerntax.studies.suites.expansion import expand
from kerntax.studies.suites.store import open_store
from tests.unit.machines import KPTI
from tests.unit.recordings import World, write_recording

SUITE = """
[[workload]]
name = "hash"
command = ["sha256sum", "data"]
setup = "truncate -s {size} data"
values = { size = 1000 }
quick = { size = 10 }

[[workload]]
name = "save"
command = ["sync"]
uses_disk = true
"""
FRESH = "mine", "", False, 1


def boot_entry(boot_mode, modes, scratch_in):
    same = {"folder": "b", "turn": 0, "machine": "", "options": {}}
    return BootEntry(boot_mode=boot_mode, modes=modes, scratch_in=scratch_in, **same)


@pytest.fixture
def recorded(tmp_path):
    """Make a suite's folder with one recording for each group of modes; give their paths."""
    (tmp_path / "mine.toml").write_text(SUITE)

    def make(name, *groups, quick=False, workload=0, scratch_in="disk", **manifest):
        workloads = expand(read_suite(tmp_path / "mine.toml"), quick=quick)
        one, paths = workloads[workload], []
        with open_store(tmp_path / name, Journal(*FRESH)) as store:
            store.define(workloads, tmp_path)
            for modes in groups:
                boot = store.enter(boot_entry("default", modes, scratch_in))
                paths.append(store.clear_place(boot, one))
                worlds = dict.fromkeys(modes, World())
                write_recording(paths[-1], worlds, rounds=3, workload=one.name, **manifest)
                (paths[-1] / "checksums.jsonl").touch()
            store.set_aside_unfinished()
        return paths

    return make


def codes(*sources):
    return [notice.code for notice in kerntax.compare(*sources).warnings]


@pytest.mark.parametrize(("name", "start"), [("make.sh", ""), ("make", "#!/bin/sh\n")])
def test_results_are_not_added_to_after_a_script_has_changed(recorded, tmp_path, name, start):
    setup = f"sh {{suite_dir}}/{name} {{size}} > {{suite_dir}}/log"
    (tmp_path / "mine.toml").write_text(SUITE.replace("truncate -s {size} data", setup))
    (tmp_path / name).write_text(f"{start}seq 5 > data")
    (tmp_path / "log").write_text("first")
    recorded("out", ["default"])
    (tmp_path / "log").write_text("second")
    recorded("out")
    (tmp_path / name).write_text(f"{start}seq 5000000 > data")
    with pytest.raises(kerntax.InputError, match=f"hash, whose {name} has changed"):
        recorded("out")


def test_a_half_recorded_folder_gives_way(recorded):
    assert recorded("out", ["default"], complete=False) == recorded("out", ["default"])


@pytest.mark.parametrize(
    ("change", "reason"), [({"version": 99}, "upgrade kerntax"), ({"modes": 1}, r"\$.modes")]
)
def test_a_recording_that_cannot_be_read_is_left_as_it_is(recorded, change, reason):
    [path] = recorded("out", ["default"])
    text = json.dumps(json.loads((path / "manifest.json").read_text()) | change)
    (path / "manifest.json").write_text(text)
    with pytest.raises(kerntax.InputError, match=reason):
        recorded("out", ["default"])
    assert (path / "manifest.json").read_text() == text


def test_a_manifest_that_a_dying_guest_damaged_is_set_aside_for_good(recorded):
    [damaged] = recorded("out", ["default"], created=None)
    assert recorded("out", ["default"]) != [damaged]
    assert (damaged / "manifest.damaged").exists()


@pytest.mark.slow
def test_a_size_that_only_the_setup_shows_is_noticed(recorded, tmp_path):
    for name, quick in ("full", False), ("again", False), ("quick", True):
        recorded(name, ["default"], quick=quick)
    full, again, quick = (tmp_path / name for name in ("full", "again", "quick"))
    assert "command-differs" not in codes(full, again)
    assert "command-differs" in codes(full, quick)
    with pytest.raises(kerntax.InputError, match="define hash differently"):
        codes(f"a={full}", f"a={quick}", f"b={again}")


@pytest.mark.slow
def test_modes_that_were_recorded_apart_are_called_unpaired(recorded, tmp_path):
    recorded("together", ["default", "ibpb"])
    apart = recorded("apart", ["default"], ["ibpb"])
    assert "unpaired" not in codes(tmp_path / "together")
    assert "unpaired" in codes(tmp_path / "apart")
    (tmp_path / "apart/suite.json").unlink()
    assert "unpaired" in codes(*apart)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scratch_in", "workload", "warnings"),
    [("disk", 1, 0), ("memory", 0, 1), ("guest", 0, 0), ("guest", 1, 1)],
)
def test_a_scratch_folder_in_memory_is_remembered(
    recorded, tmp_path, scratch_in, workload, warnings
):
    recorded("out", ["default", "ibpb"], workload=workload, scratch_in=scratch_in)
    assert codes(tmp_path / "out").count("scratch-in-memory") == warnings


def test_a_scratch_folder_that_has_moved_into_memory_is_refused(recorded, tmp_path):
    recorded("out", ["default"])
    with (
        open_store(tmp_path / "out", Journal(*FRESH)) as store,
        pytest.raises(kerntax.InputError, match="on a disk, and it is now in memory"),
    ):
        store.check(boot_entry("off", ["off"], "memory"))


def test_targets_describe_a_boot_as_released_folders_do(tmp_path):
    """suite.json holds a digest of this text: in another form, no earlier suite could resume."""
    boot, local = Boot(1, None, (parse_mode("nopti"),)), LocalTarget()
    local.booted = replace(KPTI, build_id="abc", cpu_model="Haswell")
    assert (
        local.fingerprint(boot) == "('abc', 'Haswell', ['pti', 'retpoline', 'rsb-fill', 'swapgs'])"
    )
    (tmp_path / "image").write_bytes(b"kernel")
    guest = GuestTarget([Kernel("k", tmp_path / "image", "1", None, None, None)], GuestOptions())
    digest = hashlib.sha256(b"kernel").hexdigest()
    assert guest.fingerprint(boot) == f"('{digest}', ('nopti',), None, 2)"
