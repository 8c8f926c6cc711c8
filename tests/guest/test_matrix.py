"""Workloads with known counts on a range of kernels, held to the table in the manual.

`make matrix` runs this on every kernel, and `make test` on the oldest, which no other test boots.
"""

import json
import os

import pytest

from kerntax import open_recording
from kerntax.model.architectures import X86_64
from tests.chains import check_chains, check_other_passes
from tests.conftest import ROOT
from tests.guest.kernels import FOLDER, every_kernel, unpacked
from tests.ledgers import (
    assert_each_munmap_flushed,
    assert_sides_keep_their_counts,
    assert_states_add_up,
    count,
    time_ns,
    with_filters,
)


def manuals_row(kernel):
    """What the manual says works on this kernel, or None if it does not list it."""
    lines = (ROOT / "docs/reference/kernels.md").read_text().splitlines()
    table = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"]
    for series, architecture, *cells in table[2:]:
        if kernel.label in series.split(", ") and architecture == kernel.architecture.name:
            return dict(zip(table[0][2:], cells, strict=True))
    return None


def name_of(kernel):
    return f"{kernel.label}-{kernel.architecture.name}" if kernel else "none"


def build_for(kernel):
    return ROOT / ("build" if kernel.architecture is X86_64 else "build/arm64")


RECORDING = "Counts, stacks, ticks"
CHOSEN = every_kernel() if os.environ.get("KERNTAX_MATRIX") else unpacked(FOLDER / "oldest")
TOO_OLD = [kernel for kernel in CHOSEN if (manuals_row(kernel) or {}).get(RECORDING) == "no"]
KERNELS = [kernel for kernel in CHOSEN if kernel not in TOO_OLD]
PROGRAMS = "events", "counted_ticks", "kernel_work", "chains-static"
CALLS = {"threads": 3, "forks": 4, "exec_from_thread": 3, "signals": 1, "seccomp": 1}
RECORD = "kerntax-record --no-calibration --max-threads 64"
ONCE = f"{RECORD} --runs 1 --warmup 0"
# A link gives its name to the process, which keeps the workloads of one recording apart.
SCRIPT = f"""
    mkdir -p /dev/pts /sys/fs/cgroup/job
    mount -t devpts none /dev/pts
    for name in storm filter shootdowns; do ln -s events /bin/$name; done
    export events=/bin/events STORM_NS=500000
    {ONCE} --passes ledger --tick uprobe:/bin/counted_ticks:begin_tick -o counts -- sh -ec '
        {"; ".join(f"$events {action} 211" for action in CALLS)}
        storm storm 20011; filter slow_filter 5003; shootdowns shootdowns 101
        kernel_work lines 101; counted_ticks 29 2 1; $THIRTY_TWO_BITS; exit'
    {ONCE} --passes sample,tax,offcpu -o stacks -- sh -ec '
        chains-static 100 asleep syscalls faults thread sparse; kernel_work mutex 3; exit'
    {ONCE} --passes ledger -o sliced --pairing slices --warmup 1 \\
        --command 'a=events syscalls 3001' --command 'b=events syscalls 6007 > printed'

    mkfifo /tmp/orders /tmp/done
    sh -c 'echo $$ > /sys/fs/cgroup/job/cgroup.procs; exec sh /tmp/orders' &
    exec 3> /tmp/orders
    run() {{ echo "$1; echo > /tmp/done" >&3; read line < /tmp/done; }}
    {RECORD} --progress-lines --passes ledger --cgroup /sys/fs/cgroup/job -o attached 2> said &
    until grep -qs attached: said; do kill -0 $!; sleep 0.2; done
    run 'events forks 211'
    kill $!
    wait $!

    kerntax-record --count --duty 100 > top &
    until [ "$(cat top | wc -l)" -ge 2 ]; do kill -0 $!; sleep 0.2; done
    run 'storm syscalls 10007'
    lines=$(cat top | wc -l)
    until [ "$(cat top | wc -l)" -ge $((lines + 2)) ]; do kill -0 $!; sleep 0.2; done
    kill $!
"""


@pytest.fixture(scope="module", params=KERNELS or [None], ids=name_of)
def kernel(request):
    if not request.param:
        pytest.skip("no kernel is unpacked in build/kernels/oldest: run `make kernels`")
    return request.param


@pytest.fixture(scope="module")
def results(kernel, bare_guest):
    build = build_for(kernel)
    compat = "i386" if kernel.architecture is X86_64 else "arm32"
    programs = [build / "programs" / name for name in (*PROGRAMS, compat)]
    script = f"export THIRTY_TWO_BITS={compat}\n{SCRIPT}"
    programs.append(build / "kerntax-record")
    return bare_guest(kernel, script, programs=programs, cpus=2, timeout_s=900).results


