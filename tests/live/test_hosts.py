"""`--host`, against a real sshd on loopback. Boots of a host are tested in tests/guest."""

import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from kerntax import open_recording
from kerntax.collect.targets.faults import LostError, RefusedError
from kerntax.collect.targets.ssh.connection import Connection
from kerntax.collect.targets.ssh.scripts import LOCK, Scripts
from kerntax.collect.targets.ssh.target import HostOptions, HostTarget
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.notices import Notice
from kerntax.studies.command import CommandSeries, recorder_on
from tests import sshd
from tests.sshd import wait_for
from tests.unit.studies.test_turns import request_with

BARE = "--passes", "bare", "--warmup", 0
AWKWARD = ["two words", "", "it's", '"$HOME" `id` \\n !1', "line\nbreak", "é;*", "\udcff"]
# The first run on a host waits for /tmp/go, and later ones do not.
WAITS_ONCE = "[ -e /tmp/began ] || { : >/tmp/began; until [ -e /tmp/go ]; do sleep 0.1; done; }"


@pytest.fixture
def host(tmp_path):
    with sshd.running(tmp_path / "host") as server:
        yield server


@pytest.fixture
def small(tmp_path):
    with sshd.running(tmp_path / "small", "small", busybox=True) as server:
        yield server


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (folder := tmp_path / "project/work").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


def script(path, text):
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def waiting(host, *options, output="out"):
    on_host = "--host", "host", "--ssh-config", host.config, *options
    return "run", *on_host, *BARE, "--runs", 2, "-o", output, "--", "sh", "-c", WAITS_ONCE


