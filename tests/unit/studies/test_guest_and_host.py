"""Where a KVM guest's CPUs run, and how its mitigations differ from its host's."""

import os
from pathlib import Path

import pytest

from kerntax import open_recording
from kerntax.collect.targets.guest import pinning, qemu, target
from kerntax.collect.targets.guest.host_comparison import compare_with_host
from kerntax.collect.targets.guest.kernel import Kernel
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.model.options import USER_OPTIONS
from kerntax.studies.request import Request
from kerntax.studies.series import Series
from tests.live.processes import wait_until
from tests.unit.machines import KPTI, PLAIN, SKYLAKE
from tests.unit.recordings import World, write_recording


def test_each_cpu_of_a_guest_gets_one_of_the_hosts(tmp_path):
    count = min(2, len(os.sched_getaffinity(0)))
    words = qemu.command(Path("unused"), Path("unused"), [], GuestOptions(accel="tcg", cpus=count))
    # Stopped before its first instruction, and with a thread for each CPU, as under KVM.
    words = [*words[: words.index("-kernel")], "-S"]
    words[words.index("-accel") + 1] = "tcg,thread=multi"
    with qemu.running(words, tmp_path / "log") as process:
        tasks = Path(f"/proc/{process.pid}/task")

        def cpu_threads():
            return [name.parent for name in tasks.glob("*/comm") if name.read_text()[:3] == "CPU"]

        wait_until(lambda: len(cpu_threads()) == count)
        pinning.pin(process.pid, count)
        places = [os.sched_getaffinity(int(thread.name)) for thread in cpu_threads()]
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


class Written(Series):
    """Its recordings are written, with no boot."""

    def record(self, boot, report):
        write_recording(self.folder / boot.folder, {boot.name: World()})

    def recordings(self, boot):
        return [self.folder / boot.folder]


@pytest.mark.parametrize(
    ("accel", "alike", "warned"),
    [("kvm", False, True), ("kvm", True, False), ("tcg", False, False)],
)
def test_the_recordings_keep_the_warning(tmp_path, monkeypatch, accel, alike, warned):
    def host(_):
        return open_recording(tmp_path / "001-default").machine if alike else SKYLAKE

    monkeypatch.setattr(target, "read_machine", host)
    options = dict.fromkeys(option.name for option in USER_OPTIONS)
    request = Request(options | {"output": tmp_path, "mode": ["default", "off"]}, ["true"])
    kernel = Kernel("6.1", Path(os.devnull), "6.1.0", None, None, None)
    Written(target.GuestTarget([kernel], GuestOptions(accel=accel)), request).make(lambda *_: None)
    for name in "001-default", "002-off":
        warnings = open_recording(tmp_path / name).manifest.warnings
        assert [warning.code for warning in warnings] == ["guest-differs"] * warned
