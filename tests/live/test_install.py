"""The wheel, a git URL and the Debian package work far from the checkout."""

import json
import os
import platform
import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GIT = ["git", "-c", f"safe.directory={ROOT}", "-c", "user.name=test", "-c", "user.email=test@test"]


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository that holds the work tree as it is now, without anything that was built."""
    folder = tmp_path_factory.mktemp("source")
    call(*GIT, "init", folder)
    call(*GIT, f"--git-dir={folder}/.git", f"--work-tree={ROOT}", "add", ".", cwd=ROOT)
    call(*GIT, "commit", "--no-gpg-sign", "--no-verify", "--message", "Snapshot", cwd=folder)
    call(*GIT, "checkout", ".", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, source)  # by way of the sdist
    (built,) = folder.glob("*.whl")
    return built


def install(venv, *arguments):
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    call(*pip, "install", "--no-compile", *arguments)


def check_main_job(venv, folder):
    if os.geteuid():
        pytest.skip("tracing needs root")
    find = "from kerntax.collect.recorder import executable; print(executable())"
    assert call(venv / "bin/python", "-c", find, cwd=folder).startswith(str(venv))

    kerntax = venv / "bin/kerntax"
    call(kerntax, "run", "--runs", "2", "-o", "out", "--", "true", cwd=folder)
    assert (folder / "out/report.html").stat().st_size
    modes = json.loads(call(kerntax, "report", "--json", "out", cwd=folder))["modes"]
    assert modes
    for mode in modes.values():
        assert mode["runs"]["ledger"] == 2
        assert "exit_group" in [row["name"] for row in mode["ledger"]]

    once = ["--quick", "--runs", "1", "--passes", "bare", "--json"]
    call(kerntax, "suite", "os", "--only", "create-threads", *once, "-o", "os", cwd=folder)
    (manifest,) = folder.glob("os/*/*/manifest.json")
    assert json.loads(manifest.read_text())["command"][0].startswith(str(venv))


def test_the_wheel_is_tagged_for_the_machine_and_carries_what_is_not_python(wheel):
    assert wheel.name.endswith(f"-py3-none-linux_{platform.machine()}.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert archive.getinfo("kerntax/bin/kerntax-record").external_attr >> 16 & 0o111 == 0o111
        assert {"kerntax/include/kerntax.h", "kerntax/collect/targets/guest/init.sh"} <= set(
            archive.namelist()
        )


def test_the_wheel_carries_the_suites_and_the_programs_that_they_run(source, wheel):
    shipped = (source / "analysis/kerntax/suites/shipped").rglob("*.*")
    programs = [path.stem for path in source.glob("tools/workloads/*.c")]
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        assert {"kerntax/suites/shipped/ml.toml", "kerntax/bin/workloads/many_cpus.so"} <= names
        assert {str(path.relative_to(source / "analysis")) for path in shipped} <= names
        assert "tick_sim" in programs
        for program in programs:
            assert archive.getinfo(f"kerntax/bin/workloads/{program}").external_attr >> 16 & 0o100


def test_the_wheel_carries_the_json_schemas(source, wheel):
    schemas = {f"kerntax/schemas/{path.name}" for path in source.glob("analysis/kerntax/schemas/*")}
    with zipfile.ZipFile(wheel) as archive:
        assert "kerntax/schemas/compare.schema.json" in schemas
        assert schemas <= set(archive.namelist())


def test_a_wheel_and_its_declared_dependencies_do_the_main_job(wheel, tmp_path):
    install(tmp_path / "venv", wheel)
    check_main_job(tmp_path / "venv", tmp_path)


def test_a_git_url_does_the_main_job(source, tmp_path):
    venv = tmp_path / "venv"
    install(venv, "--no-deps", f"git+file://{source}")
    # Borrowing the dependencies saves installing them twice. Their folder's own .pth files, which
    # point at the checkout, are not read.
    (site,) = venv.glob("lib/python*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    check_main_job(venv, tmp_path)


def test_the_debian_package_is_whole_and_names_no_folder_of_the_build(wheel, tmp_path):
    """Without its dependencies, to be quick. tests/bench/package.py installs the whole."""
    build = [sys.executable, "-m", "scripts.debian_package", "--wheel", wheel, tmp_path]
    call(*build, cwd=ROOT, env=os.environ | {"PIP_NO_DEPS": "1"}, umask=0o077)
    (package,) = tmp_path.glob("kerntax_*.deb")
    python = Path("/usr/bin/python3").resolve().name
    assert call("dpkg-deb", "--field", package, "Depends").startswith(f"{python}, libc6 (>= 2.")
    for line in call("dpkg-deb", "--contents", package).splitlines():
        assert re.match(r"(l|[-d]rw.r-.r-.)\S* root/root ", line)
    root = tmp_path / "root"
    call("dpkg-deb", "--extract", package, root)
    found = subprocess.run(["grep", "-rlF", "kerntax-deb-", root], capture_output=True)
    assert (found.returncode, found.stdout) == (1, b"")

    program, home = root / "usr/bin/kerntax", root / "usr/lib/kerntax"
    assert program.read_text().startswith("#!/usr/lib/kerntax/bin/python\n")
    assert call(home / "bin/python", program, "--version", cwd="/").startswith("kerntax ")
    assert "--passes" in call(root / "usr/bin/kerntax-record", "--help")
    assert "--passes" in call("man", "-M", root / "usr/share/man", "kerntax-run")
    for name in "include/kerntax.h", "share/zsh/vendor-completions/_kerntax":
        assert "kerntax" in (root / "usr" / name).read_text()
    assert len(list(home.rglob("*.py"))) == len(list(home.rglob("*.pyc")))


def test_missing_build_tools_are_named_with_their_packages(source, tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source]
    environment = os.environ | {"PATH": str(tmp_path)}
    result = subprocess.run(build, env=environment, capture_output=True, text=True)
    assert result.returncode
    assert "building the recorder needs make, gcc, clang" in result.stdout + result.stderr
    assert "apt-get install bpftool clang" in result.stdout + result.stderr
