"""--reboot, on a guest with a real GRUB and kexec. tests/bench/lab.py has the slower cases."""

from pathlib import PurePosixPath

import pytest

from kerntax.collect.targets.faults import BootError
from kerntax.collect.targets.ssh.booting import own_machine
from kerntax.collect.targets.ssh.booting.options import RebootOptions
from kerntax.collect.targets.ssh.booting.rebooter import HostRebooter
from kerntax.collect.targets.ssh.connection import Connection
from kerntax.machine.mitigations.detect import in_force
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.modes import parse_mode
from tests.guest import lab
from tests.guest.lab_campaigns import (
    PANICS,
    await_stall,
    boots_in,
    finish,
    once_in,
    start,
    state_of,
)

STATE, PROOF = PurePosixPath("/root/state"), PurePosixPath("/root/proof")


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with lab.running(tmp_path_factory.mktemp("lab")) as running:
        running.run('printf "# The owner\'s, with no line end" >/boot/grub/custom.cfg')
        yield running


def rebooter_for(guest, **options):
    connection = Connection(guest.name, guest.folder / "ssh_config")
    return HostRebooter(connection, RebootOptions(**options))


def test_the_controllers_own_machine_is_refused(guest, monkeypatch):
    """The controller takes the guest's identity, but for the boot id, as in a container there."""
    reading = "echo another boot id; cat /proc/version /proc/stat"
    monkeypatch.setattr(own_machine, "_read_here", lambda: guest.run(reading))
    with pytest.raises(InputError, match="lab is the machine that kerntax runs on"):
        rebooter_for(guest).begin(STATE, PROOF)


def test_a_killed_campaign_resumes_by_grub_and_leaves_the_host_as_it_was(guest, tmp_path):
    before, out = state_of(guest), tmp_path / "out"
    options = ("--mode", "default", "--mode", 'off+note=a.b="c $d"', "--boots", "1")
    workload = once_in("mitigations=off", "sleep 600")
    controller = start(guest, out, *options, workload=workload)
    await_stall(guest, controller)
    controller.kill()
    finish(controller)
    (first,) = boots_in(out).values()

    result = finish(start(guest, out, *options, workload=workload))
    assert result.returncode == 0, result.stderr
    assert "lab is back as it was" in result.stderr
    default, off = boots_in(out).values()
    assert default.boot_id == first.boot_id != off.boot_id
    assert "retpoline" in in_force(default) - in_force(off)
    for machine in default, off:
        assert machine.cmdline.startswith("BOOT_IMAGE=")
        assert '"lab.note=two words;$HOME" panic=' in machine.cmdline
    assert off.cmdline.endswith('mitigations=off "a.b=c $d"')
    assert state_of(guest) == before


def test_a_kernel_that_panics_after_a_kexec_gives_way_to_the_hosts_own(guest, tmp_path):
    before, logged = state_of(guest), len(guest.console_log.read_bytes())
    rebooter = rebooter_for(guest, method="kexec", settle_s=1)
    guest.run(f"touch {PROOF}")
    rebooter.begin(STATE, PROOF)
    rebooter.enter(Boot(1, None, (parse_mode("noretpoline"),)), tmp_path)
    assert guest.run("cat /proc/cmdline").split()[-1] == "nospectre_v2"
    assert rebooter.caveats()[0].code == "kexec"

    guest.run(f"rm {PROOF}")  # as if a rival had taken it over, or its name meant another machine
    with pytest.raises(MeasurementError, match="not the machine that this command holds"):
        rebooter.enter(Boot(2, None, (parse_mode("off"),)), tmp_path)
    guest.run(f"touch {PROOF}")

    with pytest.raises(BootError, match="fell back to its own boot"):
        rebooter.enter(Boot(2, None, (parse_mode(PANICS),)), tmp_path)
    log = guest.console_log.read_bytes()[logged:]
    assert log.count(b"clean shutdown\r\nWill now restart with kexec") == 2
    assert log.count(b"Kernel panic - not syncing") == log.count(b"Booting `Debian") == 1
    assert "back as it was" in rebooter.restore()
    assert state_of(guest) == before
    assert guest.run(f"ls -A {STATE}") == ""
