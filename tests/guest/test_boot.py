"""Real guests: what a command finds in one, and how a broken one ends."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from kerntax.collect.targets.guest import qemu, target
from kerntax.collect.targets.guest.kernel import find_kernel
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import MeasurementError
from kerntax.model.modes import parse_mode
from tests.conftest import ROOT
from tests.live.processes import wait_until

pytestmark = pytest.mark.alone

EMULATED = GuestOptions(accel="tcg", cpus=1)
SLEEP_S = 11

SURVEY = f"""
out=$1
echo sleeping >/dev/stderr; sleep {SLEEP_S}; echo awake >&2
exec >"$out/facts"
echo "uid=$(id -u)"
echo "directory=$PWD"
echo "input=$(cat input)"
echo changed >input; echo new >created; rm doomed
echo "written=$(cat input created | tr -d '\\n')"
echo "interfaces=$(ls /sys/class/net)"
echo "loopback=$(cat /sys/class/net/lo/flags)"
echo "release=$(uname -r)"
echo "cpus=$(getconf _NPROCESSORS_ONLN)"
echo "meltdown=$(cat /sys/devices/system/cpu/vulnerabilities/meltdown)"
echo "clocksource=$(cat /sys/devices/system/clocksource/*/current_clocksource)"
/sbin/modprobe dummy && echo "module=$(cat /sys/module/dummy/initstate)"
setsid sleep 1000 &
printf unfinished >&2
exit 7
"""


def boot(kernel, command, folder, options, on_line=print, mode="default"):
    """Run one command in a new guest, and give its exit status."""
    folder.mkdir(exist_ok=True)
    guest = target.GuestTarget([kernel], options)
    with guest.boot(Boot(1, None, (parse_mode(mode),)), folder):
        return guest.run(command, on_line)


@dataclass
class Survey:
    status: int
    work: Path
    lines: dict  # each line of standard error, and when it came
    facts: dict


@pytest.fixture(scope="module")
def survey(kernels, tmp_path_factory):
    """One boot that reports everything a command can see."""
    work = tmp_path_factory.mktemp("survey") / "my work, 'é'"
    output = work / "out, a=b"
    work.mkdir()
    (work / "input").write_text("original")
    (work / "doomed").touch()
    script = work / "a=b.sh"
    script.write_text(f"#!/bin/sh\n{SURVEY}")
    script.chmod(0o755)
    lines = {}

    def on_line(line):
        lines[line] = time.monotonic()

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(work)
        options = GuestOptions(accel="tcg", cpus=2, hang_timeout_s=SLEEP_S - 1)
        command = ["./a=b.sh", output.name]
        status = boot(kernels[-1], command, Path(output.name), options, on_line, "nopti")
    facts = dict(line.split("=", 1) for line in (output / "facts").read_text().splitlines())
    return Survey(status, work, lines, facts)


def test_status_and_output_come_back_though_a_daemon_is_left(survey):
    assert (survey.status, list(survey.lines)) == (7, ["sleeping", "awake", "unfinished"])


def test_the_command_is_root_in_our_directory(survey):
    assert (survey.facts["uid"], survey.facts["directory"]) == ("0", str(survey.work))


def test_host_files_are_visible_and_writes_stay_in_the_guest(survey):
    assert (survey.facts["input"], survey.facts["written"]) == ("original", "changednew")
    assert (survey.work / "input").read_text() == "original"
    assert (survey.work / "doomed").exists()
    assert not (survey.work / "created").exists()


def test_the_only_network_is_loopback_and_it_is_up(survey):
    assert survey.facts["interfaces"] == "lo"
    assert int(survey.facts["loopback"], 16) & 1  # IFF_UP


def test_the_guest_is_the_machine_that_was_asked_for(survey, kernels):
    assert survey.facts["release"] == kernels[-1].release
    assert survey.facts["cpus"] == "2"
    assert survey.facts["meltdown"] == "Vulnerable"
    assert survey.facts["module"] == "live"


def test_the_emulated_clock_is_the_tsc_and_keeps_the_hosts_time(survey):
    if "tsc=reliable" not in qemu.emulated_clock_arguments(Path("/proc/cpuinfo").read_text()):
        pytest.skip("hardware lacks a steady TSC")
    assert survey.facts["clocksource"] == "tsc"
    assert 0.8 < (survey.lines["awake"] - survey.lines["sleeping"]) / SLEEP_S < 1.5


def build_tree(kernel, tree):
    """Debian's kernel, laid out as `make` leaves one."""
    (tree / "arch/x86/boot").mkdir(parents=True)
    shutil.copy(kernel.image, tree / "arch/x86/boot/bzImage")
    shutil.copy(kernel.config, tree / ".config")
    (tree / "System.map").touch()
    for name in ("modules.builtin", "modules.builtin.modinfo"):
        shutil.copy(kernel.modules / name, tree)
    order = []
    for part in ("drivers/virtio", "net/9p", "fs/9p", "fs/netfs", "fs/fscache", "fs/overlayfs"):
        for module in (kernel.modules / "kernel" / part).glob("*.ko*"):
            (tree / part).mkdir(parents=True, exist_ok=True)
            shutil.copy(module, tree / part)
            order.append(f"{part}/{module.name}\n")
    (tree / "modules.order").write_text("".join(order))
    return find_kernel(str(tree))


