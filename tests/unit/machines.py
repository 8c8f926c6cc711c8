"""Machines for the tests of detection, ladders and guards, in the kernel's own words."""

from dataclasses import replace

from kerntax.machine import Machine

SWAPGS = "Mitigation: usercopy/swapgs barriers and __user pointer sanitization"
NO_SWAPGS = "Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers"
RETPOLINES = "Mitigation: Retpolines; IBPB: conditional; STIBP: conditional; RSB filling"
IMMUNE = dict.fromkeys(
    [
        *("meltdown", "mds", "tsx_async_abort", "mmio_stale_data", "retbleed", "srbds", "l1tf"),
        *("spec_rstack_overflow", "indirect_target_selection", "gather_data_sampling"),
    ],
    "Not affected",
)

PLAIN = Machine(
    vulnerabilities=IMMUNE
    | {
        "spectre_v1": SWAPGS,
        "spectre_v2": RETPOLINES,
        "spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl",
    },
    release="6.12.0",
    build_id="aa" * 20,
    boot_id="first",
    cmdline="ro quiet",
    arch="x86",
    cpu_model="Some CPU",
    microcode="0x10",
    flags=frozenset({"fpu", "pcid", "invpcid"}),
    online="0-3",
    smt_active=True,
    governors=dict.fromkeys(range(4), "performance"),
    clocksource="tsc",
)


def reporting(base=PLAIN, **reports):
    return replace(base, vulnerabilities={**base.vulnerabilities, **reports})


KPTI = replace(reporting(meltdown="Mitigation: PTI"), flags=PLAIN.flags | {"pti"})
SKYLAKE = reporting(
    KPTI,
    spectre_v2="Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling",
    retbleed="Mitigation: IBRS",
    mds="Mitigation: Clear CPU buffers; SMT vulnerable",
    mmio_stale_data="Mitigation: Clear CPU buffers; SMT vulnerable",
)
OFF = replace(
    reporting(
        meltdown="Vulnerable",
        spectre_v1=NO_SWAPGS,
        spectre_v2="Vulnerable; IBPB: disabled; STIBP: disabled; BHI: Vulnerable",
        spec_store_bypass="Vulnerable",
        l1tf="Mitigation: PTE Inversion; VMX: vulnerable",
    ),
    cmdline="ro mitigations=off",
)

ASKED_IBPB = {"SpeculationIndirectBranch": "conditional disabled"}
ASKED_SSBD = {"Speculation_Store_Bypass": "thread mitigated"}
ASKED_NOTHING = {
    "Speculation_Store_Bypass": "thread vulnerable",
    "SpeculationIndirectBranch": "conditional enabled",
}

BOOTING = "Booting Linux on physical CPU 0x0000000000 [0x414fd0c1]\n"
KASLR_FORCES_KPTI = (
    "CPU features: kernel page table isolation forced ON by KASLR\n"
    "CPU features: detected: Kernel page table isolation (KPTI)\n"
)
NEOVERSE_N1 = Machine(
    vulnerabilities=IMMUNE
    | {
        "spectre_v1": "Mitigation: __user pointer sanitization",
        "spectre_v2": "Mitigation: CSV2, BHB",
        "spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl",
    },
    cmdline="ro quiet",
    boot_log=BOOTING + KASLR_FORCES_KPTI,
    arch="arm64",
    cpu_signature="implementer 0x41 part 0xd0c variant 0x4 revision 1",
)
# What no report of an arm64 machine may say, as a regular expression.
X86_WORDS = (
    r"(?i)\b(nopti|pti=on|x86|(inv)?pcid|invlpgb|cr3|ibpb|ibrs|stibp|verw|retpoline\w*|intel|amd"
    r"|spec_store_bypass_disable|spectre_v2_user|shootdowns?|microcode|do_syscall_64)\b"
)
