"""Every mitigation, described once: its signs, switches, paths and symbols.

The phrases are those of arch/x86/kernel/cpu/bugs.c and arch/arm64/kernel/proton-pack.c, in all
the spellings that released kernels have used. Case, spaces and punctuation do not count.

In the stages of a ladder, narrow switches come before nospectre_v2, which drops many mitigations
at once. Legacy IBRS goes before the return thunks, because their retbleed=off would swap it for
retpolines unannounced; eIBRS goes after them, so that ITS is priced as the machine runs it.
"""

import re
from functools import lru_cache
from operator import attrgetter

from kerntax.model.mitigations.terms import (
    ARM64,
    ENTRIES,
    FOR_GUESTS,
    Mitigation,
    Sign,
    Switch,
    Usage,
)
from kerntax.model.states import Trait, kinds

_OPT_IN, _GUESTS, _OFF, _UNKNOWN = Usage.OPT_IN, Usage.GUESTS_ONLY, Usage.OFF, Usage.UNKNOWN
_V2, _SRSO, _ITS = "spectre_v2", "spec_rstack_overflow", "indirect_target_selection"
_EIBRS = ("Mitigation: Enhanced IBRS", "Mitigation: Enhanced / Automatic IBRS")
_EIBRS_RETPOLINE = tuple(f"{phrase} + Retpolines" for phrase in _EIBRS)
_EIBRS_LFENCE = (
    *(f"{phrase} + LFENCE" for phrase in _EIBRS),
    "Vulnerable: eIBRS+LFENCE with unprivileged eBPF and SMT",
)
_CLEAR = "Mitigation: Clear CPU buffers"
_CLEAR_IN_VAIN = "Vulnerable: Clear CPU buffers attempted, no microcode"  # VERW runs all the same
_NOT_AMD = "Vulnerable: untrained return thunk / IBPB on non-AMD based uarch"
_UP_TO_HOST = "Unknown: Dependent on hypervisor status"
_ARM_EBPF = "Vulnerable: Unprivileged eBPF enabled"  # printed only where BHB is mitigated
_SSBD = "Mitigation: Speculative Store Bypass disabled"
_WITH_V2 = ("retpoline", "ibrs", "eibrs", "ibpb", "stibp", "rsb-fill", "bhi", "its", "call-depth")
_AT_VM_SWITCH = ("vm/switch",)
_NO_V2 = Switch("nospectre_v2", drops=_WITH_V2)
_NO_V2_USER = Switch("spectre_v2_user=off", drops=("ibpb", "stibp"))
_NO_ARM_SSBD = Switch(
    "ssbd=force-off", drops=("ssbd", "kernel-ssbd"), arch=ARM64, mode="ssbd-force-off"
)
_TO_RETPOLINE = Switch("spectre_v2=retpoline", brings=("retpoline", "rsb-fill"))

