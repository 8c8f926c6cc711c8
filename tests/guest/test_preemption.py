"""The ledger where the kernel preempts its own code: with preempt=full, and on PREEMPT_RT."""

import pytest

from kerntax import open_recording
from tests.guest.test_ledger import CALLS, PROGRAMS, RECORD
from tests.ledgers import assert_preempter_is_exact, assert_states_add_up, count

EVERY_ACTION = "; ".join(f"$events {action} 211" for action in CALLS)
SCRIPT = f"""
    export events=$(which events)
    (uname -v; dmesg | grep 'Dynamic Preempt' || true) > preemption.txt
    {RECORD} --passes ledger --cpus 0 -o raw -- \\
        sh -ec 'events preempts 211; {EVERY_ACTION}; exit'
    KERNTAX_PERF_HOOKS=1 {RECORD} --passes ledger --cpus 0 -o perf -- events preempts 211
"""


@pytest.fixture(scope="module", params=["full", "realtime"])
def results(request, bare_guest):
    if request.param == "full":
        kernel, arguments = request.getfixturevalue("kernels")[-1], ["preempt=full"]
    else:
        kernel, arguments = request.getfixturevalue("realtime_kernel"), []
    folder = bare_guest(kernel, SCRIPT, programs=PROGRAMS, arguments=arguments).results
    in_force = "Dynamic Preempt: full" if arguments else "PREEMPT_RT"
    assert in_force in (folder / "preemption.txt").read_text()
    return folder


def test_counts_are_exact(results):
    recording = open_recording(results / "raw")
    ledger, threads = recording.ledger(), recording.threads()
    ours = ledger[ledger["thread"].isin(threads.query("process != 'sh'")["thread"])]
    assert count(ours, "syscall", "getppid") == 211 * (1 + sum(CALLS.values()))
    assert count(ours, "denied") == count(ours, "denied", "getuid") == 211
    assert_states_add_up(recording)


@pytest.mark.parametrize("hooks", ["raw", "perf"])
def test_a_task_that_preempts_probes_and_softirqs_loses_nothing(results, hooks):
    recording = open_recording(results / hooks)
    assert count(recording.ledger(), "runqueue", "preempter") > 100
    assert_preempter_is_exact(recording, 211)
