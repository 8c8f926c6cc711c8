"""The functions of real Go, Java, Node and Python programs, and the flags that those need."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kerntax import open_recording
from kerntax.explain.profiles import load_profiles
from kerntax.stacks.runtimes import JAVA_FLAGS, JAVA_STACK_FLAG, NODE_FLAGS
from tests.live.runtimes import PYTHON, SOURCES, by_process, named_shares
from tests.live.test_sampler import SANITIZED, share

DEBIANS_GO = Path("/usr/lib/go/bin/go")


@pytest.fixture
def profile(record, tmp_path):
    """The map that the runtime leaves in /tmp is removed."""

    def run(*command, **keywords):
        script = 'echo $$ > pid; exec "$@"'
        try:
            recording = record(
                "sh", "-c", script, "-", *command, passes="sample", cwd=tmp_path, **keywords
            )
        finally:
            Path(f"/tmp/perf-{int((tmp_path / 'pid').read_text())}.map").unlink(missing_ok=True)
        (found,) = load_profiles(recording.path, "cpu").values()
        return found

    return run


def advice(profile):
    codes = "jit-unnamed", "runtime-flag"
    return " ".join(notice.message for notice in profile.notices if notice.code in codes)


def weights_of(profile):
    return max(by_process(profile).values(), key=lambda weights: weights.total())


@pytest.mark.parametrize("go", ["go", DEBIANS_GO], ids=["first-in-path", "debians"])
@pytest.mark.parametrize("with_c", [False, True], ids=["plain", "cgo-pie"])
def test_a_stripped_go_program_has_its_names(profile, tmp_path, go, with_c):
    more = ("-buildmode=pie", "busy.go", "with_c.go") if with_c else ("busy.go",)
    environment = {name: value for name, value in os.environ.items() if name != "GOROOT"}
    command = go, "build", "-ldflags=-s -w", "-o", tmp_path / "busy", *more
    subprocess.run(command, cwd=SOURCES, env=environment, check=True)
    found = profile(tmp_path / "busy", program=SANITIZED)
    pattern = r"^runtime\.goexit;runtime\.main;(main\.main;)?main\.\(\*counter\)\.spin$"
    assert share(weights_of(found), pattern) > 0.6
    assert found.truncated < 0.2 * found.total


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-d", folder, SOURCES / "Busy.java"], check=True)
    return folder


def test_java_with_its_flags_has_names_that_last(profile, classes):
    whole_calls = "-XX:CompileCommand=dontinline,Busy*::*"
    flags = *JAVA_FLAGS, JAVA_STACK_FLAG, whole_calls
    found = profile("java", *flags, "-cp", classes, "Busy", 10_000)
    assert named_shares(found)[0] > 0.95
    assert (
        share(weights_of(found), r"Busy\$\$Lambda\.applyAsLong\(int\);.*Busy\.spin\(int\)$") > 0.1
    )
    assert not share(weights_of(found), r"/0x|\$\$Lambda\$")
    assert not advice(found)


@pytest.mark.parametrize(
    ("flags", "lacking"), [((), JAVA_FLAGS[1]), (JAVA_FLAGS, JAVA_STACK_FLAG)], ids=["all", "one"]
)
def test_java_is_told_which_flag_it_lacks(profile, classes, flags, lacking):
    said = advice(profile("java", *flags, "-cp", classes, "Busy", 5000))
    assert lacking in said
    assert not [flag for flag in flags if flag in said]


def test_a_running_java_is_named_by_jcmd(recorder, classes, tmp_path):
    command = "java", JAVA_STACK_FLAG, "-XX:+PrintCompilation", "-cp", classes, "Busy", "9" * 9
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(command, stdout=log) as java,
    ):
        try:
            script = r"until grep -q ' 4 .*Busy::spin' log; do sleep 0.1; done"
            subprocess.run(["sh", "-c", script], cwd=tmp_path, check=True, timeout=60)
            subprocess.run(["jcmd", str(java.pid), "Compiler.perfmap"], check=True)
            options = "--duration=300ms", "--passes=sample", "--no-calibration"
            recorder("-o", tmp_path / "out", "-p", java.pid, *options)
        finally:
            java.terminate()
            Path(f"/tmp/perf-{java.pid}.map").unlink(missing_ok=True)
    assert any("Busy." in name for name in open_recording(tmp_path / "out").stacks()["name"])


def test_node_with_its_flags_has_one_frame_for_all_of_a_functions_tiers(profile):
    found = profile("node", *NODE_FLAGS, SOURCES / "busy.js", 5000)
    names = {frame.name for stack in found.weights for frame in stack if frame.module == "[jit]"}
    assert {re.sub(r"(:\d+)+$", "", name) for name in names if "spin " in name} == {
        f"JS:spin {SOURCES}/busy.js"
    }
    assert share(weights_of(found), r"JS:[^;]*busy\.js") > 0.5
    assert not share(weights_of(found), r"\[jit\]$") > 0.05
    assert not advice(found)


def test_a_stripped_node_has_its_built_in_functions_from_its_map(profile, tmp_path):
    """Debian's is stripped already, and has them in a library."""
    subprocess.run(["strip", "-o", tmp_path / "node", shutil.which("node")], check=True)
    found = profile(tmp_path / "node", *NODE_FLAGS, SOURCES / "busy.js", 2000)
    assert share(weights_of(found), r"Builtins_JSEntry.*;JS:spin ") > 0.05
    assert share(weights_of(found), r"\[(node|libnode[^+]*)\]$") < 0.01


def test_node_is_told_its_flags(profile):
    assert " ".join(NODE_FLAGS) in advice(profile("node", SOURCES / "busy.js", 3000))


@pytest.fixture
def python():
    if not PYTHON.exists():
        pytest.skip("there is no Python 3.12 or later: run `make python`")
    return PYTHON


def test_python_with_its_trampolines_has_its_functions_in_the_stacks(profile, python):
    found = profile(python, "-X", "perf", SOURCES / "busy.py", 4000)
    pattern = r"py::<module>:.*;py::work:[^;]*busy\.py;.*py::spin:[^;]*busy\.py;"
    assert share(weights_of(found), pattern) > 0.7
    assert not advice(found)


def test_a_report_and_a_comparison_tell_python_its_flag(record, kerntax, python):
    path = record(python, SOURCES / "busy.py", 500, passes="bare,sample", runs=2).path
    assert "-X perf" in " ".join(kerntax("report", path).stdout.split())
    copy = shutil.copytree(path, path.with_name("copy"))
    assert "-X perf" in kerntax("compare", "--json", f"a={path}", f"b={copy}").stdout
