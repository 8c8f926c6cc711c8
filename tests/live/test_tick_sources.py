"""Every source of ticks gives each tick its exact counts, or a clear error."""

import subprocess

import pytest

from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.explain.ticks.placement import windows
from kerntax.recording import load_modes
from tests.live.conftest import PROGRAMS

COUNTED = PROGRAMS / "counted_ticks"
TICKS = 211

CPP = """
#include <sys/syscall.h>
#include <unistd.h>
namespace game { struct World { void update(int tick); }; }
__attribute__((noinline)) void game::World::update(int tick)
{
    for (int i = 0; i < tick % 7; i++)
        syscall(SYS_getppid);
}
int main(int argc, char **) { game::World w; for (int t = 0; t < 29 + argc; t++) w.update(t); }
"""

# Each call is on a new goroutine, whose stack is too small for all but the first of these frames.
GO = """
package main

//go:noinline
func touch(room []byte) { room[0]++ }

//go:noinline
func small() { var room [16]byte; touch(room[:]) }

//go:noinline
func large() { var room [3 << 10]byte; touch(room[:]) }

//go:noinline
func huge() { var room [32 << 10]byte; touch(room[:]) }

func main() {
    done := make(chan bool)
    for i := 0; i < 101; i++ {
        for _, step := range []func(){small, large, huge} {
            go func(step func()) { step(); done <- true }(step)
            <-done
        }
    }
}
"""


def mode_of(recording):
    return load_modes([(None, recording.path)])[0]


def counts(ledger, kind, name):
    rows = ledger.rows
    rows = rows[rows["own"] & (rows["kind"] == kind) & (rows["name"] == name)]
    return rows.groupby("at")["count"].sum().reindex(ledger.ticks.index, fill_value=0)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("marker", marks=pytest.mark.quick),
        "syscall:getpgid",
        f"uprobe:{COUNTED}:begin_tick",
        f"usdt:{COUNTED}:counted:tick",
    ],
    ids=lambda source: source.partition(":")[0],
)
def test_each_tick_of_each_thread_and_process_has_its_exact_counts(record, source):
    mode = mode_of(record(COUNTED, TICKS, 3, 2, options=["--tick", source], passes="bare,ledger"))
    ledger = tick_ledger(mode)
    assert ledger.ticks.groupby("thread").size().tolist() == [TICKS] * 6
    number = ledger.ticks.groupby("thread").cumcount()
    assert counts(ledger, "syscall", "getppid").tolist() == (number % 7).tolist()
    assert set(counts(ledger, "syscall", "getpgid")) == {1}
    # The first ticks also fault in the code, and a uprobe's first hit may connect the marker.
    later = number > 7
    assert counts(ledger, "fault", "minor")[later].tolist() == (number % 5)[later].tolist()
    own = ledger.rows[ledger.rows["own"]].groupby("at")["time_ns"].sum()
    assert own.to_numpy() == pytest.approx(ledger.ticks["time_ns"].to_numpy(), abs=1)
    assert len(windows(mode, "bare" if source == "marker" else "ticks")) == 6 * TICKS


@pytest.mark.parametrize("name", ["game::World::update", "_ZN4game5World6updateEi"])
def test_a_uprobe_takes_a_cpp_name(record, tmp_path, name):
    program = tmp_path / "game"
    subprocess.run(["g++", "-O1", "-xc++", "-", "-o", program], input=CPP, text=True, check=True)
    mode = mode_of(record(program, options=["--tick", f"uprobe:{program}:{name}"]))
    found = counts(tick_ledger(mode), "syscall", "getppid")
    assert found.tolist() == [tick % 7 for tick in range(29)]


def test_a_go_function_that_grows_its_stack_ticks_once_a_call(record, tmp_path):
    (tmp_path / "main.go").write_text(GO)
    subprocess.run(["go", "build", "-o", "app", "main.go"], cwd=tmp_path, check=True)
    for name in "small", "large", "huge":
        options = ["--tick", f"uprobe:{tmp_path}/app:main.{name}"]
        recording = record("env", "GOMAXPROCS=2", tmp_path / "app", options=options, passes="ticks")
        found = recording.ticks()
        # Each thread's first call only starts a tick, and a thread with one call has none.
        assert 90 <= len(found) <= 101 - found["own_tid"].nunique()


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("frames", 2, "marker, syscall:NAME"),
        ("uprobe:only-a-binary", 2, "uprobe:BINARY:SYMBOL"),
        ("syscall:no_such_call", 2, "no syscall 'no_such_call'"),
        ("syscall:reboot", 1, "hit syscall:reboot twice"),
        ("uprobe:/no/such/file:main", 2, "no program or library '/no/such/file'"),
        (f"uprobe:{COUNTED}:absent", 2, "no function 'absent'"),
        (f"uprobe:{__file__}:main", 2, "no function 'main'"),
        (f"usdt:{COUNTED}:counted:absent", 2, "no USDT probe counted:absent"),
        (f"usdt:{__file__}:counted:tick", 2, "is not a program or library"),
        ("marker", 1, "marked no tick"),
        ("log:quake", 2, "'quake' is no log format"),
        ("log:table:/no/such/log", 1, "cannot read the tick log"),
        (f"log:table:{__file__}", 1, "did not write to the tick log"),
    ],
)
def test_a_bad_source_is_refused(recorder, tmp_path, source, status, message):
    words = ["--runs=1", "--warmup=0", "--no-calibration", "--passes=ledger", "--tick", source]
    result = recorder("-o", tmp_path / "out", *words, "--", "true", status=status)
    assert message in result.stderr
