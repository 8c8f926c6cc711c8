"""The shipped suites, on the real programs and through `kerntax suite`."""

import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from kerntax import open_recording, report
from tests.conftest import ROOT
from tests.live.conftest import WORKLOADS

SHIPPED = ROOT / "analysis/kerntax/suites/shipped"
QUICK_WORKLOADS = {
    "game": 4,
    "ml": 21,
    "server": 11,
    "os": 22,
    "crypto": 7,
    "disk": 10,
    "desktop": 4,
}
ONCE = ("--quick", "--runs", 1, "--warmup", 0, "--no-calibration")


@pytest.fixture
def suite(root, kerntax, tmp_path):
    """Run each chosen workload once, and return the recordings' folders."""

    def run(*arguments, passes="bare"):
        kerntax("suite", *arguments, *ONCE, "--passes", passes, "-o", tmp_path / "out")
        return sorted(path.parent for path in tmp_path.glob("out/*/*/manifest.json"))

    return run


@pytest.fixture
def traced(suite):
    """Trace one workload, and return its folder and its events by role, kind and name."""

    def run(name, workload, *arguments):
        (folder,) = suite(name, "--only", workload, *arguments, passes="bare,ledger")
        return folder, report(folder).groupby(["role", "kind", "name"])["count"].sum()

    return run


def test_the_table_of_suites_is_complete():
    assert {path.stem for path in SHIPPED.glob("*.toml")} == set(QUICK_WORKLOADS)


@pytest.mark.parametrize(("name", "workloads"), QUICK_WORKLOADS.items())
def test_every_quick_workload_runs(suite, tmp_path, name, workloads):
    folders = suite(name)
    assert [len(open_recording(folder).runs) for folder in folders] == [1] * workloads
    skipped = json.loads((tmp_path / "out/suite.json").read_text())["skipped"]
    assert [one["name"] for one in skipped] == (["factorio"] if name == "game" else [])


def test_game_marks_its_ticks_and_maps_memory_in_each(traced):
    folder, counts = traced("game", "allocating", "--set", "ticks=53")
    assert len(open_recording(folder).ticks()) == 2 * 53
    assert 53 <= counts["command", "syscall", "munmap"] < 60


def test_game_reads_ticks_from_the_factorio_that_it_is_given(suite, kerntax, tmp_path):
    """tick_sim stands in for the game, whose log format it prints."""
    game, save = tmp_path / "factorio", tmp_path / "my base.zip"
    save.touch()
    game.write_text(
        '#!/bin/sh\n[ "$1" = --benchmark ] && [ -f "$2" ] && [ "$3" = --benchmark-ticks ] &&\n'
        f'exec {shlex.quote(str(WORKLOADS / "tick_sim"))} compute "$4" --benchmark-verbose\n'
    )
    game.chmod(0o755)
    values = "--set", f"factorio={game}", "--set", f"save={save}", "--set", "ticks=37"
    (folder,) = suite("game", "--only", "factorio", *values)
    (series,) = json.loads(kerntax("ticks", "--json", folder).stdout)["series"]
    assert series["ticks"] == 37


def test_ml_holds_the_work_and_not_the_imports(traced):
    _, counts = traced("ml", "read-csv", "--set", "repeats=7")
    # Importing pandas opens hundreds of files.
    assert 7 <= counts["server", "syscall", "openat"] < 30
    assert ("server", "syscall", "execve") not in counts


def test_xgboost_really_runs_more_threads_than_cpus(traced):
    threads = 4 * len(os.sched_getaffinity(0)) + 1
    folder, counts = traced("ml", "xgboost-hist", "--set", f"threads={threads}")
    assert open_recording(folder).threads()["tid"].nunique() >= threads
    assert counts["server", "syscall", "futex"] > 10 * threads


def test_server_makes_one_round_trip_for_each_request(traced):
    _, counts = traced("server", "memcached operation=delete", "--set", "requests=1009")
    assert counts["command", "syscall", "write"] == 1009
    assert counts["server", "syscall", "sendmsg"] == pytest.approx(1009, abs=1)


def test_the_servers_need_no_root(suite):
    # From a copy, because the checkout may be in a home that is closed to others.
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        shutil.copytree(SHIPPED / "scripts", copy / "scripts")
        shutil.copytree(WORKLOADS, copy / "programs")
        text = (SHIPPED / "server.toml").read_text().replace("{workloads}", "{suite_dir}/programs")
        (copy / "server.toml").write_text(text)
        for path in copy, *copy.rglob("*"):
            path.chmod(0o755)
        chosen = "--only", "*=kept *", "--only", "*=get"
        assert len(suite(copy / "server.toml", *chosen, "--user", "nobody")) == 3


def test_os_makes_the_syscalls_that_its_gap_leaves_room_for(traced):
    workload = "syscall-rate working_set_kib=16 gap=100"
    _, counts = traced("os", workload, "--set", f"work={1009 * 200}")
    assert counts["command", "syscall", "getppid"] == 1009


def test_crypto_reads_its_whole_input(traced):
    _, counts = traced("crypto", "cipher cipher=chacha20", "--set", "input_mib=13")
    assert 13 * 16 <= counts["command", "syscall", "read"] < 13 * 16 + 30


def test_crypto_counts_the_signatures_of_each_run(suite):
    (folder,) = suite("crypto", "--only", "sign")
    (run,) = open_recording(folder).runs.itertuples()
    assert run.ops > 1
    assert f"operations: {run.ops:.0f}\n" in (folder / run.output).read_text()


def test_disk_submits_each_block_and_leaves_out_fios_start(traced):
    _, counts = traced("disk", "random-read threads=8 depth=1", "--set", "blocks=808")
    assert counts["server", "syscall", "io_submit"] == 808
    assert ("server", "syscall", "io_setup") not in counts


def test_desktop_compiles_every_file_in_every_run(traced):
    _, counts = traced("desktop", "gcc", "--set", "files=5")
    # gcc, cc1 and as for each part and for main.c, although the bare run had built them before.
    assert counts["command", "syscall", "exit_group"] >= 3 * 6
