"""The standard input that a guest's init opens, tried in the shell that it runs under."""

import os
import subprocess

import pytest

from kerntax.collect.targets.guest import initramfs
from kerntax.collect.targets.guest.standard_input import opening_command
from kerntax.model.errors import InputError


@pytest.fixture
def opened(tmp_path_factory):
    def run(descriptor, script="cat"):
        home = tmp_path_factory.mktemp("home")
        (home / "guest").mkdir()
        line = f"home={home}; {opening_command(descriptor, home)}; {script}"
        return subprocess.check_output([initramfs.busybox(), "sh", "-ec", line], timeout=60)

    return run


def test_a_file_is_read_from_where_the_caller_is_even_if_it_has_no_name(opened, tmp_path):
    path = tmp_path / "it's here"
    path.write_bytes(b"first second")
    with path.open("rb", buffering=0) as file:
        assert opened(file.fileno(), "readlink /proc/self/fd/0") == f"{path}\n".encode()
        file.seek(6)
        assert opened(file.fileno()) == opened(file.fileno()) == b"second"
        file.seek(0)
        path.unlink()
        assert opened(file.fileno()) == b"first second"


@pytest.mark.parametrize("data", [b"", b"data"])
def test_a_pipe_is_left_alone_and_stands_for_whether_it_has_data(opened, data):
    ours, theirs = os.pipe()
    os.write(theirs, data)
    answer = opened(ours, "test -p /dev/stdin; read -t 0.1 _ && echo some || echo none")
    os.close(theirs)
    assert answer == (b"some\n" if data else b"none\n")
    assert os.read(ours, 9) == data
    os.close(ours)


def test_only_devices_that_a_guest_has_too_are_taken(opened):
    with open("/dev/zero", "rb") as zero, open("/dev/full", "rb") as full:  # noqa: PTH123
        assert opened(zero.fileno(), "head -c 2") == bytes(2)
        with pytest.raises(InputError, match="a guest cannot read /dev/full"):
            opened(full.fileno())
