"""What `Target` promises, held against every target. Each is booted once for all of these."""

import os
import tempfile
import time
from pathlib import Path

import pytest

from kerntax import open_recording
from kerntax.collect import recorder
from kerntax.collect.targets.guest.monitor import Monitor
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.target import GuestTarget
from kerntax.collect.targets.local import LocalTarget
from kerntax.collect.targets.ssh.connection import Connection
from kerntax.collect.targets.ssh.target import HostOptions, HostTarget
from kerntax.model.boot_schedule import Boot
from kerntax.model.modes import parse_mode
from tests import sshd

AWKWARD = ["two words", "", "it's", '"$HOME" `id` \\n', "line\nbreak", "-x", "é,=;*", "\udcff"]
BOOT = Boot(1, None, (parse_mode("mine=cryptomgr.notests"),))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("results, 'é'")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with sshd.running(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(scope="module", params=["local", "guest", "host"])
def target(request, folder):
    if request.param == "local":
        target = LocalTarget()
    elif request.param == "host":
        server = request.getfixturevalue("server")
        target = HostTarget(Connection("tester@host", server.config), HostOptions())
    else:
        options = GuestOptions(accel="tcg", cpus=1, memory_mb=1024)
        target = GuestTarget([request.getfixturevalue("kernel")], options)
    target.check(BOOT)
    with target.boot(BOOT, folder):
        yield target


def shell(target, script, *words):
    """The exit status of a script, and the lines of its standard error."""
    lines = []
    return target.run(["sh", "-c", script, "sh", *map(str, words)], lines.append), lines


def test_it_is_in_the_boot_that_was_asked_for_or_says_which_it_stays_in(target):
    _, [cmdline] = shell(target, "cat /proc/cmdline >&2")
    if target.booted:
        assert cmdline.split() == target.booted.cmdline.split()
    else:
        assert set(BOOT.kernel_arguments) <= set(cmdline.split())


def test_commands_share_the_boot_and_have_its_user_and_cpus(target):
    script = "{ id -u; env -i nproc; cat /proc/sys/kernel/random/boot_id; } >&2"
    _, first = shell(target, script)
    assert first[:2] == [str(target.uid), str(len(target.cpus))]
    assert shell(target, script) == (0, first)


@pytest.mark.parametrize(("ending", "status"), [("exit 7", 7), ("kill -TERM $$", -15)])
def test_the_status_and_standard_error_come_back(target, ending, status):
    script = f"echo dropped; printf 'one\\n\\nunfinished' >&2; {ending}"
    assert shell(target, script) == (status, ["one", "", "unfinished"])


def test_a_line_comes_while_the_command_still_runs(target):
    arrivals = []
    command = ["sh", "-c", "echo early >&2; sleep 2; echo late >&2"]
    target.run(command, lambda _: arrivals.append(time.monotonic()))
    assert arrivals[1] - arrivals[0] > 0.2


def test_any_text_survives_in_arguments_and_environment(target, folder, monkeypatch):
    monkeypatch.setenv("AWKWARD", "".join(AWKWARD))
    path = folder / "words"
    script = """out=$1; shift; printf '%s\\0' "$@" "$AWKWARD" >"$out" """
    assert shell(target, script, target.place(path), *AWKWARD) == (0, [])
    target.fetch(path)
    variable = "".join(AWKWARD) * target.shares_files  # a host has its login's environment
    assert os.fsdecode(path.read_bytes()).split("\0")[:-1] == [*AWKWARD, variable]


def test_a_file_that_is_put_arrives_as_it_is_now_and_can_be_run(target, tmp_path):
    program = tmp_path / "it's a=b"
    for word in "first", "second":
        program.write_text(f"#!/bin/sh\necho {word} >&2\n")
        program.chmod(0o755)
        lines = []
        assert target.run([str(target.put(program))], lines.append) == 0
        assert lines == [word]


def test_a_recording_is_made_there_and_fetched(target, folder):
    path = Path(tempfile.mkdtemp(dir=folder), "recording")
    words = "-o", target.place(path), "--passes", "bare", "--runs", 2, "--warmup", 0, "--", "true"
    lines = []
    status = target.run([str(target.put(recorder.executable())), *map(str, words)], lines.append)
    assert status == 0, lines
    target.fetch(path)
    assert len(open_recording(path).runs) == 2


def test_the_clock_of_a_stopped_guest_stands_still(target):
    if target.booted:
        assert target.obstacle_to_turns(2)
        return

    def behind_s():
        _, [line] = shell(target, "cat /proc/uptime >&2")
        return time.monotonic() - float(line.split()[0])

    before, monitor = behind_s(), Monitor(target._session.monitor)
    monitor.stop()
    time.sleep(2)
    monitor.resume()
    assert behind_s() - before > 1
