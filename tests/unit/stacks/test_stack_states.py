"""Each stack is in the state that the ledger books its time to."""

import pytest

from kerntax.stacks.profile import Frame
from kerntax.stacks.stack_states import sleep_of, state_of

SYSCALL = "entry_SYSCALL_64_after_hwframe do_syscall_64"
READ = f"{SYSCALL} __x64_sys_read vfs_read"
FAULT = "asm_exc_page_fault exc_page_fault do_user_addr_fault"
TIMER = "asm_sysvec_apic_timer_interrupt sysvec_apic_timer_interrupt"


def stack(text):
    kernel, _, top = text.partition("[")
    frames = [Frame(name, "kernel", "kernel") for name in kernel.split()]
    above = [Frame(f"[{top}", "", "transition")] * bool(top)
    return Frame("app", "", "process"), Frame("schedule"), *frames, *above


@pytest.mark.parametrize(
    ("frames", "recorded", "state"),
    [
        ("", "", "user user"),
        ("[syscall exit]", "", "entry syscall"),
        (f"{SYSCALL} [syscall entry]", "read", "entry syscall"),
        (f"{SYSCALL} syscall_exit_to_user_mode", "read", "entry syscall"),
        ("entry_SYSCALL_64 clear_bhb_loop", "read", "entry syscall"),
        (READ, "", "syscall read"),
        (f"{SYSCALL} __x64_sys_readv", "", "syscall readv"),
        (f"{SYSCALL} x64_sys_call __se_sys_newfstat.isra.0", "", "syscall fstat"),
        (f"{SYSCALL} __do_sys_newfstatat", "", "syscall newfstatat"),
        (f"{SYSCALL} do_faccessat", "access", "syscall access"),
        (f"{SYSCALL} do_faccessat", "", "syscall unnamed"),
        (f"{SYSCALL} __x64_sys_io_uring_enter ksys_read", "", "syscall io_uring_enter"),
        ("vfs_read __x86_indirect_thunk_r11", "pread64", "syscall pread64"),
        ("vfs_read __x86_indirect_thunk_r11", "", "kernel unplaced"),
        ("el0t_64_sync el0_svc do_el0_svc el0_svc_common __arm64_sys_read", "", "syscall read"),
        (f"{FAULT} handle_mm_fault", "", "fault any"),
        (f"{READ} copy_to_user {FAULT}", "read", "fault any"),
        (f"{FAULT} [fault entry]", "", "entry fault"),
        (f"{READ} schedule __schedule pick_next_task", "read", "switch any"),
        (f"{READ} schedule_timeout", "read", "syscall read"),
        (f"{READ} {TIMER} hrtimer_interrupt", "read", "irq any"),
        (f"{READ} {TIMER} irq_exit_rcu handle_softirqs rcu_core", "read", "softirq rcu"),
        (f"{READ} do_softirq __do_softirq net_rx_action tcp_v4_rcv", "read", "softirq net_rx"),
        (f"{READ} flush_tlb_mm_range smp_call_function_many_cond", "", "tlb ipi_sent"),
        ("asm_sysvec_call_function flush_tlb_func", "", "tlb shootdown"),
        (f"{SYSCALL} syscall_trace_enter __seccomp_filter", "read", "kernel seccomp"),
        (f"{SYSCALL} exit_to_user_mode_loop task_work_run", "close", "kernel return to user"),
        ("ret_from_fork io_wq_worker io_read", "", "kernel kernel"),
    ],
)
def test_the_innermost_state_counts(frames, recorded, state):
    assert " ".join(state_of(stack(frames), recorded)) == state


@pytest.mark.parametrize(
    ("frames", "name"),
    [
        (READ, "read"),
        (f"{READ} {FAULT} filemap_fault io_schedule", "fault"),
        (f"{SYSCALL} exit_to_user_mode_loop get_signal", "other"),
    ],
)
def test_a_sleep_is_named_after_what_led_to_the_scheduler(frames, name):
    assert sleep_of(stack(f"{frames} schedule __schedule")) == ("blocked", name)