@contextmanager
def in_first_run(host, words):
    command = [Path(sys.executable).with_name("kerntax"), *map(str, words)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **streams) as process:
        try:
            wait_for(lambda: host.path("/tmp/began").exists() or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def assert_left_as_it_was(host):
    for name in "began", "go":
        host.path(f"/tmp/{name}").unlink(missing_ok=True)
    host.assert_untouched()


def target_for(host, **options):
    return HostTarget(Connection("host", host.config), HostOptions(**options))


def test_a_program_gets_its_files_arguments_input_and_user(host, kerntax, here, tmp_path):
    script(
        "../bench",
        'printf "%s\\0" "$@"; id -u; cat - data/a link far; ls; stat -c %a "${PWD%%/files/*}"\n'
        "echo changed >>data/b",
    )
    Path("data").mkdir()
    for name, text in {
        "data/a": "a",
        "unsent": "",
        "in": "skipped input ",
        "../../far": "f",
    }.items():
        Path(name).write_text(text)
    Path("link").symlink_to("data/a")
    sent = "--send", "data", "--send", "link", "--send", tmp_path / "far"
    words = "run", "--host", "tester@host", "--ssh-config", host.config, *sent, *BARE, "--runs", 2
    words = *words, "-o", "out", "--markdown", "--", "../bench", *AWKWARD

    def run(status=0):
        with Path("in").open("rb") as given:
            given.seek(len("skipped "))
            return kerntax(*words, stdin=given, status=status)

    assert "kerntax run -o again --host tester@host" in run().stdout
    recording = open_recording("out/001-default")
    expected = "\0".join([*AWKWARD, f"{sshd.TESTER}\ninput aafdata\nfar\nlink\n750\n"])
    assert [os.fsdecode(recording.output(run)) for run in (0, 1)] == [expected] * 2
    assert recording.manifest.input == str(here / "in")
    assert not Path("data/b").exists()
    host.assert_untouched()

    Path("data/a").write_text("other")
    assert "was recorded before data/a changed" in run(status=2).stderr
    host.assert_untouched()


def test_a_failed_workload_brings_its_log_and_names_a_file_that_was_not_sent(host, kerntax):
    Path("job.sh").write_text("true\n")
    on_host = "--host", "host", "--ssh-config", host.config
    result = kerntax("run", *on_host, *BARE, "-o", "out", "--", "sh", "job.sh", status=1)
    assert "give --send job.sh" in result.stderr
    assert "/var/tmp" not in result.stderr
    assert any("job.sh" in log.read_text() for log in Path("out/001-default/output").iterdir())
    host.assert_untouched()


def test_a_mode_that_needs_a_boot_gives_the_plan_and_changes_nothing(host, kerntax):
    on_host = "--host", "host", "--ssh-config", host.config, "--boots", 2
    modes = "--mode", "default", "--mode", "mine=kerntax.unheard"
    result = kerntax("run", *on_host, *modes, "-o", "out", "--json", "--", "true")
    boots = json.loads(result.stdout)["boots"]
    assert [len(boot["kernel_arguments"]) for boot in boots] == [0, 1, 1, 0]
    assert all("--host host" in boot["command"] for boot in boots)
    assert not Path("out").exists()
    host.assert_untouched()


def test_ssh_keeps_its_checks_and_root_is_needed(host):
    with pytest.raises(InputError, match="needs root on visitor@host"):
        Connection("visitor@host", host.config).run(["true"])
    connection = Connection("host", host.config)
    assert connection.shell("echo out; echo err >&2; exit 255").status == 255
    with pytest.raises(LostError, match="did not answer in time"):
        connection.run(["sleep", "2"], timeout_s=1)
    (known := host.folder / "home/known_hosts").write_text("")
    with pytest.raises(InputError, match="does not trust the host key"):
        connection.wait_until_reachable(60)
    assert not known.read_text()


def test_a_sudo_that_has_worked_before_is_waited_for(host):
    connection, rules = Connection("tester@host", host.config), host.path("/etc/sudoers")
    boot_id, allowing = connection.boot_id(), rules.read_text()
    rules.write_text("Defaults !fqdn\n")
    with pytest.raises(RefusedError, match="sudo no longer gives root"):
        connection.boot_id()
    rules.write_text(allowing)
    assert connection.wait_until_reachable(60) == boot_id


def test_the_users_master_is_used_unless_we_reboot_and_hides_no_hang(host, here):
    config = here / "config"
    config.write_text(f"ControlPath master\n{host.config.read_text()}")

    def port(**options):
        return Connection("host", config, **options).shell("echo $SSH_CLIENT").text.split()[1]

    with subprocess.Popen(["ssh", "-F", config, "-MN", "host"]) as master:
        try:
            wait_for((here / "master").exists)
            assert port() == port() != port(own=True)
            hasty = Connection("host", config, silence_s=2)
            with (
                pytest.raises(LostError, match="did not answer in time"),
                hasty.call("cat") as call,
            ):
                host.signal_sessions(signal.SIGSTOP)
                call.stdout.read()
        finally:
            master.terminate()


def test_nothing_wakes_during_a_run_and_ctrl_c_leaves_nothing(host, kerntax):
    def switches():
        ours = (pid for pid, name in host.processes().items() if name in ("sshd", "sshd-session"))
        lines = (Path(f"/proc/{pid}/status").read_text().splitlines() for pid in ours)
        return [line for status in lines for line in status if "ctxt_switches" in line]

    host.config.write_text(f"ServerAliveInterval 1\n{host.config.read_text()}")
    with in_first_run(host, waiting(host)) as process:
        other = kerntax(*waiting(host, "--take-over", output="other"), status=1)
        assert f"it is process {process.pid} here" in other.stderr
        assert not Path("other").exists()
        wait_for(lambda: len(switches()) == 2)  # the other campaign's sessions have ended
        before = switches()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1.5)
        assert switches() == before
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert_left_as_it_was(host)


def test_a_dropped_connection_is_tried_again(host):
    with in_first_run(host, waiting(host)) as process:
        host.signal_sessions(signal.SIGKILL)
        said = process.communicate(timeout=120)[1]
        assert process.returncode == 0, said
    assert said.count("Trying again") == 1
    assert len(open_recording("out/001-default").runs) == 2
    assert_left_as_it_was(host)


