import subprocess
import sys

import pytest

from kerntax.model.architectures import ARCHITECTURES
from kerntax.model.errors import InputError
from kerntax.model.mitigations.table import MITIGATIONS, acts_on, mitigation_of_symbol
from kerntax.model.mitigations.terms import PATHS
from kerntax.model.modes import BOOT_MODES, RUNTIME_MODES, parse_mode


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


def test_the_boot_modes():
    assert " ".join(BOOT_MODES) == (
        "off pti nopti nopcid noinvpcid noretpoline norethunk noibrs nobhi noverw"
    )


@pytest.mark.parametrize(
    ("text", "name", "arguments", "runtime", "boot_name"),
    [
        ("default", "default", (), (), "default"),
        ("ssbd+ibpb", "ssbd+ibpb", (), ("ssbd", "ibpb"), "default"),
        ("pti+ssbd+nopcid", "pti+ssbd+nopcid", ("pti=on", "nopcid"), ("ssbd",), "pti+nopcid"),
        ("a=nosmt mds=off+ibpb", "a+ibpb", ("nosmt", "mds=off"), ("ibpb",), "a"),
        ("a=x=1+2+b=y", "a+b", ("x=1+2", "y"), (), "a+b"),
        ("a='nosmt quiet'", "a", ("nosmt", "quiet"), (), "a"),
        ('a=dyndbg="file x.c +p"', "a", ('dyndbg="file x.c +p"',), (), "a"),
    ],
)
def test_modes(text, name, arguments, runtime, boot_name):
    mode = parse_mode(text)
    assert (mode.name, mode.kernel_arguments, mode.runtime) == (name, arguments, runtime)
    assert (mode.text, mode.boot_name, mode.needs_boot) == (text, boot_name, bool(arguments))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kpti", "unknown mode 'kpti'.*ssbd.*nopti"),
        ("", "unknown mode"),
        ("nopti+", "unknown mode"),
        ("../x=nosmt", "unknown mode"),
        ("mitigations=off", "write mine='mitigations=off'"),
        ("pti=on", "write mine='pti=on'"),
        ("off=nosmt", "built-in"),
        ("a=", "no kernel arguments"),
        ("a=x\ny", "one line"),
        ("a=x -- y", "stops reading"),
        ("ssbd+ssbd", "twice"),
        ("pti+nopti", "both on and off"),
        ("a=" + "x" * 3000, "limited to 2048"),
    ],
)
def test_bad_modes(text, message):
    with pytest.raises(InputError, match=message):
        parse_mode(text)


def test_status_and_guards_do_not_wait_for_pandas():
    code = (
        "import sys, kerntax.cli.status, kerntax.explain.guards; sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
