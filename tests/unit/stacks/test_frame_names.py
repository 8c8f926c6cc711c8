"""Aliases, kerntax's own probes and renamed programs, in stacks from any source."""

import pytest

from kerntax.render.flame import render_folded_pair
from kerntax.stacks.files import read_profile
from kerntax.stacks.own_probes import without_own_probes
from kerntax.stacks.profile import Frame
from kerntax.stacks.shares import thunk_shares

PROGRAM = "bpf_prog_0123456789abcdef"


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "in").write_text(text)
        return read_profile(tmp_path / "in")

    return run


def kernel(text):
    return (Frame("p", "", "process"), *(Frame(name, "", "kernel") for name in text.split()))


def perf_text(event, *frames):
    lines = (f"\tffffffff81000000 {frame}+0x1 ([kernel.kallsyms])\n" for frame in frames)
    return f"p 1 1.000000: 5 {event}:\n{''.join(lines)}\n"


@pytest.mark.parametrize(
    ("given", "right"),
    [
        ("__pi___x86_indirect_thunk_r11", "__x86_indirect_thunk_r11"),
        ("__pi_memcpy", "memcpy"),
        ("__x86_indirect_thunk_array", "__x86_indirect_thunk_rax"),
        ("vfs_read __cfi_pipe_read __x86_indirect_thunk_r11", "vfs_read __x86_indirect_thunk_r11"),
        ("do_syscall_64 __ia32_sys_getppid", "do_syscall_64 __x64_sys_getppid"),
        ("ia32_sys_call __x64_sys_getppid", "ia32_sys_call __ia32_sys_getppid"),
        ("ia32_sys_call __ia32_sys_read", "ia32_sys_call __ia32_sys_read"),
        (f"__seccomp_filter {PROGRAM}_on_sample", "__seccomp_filter [seccomp\tfilter]"),
    ],
)
def test_a_kernel_frame_gets_its_own_name(read, given, right):
    expected = ["p", *(name.replace("\t", " ") for name in right.split(" "))]
    folded = "p;" + ";".join(f"{name}_[k]" for name in given.split()) + " 5\n"
    for text in folded, perf_text("cycles", *reversed(given.split())):
        assert [[frame.name for frame in stack] for stack in read(text).weights] == [expected]


@pytest.mark.parametrize("suffix", ["_[k]", ""])
def test_a_thunks_alias_is_a_retpoline(read, suffix):
    (thunk,) = thunk_shares(read(f"p;__pi___x86_indirect_thunk_r11{suffix} 5\n"))
    assert (thunk.mitigation, thunk.share) == ("retpoline", 1)


def test_a_shared_routine_is_put_down_to_its_callers_mitigation(read):
    (thunk,) = thunk_shares(read("p;switch_mm_irqs_off_[k];write_ibpb_[k] 5\n"))
    assert (thunk.mitigation, thunk.callers[0].name) == ("ibpb", "switch_mm_irqs_off")


def test_both_kinds_of_core_of_a_hybrid_cpu_are_drawn(read):
    profile = read(
        perf_text("cpu_core/cycles/P", "f", "g") + perf_text("cpu_atom/cycles/P", "h", "g")
    )
    assert (profile.total, profile.unit, profile.notices) == (10, "cycles", ())


@pytest.mark.parametrize(
    ("given", "left"),
    [
        (f"do_syscall_64 bpf_trace_run2 {PROGRAM}_on_sys_enter ktime_get", None),
        ("do_syscall_64 __traceiter_sys_enter srso_safe_ret", None),
        (f"{PROGRAM}_on_switch", None),
        (f"do_syscall_64 bpf_trace_run2 {PROGRAM}_find_cell", None),
        (f"bpf_trace_run2 {PROGRAM}_apply_policy", ...),
        ("do_syscall_64 syscall_trace_enter srso_return_thunk", None),
        ("asm_exc_int3 irqentry_exit_to_user_mode", None),
        ("syscall_trace_enter __secure_computing", ...),
        ("do_syscall_64 vfs_read srso_safe_ret", ...),
        (f"bpf_trace_run2 {PROGRAM}_audit_calls", ...),
        ("security_file_permission bpf_lsm_file_permission", ...),
        ("f bpf_trace_run2 asm_sysvec_x net_rx_action", "f asm_sysvec_x net_rx_action"),
        ("f asm_sysvec_x handle_softirqs bpf_trace_run1", None),
    ],
)
def test_only_our_probes_are_left_out(given, left):
    stacks = {1: kernel(given), 2: kernel(f"{PROGRAM}_on_sys_enter")}
    expected = {} if left is None else {1: kernel(given if left is ... else left)}
    assert without_own_probes(stacks, uprobes=True) == expected


def test_the_slow_path_stays_where_we_have_no_probe_on_syscalls():
    stacks = {
        1: kernel("syscall_trace_enter"),
        2: kernel("asm_exc_int3"),
        3: kernel("bpf_trace_run2"),
    }
    assert list(without_own_probes(stacks, uprobes=False)) == [1, 2]


def test_a_renamed_program_lines_up(read):
    old = read("old;main;f 9\nold;main;[old] 2\ncron;main;g 1\nsh;main;f 1\n")
    new = read("new;main;f 1\nnew;main;[new] 7\nsshd;main;h 1\nsh;main;f 1\n")
    assert render_folded_pair(old, new).splitlines() == [
        *("cron;main;g 1 0", "new;main;[new] 2 7", "new;main;f 9 1"),
        *("sh;main;f 1 1", "sshd;main;h 0 1"),
    ]