@pytest.mark.parametrize("finishes", [True, False])
def test_a_killed_controller_is_resumed_and_its_recorder_dealt_with(host, kerntax, finishes):
    with in_first_run(host, waiting(host)):
        silent = host.signal_sessions(signal.SIGSTOP)  # so the host hears nothing of the end
    (left,) = {path.parent.name for path in host.folder.glob("var-tmp/*/out/*/001-default")}
    if finishes:
        host.path("/tmp/go").touch()
        wait_for(lambda: "kerntax-record" not in host.processes().values())
        host.path("/tmp/go").unlink()
        host.path("/tmp/began").unlink()  # another run would never end
    else:
        with pytest.raises(MeasurementError, match=r"records into .*/out on .* --take-over"):
            target_for(host).held(Path("other")).__enter__()
        assert "kerntax-record" in host.processes().values()
    kerntax(*waiting(host), timeout=120)
    assert left and len(open_recording("out/001-default").runs) == 2
    for pid in silent:
        os.kill(pid, signal.SIGKILL)
    assert_left_as_it_was(host)


def test_a_campaign_that_was_taken_over_can_do_nothing_more(host):
    first, second = target_for(host), target_for(host, take_over=True)
    with first.held(Path("a")):
        assert first.run(["true"], print) == 0
        with second.held(Path("b")):
            with pytest.raises(MeasurementError, match="taken the host over"):
                first.run(["touch", "/tmp/made"], print)
            assert second.run(["true"], print) == 0
    host.assert_untouched()


@pytest.mark.parametrize("holder", ["dead", ""])
def test_of_two_that_found_the_same_holder_only_one_takes_over(small, holder):
    """A campaign that died as it made the lock has left it with no holder."""
    (lock := small.path(LOCK)).mkdir()
    if holder:
        (lock / f"held-{holder}").touch()
    rivals = [Scripts(Connection("small", small.config)) for _ in range(2)]
    assert [one.run("take_over", "who", holder).status for one in rivals] == [0, 1]
    assert [small.path(one.proof).exists() for one in rivals] == [True, False]
    assert rivals[1].run("take", "me").text.endswith("\nwho")


def test_a_recording_has_its_boots_warnings_whoever_fetches_it(host):
    def target_with(*caveats):
        rebooter = SimpleNamespace(
            begin=lambda *_: None, restore=lambda: None, caveats=lambda: caveats
        )
        return HostTarget(Connection("host", host.config), HostOptions(), rebooter)

    busy, path = Notice("unsettled", "It's busy.\\n"), Path("out/001")
    first, second = target_with(busy), target_with()
    with first.held(path.parent):
        first.take_along([], None, "tag")
        words = "-o", first.place(path), *BARE, "--runs", 1, "--", "true"
        assert first.run([*recorder_on(first), *map(str, words)], print) == 0
        with second.held(path.parent):
            second.take_along([], None, "tag")
            second.recover(path)
    assert busy in open_recording(path).manifest.warnings
    host.assert_untouched()


def test_a_host_is_released_although_nobody_hears_that_it_is_back(host):
    def say(_):
        raise BrokenPipeError

    rebooter = SimpleNamespace(begin=lambda *_: None, restore=lambda: "It is back.")
    target = HostTarget(Connection("host", host.config), HostOptions(say=say), rebooter)
    with pytest.raises(BrokenPipeError), target.held(Path("out")):
        pass
    host.assert_untouched()


@contextmanager
def small_disk(folder, size, server=None):
    """A tmpfs in the server's namespace. Gives a function that makes it roomy."""

    def mount(*words):
        subprocess.run(
            ["nsenter", "-m", "-t", str(server.process.pid), "mount", *words], check=True
        )

    mount("-t", "tmpfs", "-o", f"size={size}", "none", folder)
    yield lambda: mount("-o", "remount,size=100M", folder)