@pytest.fixture(scope="module")
def counts(results):
    return open_recording(results / "counts")


def rows_of(recording, *processes, ledger=None):
    ledger = recording.ledger() if ledger is None else ledger
    threads = recording.threads()
    return ledger[ledger["thread"].isin(threads["thread"][threads["process"].isin(processes)])]


def test_syscalls_of_threads_children_handlers_and_32_bit_code(counts):
    ours = rows_of(counts, "events", "exe")
    assert count(ours, "syscall", "getppid") == 211 * sum(CALLS.values())
    assert count(ours, "denied", "getuid") == 211
    assert count(rows_of(counts, "i386", "arm32"), "syscall", "getppid") == 1009
    assert_states_add_up(counts)


def test_syscalls_and_faults_under_a_storm_of_interrupts(counts):
    storm = rows_of(counts, "storm")
    assert count(storm, "syscall", "getppid") == 20011
    assert 20011 <= count(storm, "fault", "minor") < 20011 + 100
    timer = storm[(storm["kind"] == "irq") & (storm["name"] == "local_timer")]
    assert timer["count"].sum() > 100
    assert timer["count"][~timer["from_user"]].sum() > timer["count"].sum() / 2


def test_work_items(counts):
    (items,) = counts.runs["kworkers"]
    assert {row["function"]: row["count"] for row in items}["flush_to_ldisc"] == 101


def test_ticks_from_a_uprobe(counts):
    assert counts.ticks().groupby("thread").size().tolist() == [29, 29]


def test_stacks_are_whole(results):
    recording = open_recording(results / "stacks")
    check_chains(recording, ["thread", "sparse"])
    check_other_passes(recording)


def test_sides_in_slices(results):
    assert_sides_keep_their_counts(open_recording(results / "sliced"))


def test_attaching_to_a_cgroup(results):
    recording = open_recording(results / "attached")
    assert count(recording.ledger(), "syscall", "getppid") == 211 * CALLS["forks"]
    # The shell's call is found in its registers. It is counted where it began, before the window.
    assert time_ns(recording.ledger(), "blocked", "read") > 0


def test_the_counters_of_top(results):
    _, *windows = map(json.loads, (results / "top").read_text().splitlines())
    rows = [row for window in windows for row in window["rows"] if row["name"] == "storm"]
    assert 10007 <= sum(row["syscalls"] for row in rows) < 10007 + 50


def sees_flushes(counts):
    ledger = rows_of(counts, "shootdowns")
    if not count(ledger, "tlb"):
        assert (
            "tlb_flushes" in json.loads((counts.path / "manifest.json").read_text())["unobserved"]
        )
        return False
    assert_each_munmap_flushed(ledger, 101)
    return True


def sees_filters(counts):
    ledger = rows_of(counts, "filter", ledger=with_filters(counts))
    if "unseen-seccomp" in {warning.code for warning in counts.manifest.warnings}:
        return False
    timer = rows_of(counts, "filter").query("kind == 'irq' and name == 'local_timer'")
    in_filter = timer["count"][timer["other"] == "kernel: seccomp"].sum()
    assert in_filter > 3 * timer["count"][timer["from_user"]].sum()
    assert time_ns(ledger, "kernel", "seccomp") > 0
    return True


def sees_locks(results):
    locks = open_recording(results / "stacks").runs.set_index("pass").at["sample", "locks"]
    if locks is None:
        return False
    assert sum(row["count"] for row in locks if row["function"] == "n_tty_read") >= 3
    return True


def test_the_manual_says_what_this_kernel_shows(kernel, results, counts):
    seen = {
        RECORDING: True,
        "TLB flushes": sees_flushes(counts),
        "Seccomp time": sees_filters(counts),
        "Lock waits": sees_locks(results),
        "Scheduler time": time_ns(counts.ledger(), "switch", "schedule") > 0,
    }
    assert manuals_row(kernel) == {name: "yes" if works else "no" for name, works in seen.items()}


if TOO_OLD:  # an empty list of parameters would be a skip

    @pytest.mark.parametrize("old_kernel", TOO_OLD, ids=name_of)
    def test_a_kernel_that_is_too_old_is_refused(old_kernel, bare_guest):
        script = f"""
            {ONCE} -o out -- true 2> record || echo $? >> record
            kerntax-record --count 2> count || echo $? >> count
            {ONCE} --passes bare -o bare -- true
        """
        programs = [build_for(old_kernel) / "kerntax-record"]
        results = bare_guest(old_kernel, script, programs=programs).results
        for name in "record", "count":
            said = (results / name).read_text()
            assert "They need Linux 5.15 or later" in said and said.endswith("\n1\n")
        assert not (results / "out").exists()
        assert open_recording(results / "bare").runs["pass"].tolist() == ["bare"]
