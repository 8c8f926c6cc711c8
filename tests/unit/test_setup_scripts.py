"""The set-up scripts, on a PATH where stand-ins for apt, dpkg and sudo log their calls."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "calls"
        self.log.touch()
        for tool in ("awk", "dirname", "env", "grep", "sed", "sort"):
            (folder / tool).symlink_to(shutil.which(tool))
        self.release = folder / "os-release"
        self.release.write_text("ID=debian\n")
        self.program("id", "echo 1000")
        self.program("sudo", f'echo "sudo" >>{self.log}; exec "$@"')
        self.program("apt-get", f'echo "apt-get $*" >>{self.log}; [ "$2" != update ]')

    def program(self, name, body):
        (self.folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.folder / name).chmod(0o755)

    def install(self, *groups, missing=(), python=sys.executable):
        self.program(
            "dpkg-query",
            f'shift 3; for name; do case " {" ".join(missing)} " in\n'
            '*" $name "*) echo "config-files $name" ;; *) echo "installed $name" ;; esac; done',
        )
        command = [SCRIPTS / "install-packages.sh", *groups]
        environment = {"PATH": self.folder, "OS_RELEASE": self.release, "PYTHON": python}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    @property
    def calls(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_nothing_is_run_or_said_when_nothing_is_missing(machine):
    result = machine.install("build", "lint", missing=["chromium"])
    assert (result.returncode, result.stdout, machine.calls) == (0, "", [])


def test_only_missing_packages_are_installed_even_if_the_update_fails(machine):
    result = machine.install("build", "lint", missing=["clang", "git"])
    assert (result.returncode, result.stdout) == (0, "Installing Debian packages: clang git\n")
    sudo, update, install = machine.calls
    assert (sudo, update) == ("sudo", "apt-get -qq update")
    assert install.endswith(" --no-remove clang git")


def test_root_needs_no_sudo(machine):
    machine.program("id", "echo 0")
    assert machine.install("lint", missing=["git"]).returncode == 0
    assert [call.split()[0] for call in machine.calls] == ["apt-get", "apt-get"]


def test_a_user_without_sudo_is_told_what_to_do(machine):
    (machine.folder / "sudo").unlink()
    result = machine.install("lint", missing=["git"])
    assert (result.returncode, machine.calls) == (1, [])
    assert "Run make as root" in result.stderr


def test_without_apt_the_needs_are_listed(machine):
    (machine.folder / "apt-get").unlink()
    result = machine.install("lint")
    assert result.returncode == 0
    assert "clang-format" in result.stderr


@pytest.mark.parametrize(
    ("release", "command"),
    [
        ("ID=fedora", "dnf install elfutils-devel glibc-static httpd-tools"),
        (
            'ID="rocky"\nID_LIKE="rhel centos fedora"',
            "dnf install elfutils-devel glibc-static httpd-tools",
        ),
        ("ID=arch", "pacman -S --needed apache glibc libelf"),
        ("ID=manjaro\nID_LIKE=arch", "pacman -S --needed apache glibc libelf"),
        (
            'ID="opensuse-leap"\nID_LIKE="suse opensuse"',
            "zypper install apache2-utils glibc-devel-static libdw-devel",
        ),
    ],
)
def test_another_distribution_is_told_its_own_names_of_what_it_lacks(machine, release, command):
    machine.release.write_text(f"{release}\n")
    lacks = "elfutils-devel|libdw-devel|libelf|glibc*|httpd-tools|apache|apache2-utils"
    for query in "rpm", "pacman":
        machine.program(query, f"for name; do :; done; case $name in {lacks}) exit 1; esac")
    result = machine.install("build", "demo")
    assert (result.returncode, machine.calls) == (0, [])
    _, advice, *more = result.stderr.splitlines()
    assert advice == f"  sudo {command}"
    assert more == ["Some are in the repositories CRB and EPEL."] * ("rhel" in release)


def test_another_distribution_hears_only_of_what_is_wrong(machine):
    machine.release.write_text("ID=fedora\n")
    machine.program("rpm", "true")
    assert machine.install("build", "demo").stderr == ""
    assert machine.install("suites").stderr == "Look elsewhere for what Debian calls: x264\n"
    machine.program("python3.9", "exit 1")
    assert "make PYTHON=" in machine.install("build", python="python3.9").stderr
