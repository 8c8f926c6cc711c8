"""A sampled frame has its right name or none, and kerntax's own probes are not drawn."""

import re
import subprocess
from collections import Counter

import pytest

from kerntax import open_recording
from kerntax.explain.profiles import load_profiles
from kerntax.stacks.own_probes import without_own_probes
from kerntax.stacks.profile import Frame
from tests.live.conftest import BUILD, PROGRAMS
from tests.live.test_bpftrace import SCRIPTS, tracing
from tests.live.test_sampler import SANITIZED, folded, share
from tests.live.watched import ping_pong

MADE_CODE = PROGRAMS / "made_code"
PROBES = r"bpf_prog_\w+_on_|bpf_trace_run|__bpf_trace_|__traceiter_"


def drawn(recording):
    (profile,) = load_profiles(recording.path, "cpu").values()
    weights = Counter()
    for stack, weight in profile.weights.items():
        weights[";".join(frame.name for frame in stack)] += weight
    return weights


@pytest.fixture
def generated(record):
    """The program gets a /tmp of its own, which goes when it exits."""

    def run(action, before=":"):
        script = f"exec 3< {MADE_CODE}; mount -t tmpfs none /tmp; {before}; exec /dev/fd/3 {action}"
        command = "unshare", "--mount", "sh", "-ec", script
        weights = folded(record(*command, passes="sample", program=SANITIZED))
        # Interrupts are left out: on a busy machine they take a large and uneven part.
        return Counter(
            {s: w for s, w in weights.items() if re.search(r"jit]$|er$|last$|stale$", s)}
        )

    return run


def test_two_functions_at_one_address_each_get_their_own_time(generated):
    weights = generated("reuse 150")
    assert share(weights, ";earlier$") == pytest.approx(0.25, abs=0.1)
    assert share(weights, ";later$") == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize(
    "before",
    [":", "echo 70000000 6 stale > /tmp/perf-$$.map; touch -d yesterday /tmp/perf-$$.map"],
    ids=["new", "left-by-another-process"],
)
def test_a_map_that_is_written_at_exit_names_the_whole_run(generated, before):
    weights = generated("late 400", before)
    assert share(weights, ";named_last$") > 0.9
    assert not share(weights, r"stale|\[jit\]")


def test_a_bpf_program_that_is_loaded_during_the_run_has_its_name(record):
    weights = folded(record(MADE_CODE, "program", 50_000, passes="sample", runs=2))
    assert share(weights, r"bpf_prog_\w+_loaded_later") > 0.5
    assert share(weights, PROBES) < 0.02


def test_a_seccomp_filter_does_not_take_the_name_of_a_bpf_program(record):
    recording = record(MADE_CODE, "filtered", 30_000, passes="sample")
    assert not share(folded(recording), "seccomp_filter;bpf_prog_[0-9a-f]{16}")
    assert share(drawn(recording), r"seccomp\w+;\[seccomp filter\]") > 0.3


def test_the_ledgers_probes_are_sampled_but_not_drawn(recorder, tmp_path):
    with ping_pong() as parent:
        options = "--duration=1s", "--frequency=1999", "--no-calibration"
        recorder("-o", tmp_path / "out", "-p", parent.pid, *options)
    recording = open_recording(tmp_path / "out")
    assert share(folded(recording), PROBES) > 0.01
    weights = drawn(recording)
    assert share(weights, "do_syscall_64") > 0.2
    assert not share(weights, PROBES)
    assert not share(folded(recording), "__pi_|__ia32_sys_|_thunk_array")


def test_a_sample_in_any_function_that_the_probes_call_is_ours():
    command = "objdump", "--syms", BUILD / "recorder/kerntax.bpf.o"
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    functions = re.findall(r" F \.text\t.* (\w+)$", symbols, re.MULTILINE)
    assert "find_cell" in functions
    stacks = [(Frame(f"bpf_prog_{'0' * 16}_{name}", "", "kernel"),) for name in functions]
    assert without_own_probes(dict(enumerate(stacks)), uprobes=False) == {}


def test_the_thunks_script_counts_our_probes_apart(recorder, tmp_path):
    """A timer seldom lands in a thunk on some CPUs, so the range is widened to the whole kernel."""
    text = (SCRIPTS / "thunks.bt").read_text().replace("__x86_indirect_thunk_array", "_stext")
    (tmp_path / "wide.bt").write_text(text.replace("__x86_return_thunk", "_etext"))
    with ping_pong() as parent, tracing(tmp_path / "wide.bt", parent.pid) as found:
        options = "--duration=1s", "--passes=ledger", "--no-calibration"
        recorder("-o", tmp_path / "out", "-p", parent.pid, *options)
    assert found["@in_probes"] > 0
    assert not re.search(r"@callers\[\n.*\n +bpf_trace_run", found["text"])