# fmt: off
_TABLE = (
    Mitigation(
        "pti", "KPTI", "KPTI's page-table switch on every kernel entry and exit",
        signs=(Sign("meltdown", "Mitigation: PTI"),),
        switches=(Switch("nopti"), Switch("kpti=0", arch=ARM64, mode="nokpti")),
        paths=(*ENTRIES, "tlb"), refill=("TLB",),
        symbols=(r"(__)?pti_set_user_pg(d|tbl)",), boot_mode="nopti", ladder_stage=1,
    ),
    Mitigation(
        "retpoline", "Retpolines", "a retpoline on every indirect branch in the kernel",
        signs=(
            Sign(_V2, "Mitigation: Retpolines", "Mitigation: Full generic retpoline",
                 "Mitigation: Full retpoline", "Vulnerable: Retpoline without IBPB",
                 "Vulnerable: Retpoline on Skylake+", *_EIBRS_RETPOLINE),
            Sign(_V2, "Mitigation: Full AMD retpoline", "Mitigation: LFENCE", "Vulnerable: LFENCE",
                 *_EIBRS_LFENCE, variant="LFENCE form"),
            Sign(_V2, "Vulnerable: Minimal generic ASM retpoline",
                 "Vulnerable: Minimal AMD ASM retpoline", variant="assembly code only"),
        ),
        switches=(_NO_V2,), paths=("kernel",), boot_mode="noretpoline", ladder_stage=8,
        symbols=(r"__x86_indirect_((call|jump|always)_)?thunk(_\w+)?",
                 r"__x86_indirect_alt_(call|jmp)_\w+", r"__(x86|llvm)_retpoline_\w+"),
    ),
    Mitigation(
        "rethunk", "Return thunks", "a thunk on every kernel return, and untraining at entry",
        signs=(
            # Where both are reported, the kernel installs SRSO's thunk.
            Sign(_SRSO, "Mitigation: Safe RET", "Vulnerable: Safe RET", variant="Safe RET"),
            Sign("retbleed", "Mitigation: untrained return thunk",
                 "Vulnerable: untrained return thunk on non-Zen uarch", _NOT_AMD,
                 variant="untrained return"),
        ),
        switches=(
            Switch("retbleed=off", "retbleed", caveat="with SMT, STIBP is no longer forced on"),
            Switch("spec_rstack_overflow=off", _SRSO),
        ),
        paths=(*ENTRIES, "kernel"), boot_mode="norethunk", ladder_stage=4,
        symbols=(r"(__x86|retbleed|srso|srso_alias)_return_thunk", r"srso_(alias_)?safe_ret",
                 r"(entry|zen|retbleed|srso|srso_alias)_untrain_ret"),
        guest_paths=_AT_VM_SWITCH,
    ),
    Mitigation(
        "call-depth", "Call depth tracking", "depth tracking on every kernel call and return",
        signs=(Sign("retbleed", "Mitigation: Stuffing"),
               Sign(_ITS, "Mitigation: Retpolines, Stuffing RSB")),
        switches=(Switch("retbleed=off", "retbleed"), Switch(f"{_ITS}=off", _ITS)),
        paths=(*ENTRIES, "kernel"), symbols=("call_depth_return_thunk", "__x86_return_skl"),
        guest_paths=_AT_VM_SWITCH,
        boot_mode="norethunk", ladder_stage=4,
    ),
    Mitigation(
        "its", "ITS thunks", "an ITS thunk on badly aligned kernel branches and returns",
        signs=(Sign(_ITS, "Mitigation: Aligned branch/return thunks"),),
        switches=(Switch(f"{_ITS}=off"),), paths=(*ENTRIES, "kernel"),
        symbols=("its_return_thunk", r"__x86_indirect_(its|paranoid)_thunk_\w+"),
        boot_mode="norethunk", ladder_stage=4,
    ),
    Mitigation(
        "ibrs", "Legacy IBRS", "an IBRS write on every kernel entry and exit",
        signs=(Sign(_V2, "Mitigation: IBRS", "Mitigation: IBRS (kernel)"),
               Sign("retbleed", "Mitigation: IBRS")),
        # Linux 6.16 reports IBRS under retbleed even when it is not set, until commit 930f2361fe54.
        decided_by=_V2,
        switches=(_TO_RETPOLINE,), paths=(*ENTRIES, "kernel"), boot_mode="noibrs", ladder_stage=3,
        guest_paths=_AT_VM_SWITCH,
    ),
    Mitigation(
        "eibrs", "Enhanced or automatic IBRS", "enhanced or automatic IBRS in all kernel code",
        signs=(Sign(_V2, *_EIBRS, *_EIBRS_RETPOLINE, *_EIBRS_LFENCE,
                    "Vulnerable: eIBRS with unprivileged eBPF"),
               Sign("retbleed", *_EIBRS)),
        decided_by=_V2,
        switches=(_TO_RETPOLINE,), paths=(*ENTRIES, "kernel"), boot_mode="noibrs", ladder_stage=7,
    ),
    Mitigation(
        "ibpb", "IBPB", "IBPB on every switch of address space",
        signs=(Sign(_V2, "IBPB: always-on"),
               Sign(_V2, "IBPB: conditional", state=_OPT_IN),
               # Before 4.20 the barrier was for tasks that had made themselves non-dumpable.
               Sign(_V2, "IBPB", state=_OPT_IN),
               Sign(_V2, "IBPB: disabled", state=_OFF)),
        switches=(_NO_V2_USER,), paths=("switch/mm",), refill=("predictors",),
        shared_symbols=(("write_ibpb", r"switch_mm\w*|cond_mitigation|context_switch|__schedule"),),
        ladder_stage=6, request="ibpb", forced_by="spectre_v2_user=on",
    ),
    Mitigation(
        "entry-ibpb", "IBPB at entry", "IBPB on every kernel entry",
        signs=(Sign("retbleed", "Mitigation: IBPB"), Sign(_SRSO, "Mitigation: IBPB"),
               Sign(_SRSO, "Mitigation: IBPB on VMEXIT only", state=_GUESTS)),
        switches=(Switch("retbleed=off", "retbleed"), Switch("spec_rstack_overflow=off", _SRSO)),
        paths=ENTRIES, refill=("predictors",), symbols=("entry_ibpb",),
        shared_symbols=(("write_ibpb", r"entry_SYS\w+|(error|paranoid)_entry|asm_\w+"),),
        guest_paths=_AT_VM_SWITCH, guest_action="IBPB on every VM exit",
        boot_mode="norethunk", ladder_stage=4,
    ),
    Mitigation(
        "stibp", "STIBP", "STIBP, which restricts indirect branch prediction in user code",
        signs=(Sign(_V2, "STIBP: always-on", "STIBP: forced", "STIBP"),
               Sign(_V2, "STIBP: conditional", state=_OPT_IN),
               Sign(_V2, "STIBP: disabled", state=_OFF)),
        switches=(_NO_V2_USER,), paths=("user", "switch/thread"), ladder_stage=6, request="ibpb",
    ),
    Mitigation(
        "ssbd", "SSBD", "SSBD, which makes loads wait for earlier stores' addresses",
        signs=(Sign("spec_store_bypass", _SSBD),
               Sign("spec_store_bypass", f"{_SSBD} via prctl", f"{_SSBD} via prctl and seccomp",
                    state=_OPT_IN)),
        switches=(Switch("spec_store_bypass_disable=off"), _NO_ARM_SSBD),
        # The CPU stays in that mode while the task is in the kernel.
        paths=("user", *ENTRIES, "kernel", "switch/thread"),
        # There the kernel has it anyway. Where firmware sets it, such a task is spared the calls.
        paths_on_arm64=("user", *ENTRIES),
        request="ssbd", forced_by="spec_store_bypass_disable=on",
        guest_paths=_AT_VM_SWITCH,
    ),
    Mitigation(
        "rsb-fill", "RSB filling", "RSB filling on every task switch",
        signs=(Sign(_V2, "RSB filling"),),
        switches=(_NO_V2,), paths=("switch/thread",), refill=("predictors",), ladder_stage=8,
        guest_paths=_AT_VM_SWITCH,
    ),
    Mitigation(
        "bhi", "BHI protection", "protection against branch history injection",
        signs=(Sign(_V2, "BHI: SW loop, KVM: SW loop", "BHI: SW loop",
                    variant="clearing loop", paths=("entry/syscall",)),
               Sign(_V2, "BHI: BHI_DIS_S", variant="BHI_DIS_S", paths=("kernel",), refill=(),
                    guest_paths=()),
               Sign(_V2, "BHI: Vulnerable, KVM: SW loop", "BHI: Syscall hardening, KVM: SW loop",
                    state=_GUESTS),
               # "Retpoline" means that retpolines suffice, and nothing more runs.
               Sign(_V2, "BHI: Retpoline", "BHI: Vulnerable",
                    "BHI: Vulnerable (Syscall hardening enabled)", state=_OFF),
               Sign(_V2, "BHI: Not affected", state=Usage.NOT_AFFECTED)),
        switches=(Switch("spectre_bhi=off"),), paths=("entry/syscall", "kernel"),
        refill=("predictors",), boot_mode="nobhi", ladder_stage=2,
        symbols=(r"clear_bhb_(long_)?loop(_nofence)?",),
        guest_paths=_AT_VM_SWITCH, guest_action="branch history clearing on every VM exit",
    ),
    Mitigation(
        "verw", "Buffer clearing", "VERW on every return to user mode",
        signs=(Sign("mds", _CLEAR, _CLEAR_IN_VAIN),
               Sign("tsx_async_abort", _CLEAR, _CLEAR_IN_VAIN),
               # The return to user mode clears for MMIO only where MDS or TAA asks for it too.
               Sign("mmio_stale_data", _CLEAR, _CLEAR_IN_VAIN, state=_GUESTS),
               Sign("reg_file_data_sampling", "Mitigation: Clear Register File"),
               Sign("tsa", _CLEAR, _CLEAR_IN_VAIN),
               Sign("tsa", f"{_CLEAR}: user/kernel boundary", variant="not for guests",
                    guest_paths=()),
               Sign("tsa", f"{_CLEAR}: VM", state=_GUESTS)),
        switches=tuple(
            Switch(f"{file}=off", file)
            for file in ("mds", "tsx_async_abort", "mmio_stale_data", "reg_file_data_sampling",
                         "tsa")
        ),
        paths=ENTRIES, boot_mode="noverw", ladder_stage=1,
        guest_paths=_AT_VM_SWITCH, guest_action="VERW on entry to a guest",
    ),
    Mitigation(
        "swapgs", "SWAPGS barriers", "an LFENCE on interrupt and fault entry",
        signs=(Sign("spectre_v1",
                    "Mitigation: usercopy/swapgs barriers and __user pointer sanitization",
                    "Mitigation: Load fences, usercopy/swapgs barriers and __user pointer "
                    "sanitization"),),
        switches=(Switch("nospectre_v1", caveat="the usercopy barriers stay"),),
        paths=("entry/fault", "entry/irq"), ladder_stage=None,
    ),
    Mitigation(
        "gds", "GDS microcode", "microcode that slows AVX gather instructions",
        signs=(Sign("gather_data_sampling", "Mitigation: Microcode"),
               Sign("gather_data_sampling", "Mitigation: Microcode (locked)", variant="locked"),
               Sign("gather_data_sampling", "Mitigation: AVX disabled, no microcode",
                    variant="AVX disabled"),
               Sign("gather_data_sampling", _UP_TO_HOST, state=_UNKNOWN)),
        switches=(Switch("gather_data_sampling=off", caveat="ignored where firmware locks it"),),
        paths=("user",),
    ),
    Mitigation(
        "srbds", "SRBDS microcode", "microcode that slows RDRAND and RDSEED",
        signs=(Sign("srbds", "Mitigation: Microcode"), Sign("srbds", _UP_TO_HOST, state=_UNKNOWN)),
        switches=(Switch("srbds=off"),), paths=("user",),
    ),
    Mitigation(
        "l1tf", "L1D flush for guests", "an L1D flush before entering a guest",
        signs=(Sign("l1tf", "VMX: conditional cache flushes", "VMX: cache flushes", state=_GUESTS),
               Sign("l1tf", "VMX: vulnerable", "VMX: EPT disabled", "VMX: flush not necessary",
                    state=_OFF)),
        switches=(Switch("l1tf=off", caveat="PTE inversion stays"),), paths=(), refill=("cache",),
        guest_paths=_AT_VM_SWITCH,
    ),
    Mitigation(
        "vmscape", "VMSCAPE barrier",
        "a predictor barrier between running a guest and returning to user mode",
        signs=(Sign("vmscape", "Mitigation: IBPB before exit to userspace", state=_GUESTS),
               # The barrier of `entry-ibpb` suffices, and nothing more runs.
               Sign("vmscape", "Mitigation: IBPB on VMEXIT", state=_GUESTS,
                    variant="IBPB on VM exit", guest_paths=()),
               Sign("vmscape", "Mitigation: Clear BHB before exit to userspace", state=_GUESTS,
                    variant="BHB clearing")),
        switches=(Switch("vmscape=off"),), paths=(), refill=("predictors",),
        shared_symbols=((r"write_ibpb|clear_bhb_\w+", r"\w*exit_to_user_mode\w*"),),
        guest_paths=("vm/user",),
    ),
    Mitigation(
        "bp-hardening", "Branch predictor hardening",
        "a branch predictor flush on switches of address space and suspect faults",
        signs=(Sign(_V2, "Mitigation: Branch predictor hardening"),
               Sign(_V2, "Mitigation: CSV2", state=Usage.NOT_AFFECTED),
               Sign(_V2, _ARM_EBPF, state=_UNKNOWN)),
        switches=(Switch("nospectre_v2", drops=("bhb",), arch=ARM64, mode="nospectre_v2"),),
        paths=("switch/mm", "entry/fault", "entry/irq"), refill=("predictors",),
        symbols=(r"call_(hvc|smc)_arch_workaround_1", r"qcom_link_stack_saniti[sz]ation"),
        guest_paths=_AT_VM_SWITCH,
        ladder_stage=8,
    ),
    Mitigation(
        "bhb", "Spectre-BHB protection", "branch history clearing on every kernel entry",
        signs=(Sign(_V2, "BHB", _ARM_EBPF), Sign(_V2, "but not BHB", state=_OFF)),
        switches=(Switch("nospectre_bhb", arch=ARM64, mode="nospectre_bhb"),),
        paths=ENTRIES, refill=("predictors",), ladder_stage=2,
        guest_paths=_AT_VM_SWITCH,
    ),
    Mitigation(
        "kernel-ssbd", "SSBD in the kernel", "SSBD in all kernel code",
        # The CPU sets it on each entry, or else the kernel calls firmware on each entry and exit.
        signs=(Sign("spec_store_bypass", f"{_SSBD} via prctl"),),
        switches=(_NO_ARM_SSBD,), paths=(*ENTRIES, "kernel"),
    ),
)
# fmt: on

