"""Comparison the timer samples that pile up where interrupts reopen."""

from collections import Counter

import pandas as pd
import pytest

from kerntax.stacks.perf_profile import profile_of_samples
from kerntax.stacks.perf_script import PerfSample
from kerntax.stacks.profile import Frame
from kerntax.stacks.transitions import find_transitions

SYSCALL = ("entry_SYSCALL_64_after_hwframe", "do_syscall_64")
FAULT = ("asm_exc_page_fault", "exc_page_fault", "do_user_addr_fault")


def table(*spots):
    """Rows from (count, symbol, offset, kernel, after_syscall, after_fault)."""
    rows = [(*spot[1:], None, None)[:5] for spot in spots for _ in range(spot[0])]
    columns = ["symbol", "offset", "kernel", "after_syscall", "after_fault"]
    return pd.DataFrame(rows, columns=columns, index=[7] * len(rows))


def found(samples):
    names = find_transitions(samples)
    assert names.index.equals(samples.index)
    marked = samples.assign(name=names).query("name != ''")
    return Counter(zip(marked["name"], marked["offset"], strict=True))


def spread(symbol, kernel=True):
    return [(3, symbol, offset, kernel) for offset in range(1000, 1010)]


@pytest.mark.parametrize("offset", [0, 0x3A, 0xC4])
@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("do_syscall_64", "[syscall entry]"),
        ("do_user_addr_fault", "[fault entry]"),
        ("finish_task_switch.isra.0", "[context switch]"),
        ("handle_softirqs", "[interrupt exit]"),
    ],
)
def test_the_pile_up_is_found_wherever_it_lies(symbol, name, offset):
    assert found(table((53, symbol, offset, True), *spread(symbol))) == {(name, offset): 53}


@pytest.mark.parametrize(
    "spots",
    [
        [],
        spread("do_syscall_64"),
        [(3, "do_syscall_64", 4, True)],
        [(500, "do_syscall_64", 4, True), (400, "do_syscall_64", 8, True)],
        [(500, "do_syscall_64", None, True)],
        [(500, "do_syscall_64", 4, False)],
        [(500, "clear_page_erms", 4, True)],
        [(500, "chase_pointers", 4, False), *spread("do_syscall_64")],
        [(500, "syscall@plt", 0, False), *spread("do_syscall_64")],
        [(500, "read", 4, False), *spread("do_syscall_64")],
        [(500, None, 4, True)],
    ],
)
def test_no_evidence_no_frame(spots):
    assert found(table(*spots)) == {}


def test_registers_need_no_pile_up_and_overrule_one():
    samples = table(
        (1, "f", 1, False, True, False),
        (2, "g", 2, False, False, True),
        (90, "syscall", 3, False, False, False),
        *spread("do_syscall_64"),
    )
    assert found(samples) == {("[syscall exit]", 1): 1, ("[fault exit]", 2): 2}


def test_without_registers_a_pile_up_in_a_wrapper_is_an_exit():
    samples = table(
        (90, "__GI___libc_write", 16, False),
        *spread("__GI___libc_write", kernel=False),
        *spread("ksys_write"),
    )
    assert found(samples) == {("[syscall exit]", 16): 90}


def test_rows_may_stand_for_many_samples():
    samples = table((1, "do_syscall_64", 4, True), (1, "do_syscall_64", 8, True))
    assert found(samples.assign(count=[2, 90])) == {("[syscall entry]", 8): 1}


def test_softirqs_that_no_interrupt_started():
    assert found(table((50, "__do_softirq", 4, True)).assign(in_interrupt=False)) == {}


def perf_transitions(event, *spots):
    """From (count, offset in the user function, kernel frames above it)."""
    samples = []
    for count, user_offset, kernel in spots:
        frames = (
            Frame("app", "", "process"),
            Frame("f"),
            *(Frame(k, "", "kernel") for k in kernel),
        )
        offset = 0x40 if kernel else user_offset
        samples += [PerfSample(event, 10, frames, offset, user_offset)] * count
    profile = profile_of_samples(samples, "input", [])
    assert profile.total == 10 * len(samples)
    return {s[-1].name: w / 10 for s, w in profile.weights.items() if s[-1].kind == "transition"}


def test_kernel_stacks_show_where_user_code_resumes():
    spots = [(20, 1, SYSCALL), (31, 1, ()), (40, 2, FAULT), (43, 2, ()), (900, 3, ())]
    assert perf_transitions("cpu-clock:pppH", *spots) == {
        "[syscall entry]": 20,
        "[syscall exit]": 31,
        "[fault entry]": 40,
        "[fault exit]": 43,
    }
    assert perf_transitions("cycles:P", *spots) == {}


def test_a_slow_instruction_that_also_faults_is_not_a_fault_exit():
    clearing = (*FAULT, "handle_mm_fault", "clear_page_erms")
    spots = [(10, 2, FAULT), (900, 2, clearing), (500, 2, ())]
    assert perf_transitions("cpu-clock", *spots) == {"[fault entry]": 10}