def test_a_full_disk_here_or_there_loses_nothing(host):
    def make(output):
        options = {"passes": "bare", "warmup": "0", "runs": "1", "output": str(output)}
        command = ["sh", "-c", "head -c 900000 /dev/zero; echo >>/tmp/runs"]
        request = request_with(None, **options).changed(command)
        CommandSeries(target_for(host), request).make(lambda *_: None)

    with small_disk("/var/tmp", "1M", host) as make_room:
        with pytest.raises(
            MeasurementError, match=r"cannot store files on host: (?s:.*)(space|only)"
        ):
            make("out")
        assert not [*host.path("/var/tmp").iterdir(), *host.files()]
        make_room()

    # The limit on a file's size stands in for a full disk here.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(MeasurementError, match="cannot store out/001-default"):
            make("out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in Path("out").iterdir()] == ["campaign.json"]
    make("out")
    assert len(open_recording("out/001-default").output(0)) == 900000
    assert host.path("/tmp/runs").read_text() == "\n"
    assert not [*host.path("/var/tmp").iterdir(), *host.path("/var/lib").iterdir()]


def test_several_hosts_are_side_by_side_and_one_may_fail(host, small, kerntax, tmp_path):
    script("old", "sleep 0.01")
    script("new", "sleep 0.1")
    config = sshd.config_for(tmp_path / "both", host, small)
    hosts = "--host", "a=tester@host", "--host", "small", "--host", "gone", "--ssh-config", config
    commands = "--command", "old=./old", "--command", "new=./new", "--pairing", "rounds"
    words = *commands, *BARE, "--runs", 5, "-o", "out", "--json"
    result = kerntax("run", *hosts, *words, status=1)
    assert "kerntax: gone: " in result.stderr
    first = json.loads(result.stdout)["hosts"]
    assert [(one["host"], bool(one["error"])) for one in first] == [
        ("a", False),
        ("small", False),
        ("gone", True),
    ]
    for one in first[:2]:
        (comparison,) = one["result"]["comparisons"]
        assert (comparison["baseline"], comparison["mode"]) == ("old", "new")
        assert Path("out", one["host"], "report.html").is_file()
    assert "Change in time on each host" in Path("out/report.html").read_text()
    later = json.loads(kerntax("compare", "out", "--json").stdout)["hosts"]
    assert [one["result"] for one in later] == [one["result"] for one in first]
    assert "never pooled" in kerntax("ticks", "out", status=2).stderr
    for server in host, small:
        server.assert_untouched()


def test_a_suite_runs_on_a_host_that_has_only_busybox(small, kerntax):
    script("beside/job", 'test "$(id -u)" = 65534 && test "$(cat made)" = 65534')
    Path("beside/private").touch()
    Path("beside/mine.toml").write_text(
        """[[workload]]
name = "job"
setup = "id -u >made; ls {suite_dir} | grep -q private && exit 1; {workloads}/create files 1"
command = ["{suite_dir}/job"]
[[workload]]
name = "lacking"
command = ["python3", "-c", "pass"]
"""
    )
    on_host = "--host", "small", "--ssh-config", small.config, "--user", "nobody"
    words = "suite", "beside/mine.toml", *on_host, *BARE, "--runs", 2, "-o", "out"
    assert "the program python3 is missing" in kerntax(*words).stderr
    assert len(open_recording("out/001-default/001-job").runs) == 2
    small.assert_untouched()


def test_a_hosts_bill_is_made_and_its_calibration_kept(host, kerntax, kept_state):
    on_host = "--host", "host", "--ssh-config", host.config
    options = "--runs", 2, "--passes", "bare,ledger", "--json"
    result = kerntax("bill", *on_host, *options, "--", "ls", "-R", "/etc/ssh")
    document = json.loads(result.stdout)
    (bill,) = document["bills"]
    assert bill["cpu_ns"] > 0
    spoiled = "other-tracer" in {warning["code"] for warning in document["warnings"]}
    assert any(kept_state.rglob("calibration.jsonl")) != spoiled
    host.assert_untouched()


def test_ctrl_c_reaches_the_suite_on_every_host_which_tears_down(host, small, tmp_path):
    Path("mine.toml").write_text(
        f'[[workload]]\nname = "job"\ncommand = "{WAITS_ONCE}"\nteardown = "touch /tmp/go"\n'
    )
    config = sshd.config_for(tmp_path / "both", host, small)
    hosts = "--host", "tester@host", "--host", "small", "--ssh-config", config
    with in_first_run(host, ("suite", "mine.toml", *hosts, *BARE, "-o", "out")) as process:
        wait_for(small.path("/tmp/began").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    for server in host, small:
        assert server.path("/tmp/go").exists()
        assert_left_as_it_was(server)
