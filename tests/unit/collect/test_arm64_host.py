"""Which recorder and programs a host is sent, given what it says of itself."""

from types import SimpleNamespace

import pytest

from kerntax.collect.targets.ssh import target
from kerntax.collect.targets.ssh.target import HostOptions, HostTarget
from kerntax.files import bundled
from kerntax.model.errors import InputError
from kerntax.studies.command import CommandSeries, check_request, recorder_on
from tests.unit.collect.test_arm64_guest import elf, write
from tests.unit.machines import NEOVERSE_N1
from tests.unit.studies.test_turns import request_with


@pytest.fixture
def host(tmp_path, monkeypatch):
    """`host(uname)`, seen from a checkout in which nothing is built."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bundled, "_PACKAGE", tmp_path / "analysis/kerntax")
    monkeypatch.setattr(target, "read_host", lambda _: NEOVERSE_N1)
    monkeypatch.setattr(HostTarget, "put", lambda _, path: path)

    def answering(uname):
        connection = SimpleNamespace(
            destination="lab", checked=lambda *_: f"{uname}\nid\n0\n0\n/bin"
        )
        return HostTarget(connection, HostOptions())

    return answering


def test_an_arm64_host_gets_its_own_recorder_once_that_is_built(tmp_path, host):
    with pytest.raises(InputError, match=r"lab is an aarch64 machine, and .* run `make arm64`"):
        host("aarch64")
    built = write(tmp_path / "build/arm64/kerntax-record", elf())
    assert recorder_on(host("aarch64"))[0] == str(built)


@pytest.mark.parametrize("uname", ["riscv64", "i686", "armv7l"])
def test_a_host_that_has_no_recorder_is_refused(host, uname):
    with pytest.raises(InputError, match=f"{uname} machine: kerntax needs x86_64 or aarch64"):
        host(uname)


def test_it_is_given_no_mode_or_program_of_x86s(tmp_path, host):
    write(tmp_path / "build/arm64/kerntax-record", elf())
    write(tmp_path / "benchmark", elf(62))
    with pytest.raises(InputError, match="no mode 'nopti' on arm64"):
        CommandSeries(host("aarch64"), request_with(output="out", mode=["nopti"]))
    with pytest.raises(InputError, match=r"benchmark is for x86, .* build it for arm64"):
        check_request(host("aarch64"), request_with().changed(["./benchmark"]))
