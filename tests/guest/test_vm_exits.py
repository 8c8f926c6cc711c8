"""Virtual machines in the ledger, under a real kvm_amd."""

import json

import pytest

from kerntax import open_recording
from kerntax.explain.profiles import load_profiles
from kerntax.model.states import GUEST_CODE, Kind
from tests.guest import kvm
from tests.ledgers import assert_states_add_up, count, time_ns, total

RECORD = "kerntax-record --runs 1 --warmup 0 --no-calibration --max-threads 64"
DELAY_NS, TAIL_NS, ENDLESS = 1_000_000, 300_000_000, -1
# Whichever run comes first loads KVM's modules, a moment before its guest starts.
LATE = f"[ -e /dev/kvm ] || {{ {kvm.LOAD}; sleep 0.5; }}"
SCRIPT = f"""
    {RECORD} --passes ledger -o exits --pairing rounds \\
        --command 'plain={LATE}; tiny_vm 1009 2003' \\
        --command 'delayed={LATE}; tiny_vm 1009 2003 {DELAY_NS} 0 {TAIL_NS}'
    {RECORD} --passes ledger -o surprise --runs 3 -- \\
        sh -c '[ ! -e /tmp/again ] || tiny_vm 101 211; touch /tmp/again'
    tiny_vm 0 0 0 {ENDLESS} &
    {RECORD} --passes ledger,sample -o window -p $! --duration 1s
    kill $!
    mkfifo /tmp/cue
    sh -c 'read cue </tmp/cue; exec tiny_vm 211 307' &
    kerntax-record --count --duty 100 -p $! | {{ read ready; echo >/tmp/cue; cat; }} >top
"""


@pytest.fixture(scope="module")
def results(kernels, bare_guest):
    options = {"programs": kvm.PROGRAMS, "files": kvm.modules(kernels[-1]), "cpu": kvm.CPU}
    return bare_guest(kernels[-1], SCRIPT, **options).results


def ledger_of(results, label):
    recording = open_recording(results / "exits")
    return recording.ledger(recording.runs.index[recording.runs["mode"].str.contains(label)])


@pytest.mark.parametrize("label", ["plain", "delayed"])
def test_counts_are_exact(results, label):
    ledger = ledger_of(results, label)
    to_user, in_kernel = (ledger[ledger["other"] == other] for other in ("to user", ""))
    assert count(to_user, "vmexit", "io") == count(ledger, "vmexit", "io") == 1009
    assert count(in_kernel, "vmexit", "cpuid") == count(ledger, "vmexit", "cpuid") == 2003
    assert count(to_user, "vmexit", "hlt") == 1
    assert time_ns(in_kernel, "vmexit", "io") == 0
    assert time_ns(in_kernel, "vmexit", "cpuid") <= total(ledger, "to_entry_ns", "vmexit", "cpuid")
    assert count(ledger, "guest") == count(ledger, "vmexit")
    assert count(ledger, "vmexit", "unreported") == 0
    assert_states_add_up(open_recording(results / "exits"))


def test_a_delay_in_the_handler_is_booked_to_its_exit(results):
    ledger, planted_ns = ledger_of(results, "delayed"), 1009 * DELAY_NS
    handlers = ledger[ledger["other"] == "handler"]
    assert set(handlers["name"]) == {"io"}
    assert total(ledger, "to_entry_ns", "vmexit", "io") >= planted_ns
    # The delay goes by the clock, so interrupts and other tasks take their part of it.
    elsewhere_ns = sum(time_ns(ledger, kind) for kind in ("irq", "softirq", "runqueue"))
    assert time_ns(handlers, "vmexit") + elsewhere_ns >= planted_ns
    assert time_ns(handlers, "vmexit") > planted_ns / 2


def test_what_follows_the_last_exit_is_user_code(results):
    ledger = ledger_of(results, "delayed")
    assert time_ns(ledger, "user") > TAIL_NS / 3
    assert total(ledger, "to_entry_ns", "vmexit", "hlt") == 0
    assert count(ledger[ledger["other"] == "handler"], "vmexit") == 0
    assert set(ledger.query("kind == 'user'")["other"]) == {""}


def test_a_guest_that_the_first_run_lacked(results):
    recording = open_recording(results / "surprise")
    first, second, third = (recording.ledger([run]) for run in recording.runs.index)
    assert count(first, "guest") == 0
    assert count(second, "vmexit") == count(second, "guest") >= 101 + 211 + 1
    assert (count(third, "vmexit", "io"), count(third, "vmexit", "cpuid")) == (101, 211)
    assert "late-kvm" in {warning.code for warning in recording.manifest.warnings}


def test_a_window_that_opens_in_the_guest(results):
    recording = open_recording(results / "window")
    ledger = recording.ledger()
    assert time_ns(ledger, "guest") > 5 * (time_ns(ledger, "syscall") + time_ns(ledger, "user"))
    assert count(ledger, "vmexit", "interrupt") > 0.9 * count(ledger, "vmexit") > 0
    assert count(ledger, "vmexit", "unreported") == 0
    assert recording.manifest.guests


def test_samples_in_the_guest_have_its_frame(results):
    (profile,) = load_profiles(results / "window", "cpu").values()
    in_guest = profile.parts[GUEST_CODE]
    assert sum(in_guest.values()) > sum(profile.weights.values()) / 2
    assert {stack[-1].name for stack in in_guest} == {"[guest]"}
    assert Kind.SYSCALL.state("guest") not in profile.parts


def test_the_report_lists_the_exits(results, kerntax):
    modes = json.loads(kerntax("report", "--json", results / "exits").stdout)["modes"]
    found = {(one["name"], one["to_user"]): one["count"] for one in modes["delayed"]["exits"]}
    assert (found["io", True], found["cpuid", False]) == (1009, 2003)
    assert ("io", False) not in found


def test_top_counts_them(results):
    *windows, _ = map(json.loads, (results / "top").read_text().splitlines())
    rows = [row for window in windows for row in window["rows"]]
    assert {row["name"] for row in rows if row["vm_exits"]} == {"tiny_vm"}
    assert sum(row["vm_user_exits"] for row in rows) == 211 + 1
    assert sum(row["vm_exits"] for row in rows) >= 211 + 307 + 1