def test_a_build_tree_boots_and_its_panic_is_shown(kernel, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    built = build_tree(kernel, tmp_path / "linux")
    command = ["sh", "-c", "echo kept >$0/early; echo c >/proc/sysrq-trigger", f"{tmp_path}/out"]
    with pytest.raises(MeasurementError, match=r"panicked \(sysrq triggered crash\)") as error:
        boot(built, command, tmp_path / "out", EMULATED)
    message, _, log = str(error.value).rpartition("The whole log is kept in ")
    assert "sysrq_handle_crash" in message
    assert f"Linux version {kernel.release}" in Path(log).read_text()
    assert (tmp_path / "out/early").read_text() == "kept\n"


def test_auto_emulates_when_kvm_hangs_and_then_notices_a_hung_guest(kernel, tmp_path, monkeypatch):
    stand_in = tmp_path / "qemu-system-x86_64"
    stand_in.write_text(
        f'#!/bin/sh\ncase "$*" in *"-accel kvm"*) touch {tmp_path}/tried; exec sleep 600; esac\n'
        f'exec {qemu.executable()} "$@"\n'
    )
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(target, "KVM_DEVICE", Path(os.devnull))
    monkeypatch.setattr(target, "KVM_TRIAL_S", 1)
    options = GuestOptions(cpus=1, hang_timeout_s=3)
    freeze = ["sh", "-c", "kill -STOP -1; kill -STOP $$"]
    with pytest.raises(MeasurementError, match="hung, with no sign of life for 3 s"):
        boot(kernel, freeze, tmp_path / "out", options)
    assert (tmp_path / "tried").exists()


def test_a_kvm_that_gives_up_is_not_waited_for(kernel, tmp_path, monkeypatch):
    stand_in = tmp_path / "qemu-system-x86_64"
    gives_up = "echo 'KVM internal error. Suberror: 1'; exec sleep 600"
    stand_in.write_text(
        f'#!/bin/sh\ncase "$*" in *"-accel kvm"*) {gives_up}; esac\nexec {qemu.executable()} "$@"\n'
    )
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(target, "KVM_DEVICE", Path(os.devnull))
    with pytest.raises(MeasurementError, match=r"cannot run the guest \(KVM internal error"):
        boot(kernel, ["true"], tmp_path / "out", GuestOptions(accel="kvm"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (GuestOptions(accel="tcg", boot_timeout_s=0.5), "did not boot within 0.5 s"),
        (GuestOptions(accel="tcg", qemu_cpu="Z80"), "(?s)QEMU failed.*CPU model 'Z80'"),
    ],
    ids=["too-slow", "unknown-cpu"],
)
def test_a_guest_that_never_starts_says_why(kernel, tmp_path, monkeypatch, options, message):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(MeasurementError, match=message):
        boot(kernel, ["true"], tmp_path / "out", options)


def qemu_child(parent):
    """A pidfd for the QEMU that `parent` starts."""
    while parent.poll() is None:
        for path in Path("/proc").glob("[0-9]*"):
            try:
                ours = f"\nPPid:\t{parent.pid}\n" in (path / "status").read_text("latin-1")
                if ours and b"\0-kernel\0" in (path / "cmdline").read_bytes():
                    return os.pidfd_open(int(path.name))
            except (FileNotFoundError, ProcessLookupError):
                continue
        time.sleep(0.1)
    pytest.fail("QEMU never started")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_neither_qemu_nor_its_files_outlive_us(kernel, tmp_path, ending):
    program = (
        "import pathlib, signal; from tests.guest.test_boot import *;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"boot(find_kernel({json.dumps(str(kernel.image))}), ['sleep', '60'],"
        "pathlib.Path('out'), GuestOptions(accel='tcg'))"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, env=environment) as parent:
        child = qemu_child(parent)
        assert any(tmp_path.glob("kerntax-guest-*"))
        parent.send_signal(ending)
    ended, _, _ = select.select([child], [], [], 10)
    os.close(child)
    assert ended
    wait_until(lambda: not any(tmp_path.glob("kerntax-guest-*")))


def test_a_bare_guest_brings_back_results_output_and_status(each_kernel, bare_guest, tmp_path):
    (tmp_path / "greet").write_text("#!/bin/sh\necho hello\n")
    (tmp_path / "greet").chmod(0o755)
    script = """
        greet; uname -r >&2
        mkdir state; cp /sys/devices/system/cpu/vulnerabilities/* /proc/cmdline state
        exit 3
    """
    outcome = bare_guest(
        each_kernel, script, programs=[tmp_path / "greet"], arguments=["nopcid"], check=False
    )
    assert (outcome.status, outcome.output) == (3, f"hello\n{each_kernel.release}\n")
    assert (outcome.results / "state/meltdown").read_text() == "Mitigation: PTI\n"
    assert "Retpolines" in (outcome.results / "state/spectre_v2").read_text()
    assert (outcome.results / "state/cmdline").read_text().endswith(" nopcid\n")


def test_a_bare_guest_that_overruns_points_to_its_console_log(kernel, bare_guest):
    with pytest.raises(MeasurementError, match=r"(?s)did not finish within 1 s.*console\.log"):
        bare_guest(kernel, "sleep 60", timeout_s=1)
