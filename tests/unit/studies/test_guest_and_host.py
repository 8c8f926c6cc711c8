"""Where a KVM guest's CPUs run, and how its mitigations differ from its host's."""

import os
from pathlib import Path

import pytest

from kerntax import open_recording
from kerntax.collect.guest import GuestOptions, pinning, qemu
from kerntax.model.boot_schedule import schedule
from kerntax.model.modes import parse_mode
from kerntax.studies.boots import Campaign
from kerntax.studies.host_comparison import compare_with_host
from tests.live.processes import wait_until
from tests.unit.machines import KPTI, PLAIN, SKYLAKE
from tests.unit.recordings import World, write_recording


def test_each_cpu_of_a_guest_gets_one_of_the_hosts(tmp_path):
    count = min(2, len(os.sched_getaffinity(0)))
    words = qemu.command(Path("unused"), Path("unused"), [], GuestOptions(cpus=count), "tcg")
    # Stopped before its first instruction, and with a thread for each CPU, as under KVM.
    words = [*words[: words.index("-kernel")], "-S"]
    words[words.index("-accel") + 1] = "tcg,thread=multi"
    with qemu.running(words, tmp_path / "log") as process:
        wait_until(lambda: pinning.pin(process.pid, count))
        threads = Path(f"/proc/{process.pid}/task").iterdir()
        cpus = [one for one in threads if (one / "comm").read_text().startswith("CPU")]
        places = [os.sched_getaffinity(int(thread.name)) for thread in cpus]
    assert [len(place) for place in places] == [1] * count
    assert len(set.union(*places)) == count


@pytest.mark.parametrize(
    ("busy", "expected"), [(None, [3, 1, 5, 4, 2, 0]), (2, [1, 5, 4, 0, 3, 2])]
)
def test_idle_performance_cores_are_taken_first(tmp_path, busy, expected):
    for cpu, core in enumerate(["0-1", "0-1", "2-3", "2-3", "4", "5"]):
        topology = tmp_path / f"sys/devices/system/cpu/cpu{cpu}/topology"
        topology.mkdir(parents=True)
        (topology / "core_cpus_list").write_text(f"{core}\n")
    (tmp_path / "sys/devices/cpu_core").mkdir()
    (tmp_path / "sys/devices/cpu_core/cpus").write_text("0-3\n")
    assert pinning.best_first({cpu: float(cpu != busy) for cpu in range(6)}, tmp_path) == expected


def test_what_differs_from_the_host_is_named():
    assert compare_with_host([PLAIN], PLAIN) is None
    assert "the guest had pti." in compare_with_host([KPTI], PLAIN).message
    lacked, had = compare_with_host([KPTI], SKYLAKE).message.split(" and had ")
    assert "ibrs" in lacked
    assert "verw" in lacked
    assert had.startswith("retpoline")


@pytest.mark.parametrize("host", [PLAIN, KPTI])
def test_what_the_modes_switch_is_no_difference(host):
    assert compare_with_host([PLAIN, KPTI], host) is None


@pytest.mark.parametrize(("accel", "warned"), [("kvm", True), ("tcg", False)])
def test_the_recordings_keep_the_warning(tmp_path, accel, warned):
    boots = schedule([None], [parse_mode("default"), parse_mode("off")], 1)
    for one in boots:
        write_recording(tmp_path / one.folder, {one.name: World()})
    campaign = Campaign({None: None}, [], tmp_path, GuestOptions(accel=accel), finished=boots)
    guest = campaign.machine_of(boots[0])
    campaign.note_how_the_host_differs(guest)
    assert not open_recording(tmp_path / boots[0].folder).manifest.warnings
    campaign.note_how_the_host_differs(SKYLAKE)
    for one in boots:
        warnings = open_recording(tmp_path / one.folder).manifest.warnings
        assert [warning.code for warning in warnings] == ["guest-differs"] * warned
