"""kerntax.h and kerntax.tick(), with and without a recorder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kerntax import get_include
from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.explain.ticks.placement import windows
from tests.live.conftest import PROGRAMS
from tests.live.test_tick_sources import counts, mode_of

STRICT = ["-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
FIRST = """#include "kerntax.h"
void finish(void);
int main(void) { int i; for (i = 0; i < 101; i++) { kerntax_tick_begin(); finish(); } return 0; }
"""
SECOND = """#include "kerntax.h"
void finish(void);
void finish(void) {
    kerntax_tick_end();
#ifdef __cplusplus
    kerntax::Tick scoped;
#else
    kerntax_tick();
    kerntax_tick_end();
#endif
}
"""

PYTHON = """
import multiprocessing, os, sys, threading
import kerntax

def work(count):
    for tick in range(count):
        with kerntax.tick():
            for _ in range(tick % 7):
                os.getppid()

if __name__ == "__main__":
    work(11)
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=work, args=(len(method),))
        child.start()
        child.join()
    with kerntax.tick():
        pid = os.fork()
    if not pid:
        work(13)
        os._exit(0)
    os.waitpid(pid, 0)
    threads = [threading.Thread(target=work, args=(2003,)) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert not {"numpy", "pandas"} & set(sys.modules)
"""


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "ticking.py"
    path.write_text(PYTHON)
    return path


def assert_silent(*command):
    for stale in ({}, {"KERNTAX_TICK_SOCKET": f"kerntax-gone-{os.getpid()}"}):
        done = subprocess.run(command, capture_output=True, env=os.environ | stale)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize(
    "compiler", ["gcc -xc -std=c99", "clang -xc -std=c99", "g++ -xc++ -std=c++11"]
)
def test_the_header_is_strict_shared_between_files_and_makes_no_syscall(record, tmp_path, compiler):
    files, program = [tmp_path / "first.c", tmp_path / "second.c"], tmp_path / "program"
    for path, text in zip(files, (FIRST, SECOND), strict=True):
        path.write_text(text)
    build = [*compiler.split(), *STRICT, f"-I{get_include()}", *files, "-o", program]
    subprocess.run([*build, "-DKERNTAX_DISABLE"], check=True)
    assert b"KERNTAX_TICK_SOCKET" not in program.read_bytes()
    subprocess.run(build, check=True)
    assert_silent(program)

    mode = mode_of(record(program, options=["--tick", "marker"], passes="bare,ledger"))
    assert [len(windows(mode, name)) for name in ("bare", "ledger")] == [202, 202]
    calls = mode.ledger().query("kind == 'syscall' and name != 'clock_gettime'")
    spans = windows(mode, "ledger")
    during = calls["start_ns"].between(spans["start_ns"].min(), spans["end_ns"].max())
    assert calls["count"][during].sum() == 0


def test_markers_work_as_another_user(record):
    # By a relative path, since that user may not enter the folders above.
    options = ["--tick", "marker", "--user", "nobody"]
    command = ["sh", "-c", '[ "$(id -un)" = nobody ] && exec ./counted_ticks 53 2 2']
    mode = mode_of(record(*command, options=options, passes="bare,ledger", cwd=PROGRAMS))
    assert [len(windows(mode, name)) for name in ("bare", "ledger")] == [212, 212]


def test_more_ticks_than_the_log_holds_are_kept_or_counted_as_lost(record):
    recording = record(
        PROGRAMS / "counted_ticks", 70001, 1, 1, options=["--tick=marker"], passes="bare"
    )
    assert len(recording.ticks()) + recording.runs["lost"].sum() == 70001


def test_the_python_marker_does_nothing_without_a_recorder(script):
    assert_silent(sys.executable, script)


def test_the_python_marker_follows_threads_forks_and_multiprocessing(record, script):
    mode = mode_of(record(sys.executable, script, options=["--tick=marker"], passes="bare,ledger"))
    expected = [4, 5, 12, 13, 2003, 2003, 2003]
    assert sorted(windows(mode, "bare").groupby("own_tid").size()) == expected
    ledger = tick_ledger(mode)
    assert sorted(ledger.ticks.groupby("thread").size()) == expected
    number, calls = ledger.ticks.groupby("thread").cumcount(), counts(ledger, "syscall", "getppid")
    forking = counts(ledger, "syscall", "clone") > 0
    assert forking.sum() == 1
    assert calls[~forking].tolist() == (number % 7)[~forking].tolist()
    assert counts(ledger, "syscall", "gettid").sum() == 0


def test_the_command_names_the_headers_folder(kerntax):
    assert (Path(kerntax("ticks", "--include-dir").stdout.strip()) / "kerntax.h").is_file()
