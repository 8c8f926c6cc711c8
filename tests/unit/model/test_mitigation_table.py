import subprocess
import sys

import pytest

from kerntax.model.architectures import ARCHITECTURES
from kerntax.model.mitigations.table import MITIGATIONS, acts_on, mitigation_of_symbol
from kerntax.model.mitigations.terms import PATHS
from kerntax.model.modes import BOOT_MODES, RUNTIME_MODES


def test_the_table_refers_only_to_paths_and_mitigations_that_exist():
    for mitigation in MITIGATIONS.values():
        assert set(mitigation.paths) <= PATHS.keys()
        assert mitigation.arches <= {architecture.name for architecture in ARCHITECTURES}
        assert mitigation.boot_mode in ("", *BOOT_MODES)
        assert mitigation.request in ("", *RUNTIME_MODES)
        for switch in mitigation.switches:
            assert {*switch.drops, *switch.brings} <= MITIGATIONS.keys()


@pytest.mark.parametrize(
    ("name", "acts", "does_not"),
    [
        ("pti", ["entry/syscall", "entry/fault", "tlb/refill"], ["syscall/read", "user/user"]),
        (
            "retpoline",
            ["syscall/read", "softirq/net_rx", "kernel/kernel"],
            ["entry/syscall", "tlb/refill"],
        ),
        ("rethunk", ["entry/irq", "fault/minor"], ["user/user"]),
        ("ibpb", ["switch/mm"], ["switch/thread", "syscall/read", "user/user"]),
        (
            "ssbd",
            ["user/user", "entry/syscall", "switch/thread"],
            ["runqueue/other", "blocked/read"],
        ),
        ("swapgs", ["entry/irq"], ["entry/syscall", "irq/local_timer"]),
    ],
)
def test_a_mitigation_acts_only_on_its_paths(name, acts, does_not):
    assert [state for state in acts + does_not if acts_on(name, *state.split("/"))] == acts


def test_a_variant_narrows_the_paths():
    assert acts_on("bhi", "syscall", "read")
    assert not acts_on("bhi", "syscall", "read", "clearing loop")
    assert not acts_on("bhi", "entry", "syscall", "BHI_DIS_S")


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("__x86_indirect_thunk_rax", "retpoline"),
        ("__x86_indirect_thunk_array_[k]", "retpoline"),
        ("__x86_indirect_its_thunk_r11", "its"),
        ("__x86_indirect_paranoid_thunk_r11", "its"),
        ("srso_alias_safe_ret+0x5/0x7", "rethunk"),
        ("clear_bhb_loop.cold", "bhi"),
        ("call_depth_return_thunk [kernel]", "call-depth"),
        ("entry_SYSCALL_64", None),
        ("syscall_return_via_sysret", None),
        ("preempt_schedule_thunk", None),
        ("srso_select_mitigation", None),
        ("my_srso_safe_ret", None),
        ("", None),
    ],
)
def test_symbols(symbol, name):
    assert mitigation_of_symbol(symbol) == name


@pytest.mark.parametrize(
    ("symbol", "caller", "name"),
    [
        ("write_ibpb", "switch_mm_irqs_off", "ibpb"),
        ("write_ibpb+0x10", "entry_SYSCALL_64_after_hwframe_[k]", "entry-ibpb"),
        ("write_ibpb", "syscall_exit_to_user_mode", "vmscape"),
        ("write_ibpb", "__bpf_arch_ibpb", None),
        ("write_ibpb", "", None),
        ("clear_bhb_loop", "entry_SYSCALL_64", "bhi"),
        ("clear_bhb_loop_nofence", "syscall_exit_to_user_mode", "vmscape"),
    ],
)
def test_a_routine_that_mitigations_share_is_named_by_its_caller(symbol, caller, name):
    assert mitigation_of_symbol(symbol, caller) == name


def test_status_and_guards_do_not_wait_for_pandas():
    code = (
        "import sys, kerntax.cli.status, kerntax.explain.guards; sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
