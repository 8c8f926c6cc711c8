"""The bpftrace scripts, each given the PID of a process that the test made."""

import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.live.conftest import PROGRAMS, needs_two_cpus
from tests.live.watched import CALLS, CALLS_AROUND, FAULTS, cue, ping_pong, started, waiting

pytestmark = pytest.mark.usefixtures("root")
SCRIPTS = ROOT / "tools/bpftrace"
GETPPID = 110
THUNK = re.compile(r"__x86_indirect_|return_thunk|safe_ret|untrain_ret")
# In a mount namespace of its own, so that the machine's mounts stay as they are.
WITH_TRACEFS = """
[ -e /sys/kernel/tracing/events ] || mount -t tracefs tracefs /sys/kernel/tracing
[ -e /sys/kernel/debug/tracing ] || mount -t debugfs debugfs /sys/kernel/debug
exec bpftrace -B line "$@"
"""


@contextmanager
def tracing(script, pid):
    """Gives a dict, which afterwards has each line `@map[key]: value`, and the `text`."""
    command = "unshare", "--mount", "sh", "-ec", WITH_TRACEFS, "sh", SCRIPTS / script, pid
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with started(*command, **pipes) as tracer:
        said = ""
        # bpftrace prints what BEGIN said only when all the other probes are attached.
        while "Ctrl-C ends" not in said:
            line = tracer.stdout.readline()
            assert line, said
            said += line
        found = {}
        yield found
        # Version 0.17 misses a signal that comes while it is not waiting for events.
        for _ in range(30):
            tracer.send_signal(signal.SIGINT)
            try:
                text = tracer.communicate(timeout=5)[0]
                break
            except subprocess.TimeoutExpired:
                continue
    assert tracer.returncode == 0
    # A map keyed by ksym() has a line for each address, so one function's name can repeat.
    for key, n in re.findall(r"^(@.*): (\d+)$", text, re.MULTILINE):
        found[key] = found.get(key, 0) + int(n)
    found["text"] = text


def test_entries_are_counted_exactly():
    with waiting() as chosen, waiting() as other, tracing("entries.bt", chosen.pid) as found:
        cue(other)
        cue(chosen)
    assert found[f"@by_number[{GETPPID}]"] == CALLS
    assert found["@syscalls[on_cue]"] == CALLS + CALLS_AROUND
    assert found["@faults[on_cue]"] == FAULTS
    assert "Nothing matched" not in found["text"]


@needs_two_cpus
def test_flushes_name_their_sender():
    with (
        started(PROGRAMS / "events", "shootdowns", 10**12) as sender,
        tracing("tlb_flushes.bt", sender.pid) as found,
    ):
        time.sleep(2)
    assert found[f"@senders[events, {sender.pid}]"] == pytest.approx(
        found["@events[ipi_sent]"], 0.01
    )
    assert found["@events[ipi_sent]"] > 0
    assert found["@events[remote]"] > 0


def test_switches_of_address_space_are_timed():
    with ping_pong() as parent, tracing("mm_switches.bt", parent.pid) as found:
        time.sleep(0.5)
    count, mean_ns = re.search(r"\[ping_pong\]: count (\d+), average (\d+)", found["text"]).groups()
    assert int(count) > 100
    assert 0 < int(mean_ns) < 100_000


def test_thunk_samples_are_those_in_thunks(tmp_path):
    """The script also lists the function of every sample, to check its ranges against."""
    text = (SCRIPTS / "thunks.bt").read_text()
    listing = '@samples = count(); @in[ksym(reg("ip"))] = count();'
    (tmp_path / "listing.bt").write_text(text.replace("@samples = count();", listing))
    with ping_pong() as parent, tracing(tmp_path / "listing.bt", parent.pid) as found:
        time.sleep(2)
    assert found["@samples"] >= found["@in_kernel"] > found.get("@in_thunks", 0)
    expected = sum(n for key, n in found.items() if key.startswith("@in[") and THUNK.search(key))
    assert found.get("@in_thunks", 0) == expected, found["text"]
    # A timer may land in no thunk at all, so the next test makes sure of some.
    leaves = re.findall(r"@callers\[\n +(\w+)", found["text"])
    assert bool(leaves) == bool(expected) and all(map(THUNK.search, leaves)), leaves


def test_samples_in_the_chosen_range_are_given_by_caller(tmp_path):
    """On some CPUs a timer seldom lands in a thunk, so the range is widened to the whole kernel."""
    text = (SCRIPTS / "thunks.bt").read_text().replace("__x86_indirect_thunk_array", "_stext")
    (tmp_path / "wide.bt").write_text(text.replace("__x86_return_thunk", "_etext"))
    with ping_pong() as parent, tracing(tmp_path / "wide.bt", parent.pid) as found:
        time.sleep(1)
    assert found["@in_thunks"] > found["@in_kernel"] / 2
    assert re.search(r"@callers\[\n +\w+\+\d+\n +\w+", found["text"])


@pytest.mark.parametrize("script", sorted(path.name for path in SCRIPTS.glob("*.bt")))
def test_a_missing_process_is_reported(script):
    with tracing(script, int(Path("/proc/sys/kernel/pid_max").read_text()) + 1) as found:
        pass
    assert "Nothing matched" in found["text"]