MITIGATIONS = {mitigation.name: mitigation for mitigation in _TABLE}
IN_LADDER_ORDER = sorted((m for m in _TABLE if m.ladder_stage), key=attrgetter("ladder_stage"))
REQUESTS = {m.name: m.request for m in _TABLE if m.request}

_IN_KERNEL = kinds(Trait.IN_KERNEL)
_SYMBOLS = tuple((re.compile("|".join(m.symbols)), m.name) for m in _TABLE if m.symbols)
_SHARED_SYMBOLS = tuple(
    (re.compile(symbol), re.compile(caller), m.name)
    for m in _TABLE
    for symbol, caller in m.shared_symbols
)
_BARE_SYMBOL = re.compile(r"\s*(\w+?)(_\[k\]|[.+\s(]|$)")


def turned_off_by(boot_mode: str | None) -> list[str]:
    """The mitigations that a built-in boot mode exists to turn off."""
    return [
        m.name
        for m in _TABLE
        if boot_mode in ("off", m.boot_mode, *(switch.mode for switch in m.switches))
    ]


def paths_of(name: str, variant: str | None = None, arch: str | None = None) -> tuple[str, ...]:
    """The paths that a mitigation acts on: those of one variant, or else of any."""
    mitigation = MITIGATIONS[name]
    narrowed = (s.paths for s in mitigation.signs if s.variant == variant and s.paths)
    usual = (arch == ARM64 and mitigation.paths_on_arm64) or mitigation.paths
    return () if variant == FOR_GUESTS else next(narrowed, usual)


