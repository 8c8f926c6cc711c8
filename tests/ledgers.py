"""Questions that tests ask of a ledger."""

from kerntax.recording import load_modes
from tests.conftest import ROOT

EVENTS = ROOT / "build" / "programs" / "events"


def total(ledger, column, kind, *names):
    """The sum of a column over a kind of state, or over some of its names."""
    rows = ledger[(ledger["kind"] == kind) & (ledger["name"].isin(names) | (not names))]
    return int(rows[column].sum())


def count(ledger, kind, *names):
    return total(ledger, "count", kind, *names)


def time_ns(ledger, kind, *names):
    return total(ledger, "time_ns", kind, *names)


def assert_states_add_up(recording):
    """Each thread's states fill its lifetime, and nothing was lost."""
    threads = recording.threads().set_index("thread").sort_index()
    lifetime_ns = threads["end_ns"] - threads["start_ns"]
    booked_ns = recording.ledger().groupby("thread")["time_ns"].sum()
    assert sorted(booked_ns.index) == sorted(lifetime_ns.index)
    assert ((booked_ns - lifetime_ns).abs() <= 0.01 * lifetime_ns).all()
    blocks = recording.ledger().groupby(["thread", "start_ns", "end_ns"], as_index=False)
    blocks = blocks["time_ns"].sum()
    assert blocks[blocks["time_ns"] > blocks["end_ns"] - blocks["start_ns"]].empty
    assert recording.runs["lost"].sum() == 0, recording.runs["losses"].tolist()


def assert_sides_keep_their_counts(recording):
    """For `events syscalls 3001` in slices with `events syscalls 6007 > printed`."""
    runs = recording.runs.query("`pass` == 'ledger'")
    assert runs["slices"].min() > 1
    calls = [count(recording.ledger([run]), "syscall", "getppid") for run in runs.index]
    assert calls == [3001 + 1, 6007 + 1]  # with the shell's own
    assert any("the file printed" in warning.message for warning in recording.manifest.warnings)


def assert_each_munmap_flushed(ledger, calls):
    """For `events shootdowns CALLS`. A call that finds the other thread away may send nothing.

    It waits for that thread before the next, so each absence accounts for one call at most.
    """
    in_munmap = ledger[ledger["other"] == "syscall: munmap"]
    assert count(in_munmap, "tlb", "local_mm") == calls
    absences = count(ledger[~ledger["thread"].isin(in_munmap["thread"])], "switch", "mm")
    assert calls - absences <= count(in_munmap, "tlb", "ipi_sent") <= calls


def pausable(folder):
    """A recorder that its workload can stop and continue, with `pause_recorder` in actions.h."""
    script = folder / "pausable-recorder"
    script.write_text(f'#!/bin/sh\nRECORDER_PID=$$ exec {ROOT}/build/kerntax-record "$@"\n')
    script.chmod(0o755)
    return script


def with_filters(recording):
    """The ledger as the analysis has it, with seccomp filters apart from user code."""
    return load_modes([(None, recording.path)])[0].ledger()


def assert_filters_are_kernel_time(recording):
    """For `events slow_filter`, which has next to no user code."""
    ledger = with_filters(recording)
    assert time_ns(ledger, "kernel", "seccomp") > time_ns(ledger, "user")
    assert ledger["time_ns"].sum() == recording.ledger()["time_ns"].sum()


def assert_preempter_is_exact(recording, rounds):
    """For `events preempts`."""
    (thread,) = recording.threads().query("name == 'preempter'")["thread"]
    ledger = recording.ledger()
    own = ledger[ledger["thread"] == thread]
    assert count(own, "syscall", "getppid") == count(own, "syscall", "getcwd") == rounds
    # Starting the program takes a few more.
    assert rounds <= count(own[~own["from_user"]], "fault") <= rounds + 10
    assert count(ledger, "syscall", "sendto") == count(ledger, "syscall", "recvfrom") > 0
    assert count(own, "denied") == 0
    assert_states_add_up(recording)