def guest_paths_of(name: str, variant: str | None = None) -> tuple[str, ...]:
    """As `paths_of`, for those that only a thread with a virtual machine has."""
    mitigation = MITIGATIONS[name]
    own = (sign.guest_paths for sign in mitigation.signs if sign.variant == variant)
    return next((paths for paths in own if paths is not None), mitigation.guest_paths)


def refill_of(name: str, variant: str | None = None) -> tuple[str, ...]:
    """What a mitigation leaves cold: in one variant, or else in any."""
    mitigation = MITIGATIONS[name]
    narrowed = (s.refill for s in mitigation.signs if s.variant == variant and s.refill is not None)
    return next(narrowed, mitigation.refill)


def acts_on(
    name: str, kind: str, state_name: str, variant: str | None = None, arch: str | None = None
) -> bool:
    """Whether a mitigation's own work runs in this state of the ledger.

    Refill is not acting: KPTI makes the body of `read` slower, but does nothing there. The one
    exception is the state that measures refill itself, `tlb`/`refill`.
    """
    if (kind, state_name) == ("tlb", "refill"):
        return "TLB" in MITIGATIONS[name].refill
    paths, for_guests = paths_of(name, variant, arch), guest_paths_of(name, variant)
    if kind == "guest":  # KVM's tracepoints have the switch of worlds between them
        return "vm/switch" in for_guests
    if kind == "vmexit" and ("vm/user" in for_guests or "user" in paths):
        return True
    if kind in _IN_KERNEL and "kernel" in paths:
        return True
    return f"{kind}/{state_name}" in paths or (kind in ("user", "tlb") and kind in paths)


@lru_cache(maxsize=65536)
def mitigation_of_symbol(symbol: str, caller: str = "") -> str | None:
    """The mitigation that a stack frame exists for, such as `srso_safe_ret+0x5`.

    Entry code such as `entry_SYSCALL_64` has mitigations inline, but runs without them too, so
    it belongs to none. `write_ibpb` serves several, so it has a name only with its `caller`.
    """
    bare, calling = _BARE_SYMBOL.match(symbol), _BARE_SYMBOL.match(caller)
    if not bare:
        return None
    for routine, callers, name in _SHARED_SYMBOLS:
        if calling and routine.fullmatch(bare[1]) and callers.fullmatch(calling[1]):
            return name
    return next((name for pattern, name in _SYMBOLS if pattern.fullmatch(bare[1])), None)
