"""What the analysis knows of each CPU architecture: its kernel's entry code, and its guests."""

import platform
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class GuestMachine:
    """How QEMU boots a kernel of one architecture."""

    qemu: str
    debian_package: str
    board: str
    emulated_cpu: str
    console_arguments: tuple[str, ...]
    image_in_tree: str
    drivers: tuple[str, ...]  # the kernel options that this board needs
    port_device: tuple[str, ...]  # QEMU's arguments for a second serial port, on the chardev `port`
    port_in_guest: str
    max_command_line_bytes: int  # COMMAND_LINE_SIZE less one; the kernel drops the rest in silence


@dataclass(frozen=True, eq=False)
class Architecture:
    """Which function unmasks interrupts depends on the release and on inlining."""

    name: str  # as reports give it
    machine: str  # what `uname -m` prints under a 64-bit kernel
    debian: str  # Debian's name for it, and its folder in build/
    elf_machine: int
    guest: GuestMachine
    uname: str  # a regular expression for what `uname -m` prints
    cpuinfo_mark: str  # a field of /proc/cpuinfo that the others lack
    cpuinfo_signature: dict[str, str]  # the fields that identify a CPU, each with its label
    syscall_entry: str  # a regular expression for the outermost functions of a syscall
    fault_entry: str  # likewise for a page fault
    syscall_handler: str  # likewise for what comes before `_sys_NAME`
    kernel_root: str  # likewise for any function that a kernel stack starts with
    unmasks_in_syscall: tuple[str, ...]
    unmasks_in_fault: tuple[str, ...]
    interrupt_entries: tuple[str, ...] = ()  # how their names start; only for our own recordings


X86_64 = Architecture(
    name="x86",
    machine="x86_64",
    debian="amd64",
    elf_machine=62,
    guest=GuestMachine(
        qemu="qemu-system-x86_64",
        debian_package="qemu-system-x86",
        board="q35,sata=off,smbus=off",
        emulated_cpu="Haswell",  # KPTI and retpolines come on, so there is something to measure
        console_arguments=("console=ttyS0", "earlyprintk=serial"),
        image_in_tree="arch/x86/boot/bzImage",
        drivers=("SERIAL_8250_CONSOLE",),
        port_device=("-serial", "chardev:port"),
        port_in_guest="/dev/ttyS1",
        max_command_line_bytes=2047,
    ),
    uname="x86_64|amd64|i[3-6]86",
    cpuinfo_mark="flags",
    cpuinfo_signature={
        "vendor_id": "",
        "cpu family": "family",
        "model": "model",
        "stepping": "stepping",
    },
    syscall_entry="entry_SYSCALL|entry_SYSENTER|entry_INT80|do_syscall_64",
    fault_entry="(?:asm_exc_|exc_|async_)?page_fault$",
    syscall_handler="__x64|__ia32",
    kernel_root=r"entry_SYS|entry_INT80|asm_(?:exc_|sysvec_|common_interrupt)"
    r"|(?:do_syscall_64|syscall_return_via_sysret|system_call_fastpath|page_fault|error_entry"
    r"|\w+_timer_interrupt|ret_from_intr|\w+_startup_64\w*|start_secondary)$",
    unmasks_in_syscall=(
        "do_syscall_64",
        "do_int80_emulation",
        "do_fast_syscall_32",
        "__do_fast_syscall_32",
    ),
    unmasks_in_fault=("do_user_addr_fault", "__do_page_fault"),
    interrupt_entries=("asm_sysvec_", "asm_common_interrupt", "asm_fred_entrypoint_kernel"),
)
ARM64 = Architecture(
    name="arm64",
    machine="aarch64",
    debian="arm64",
    elf_machine=183,
    guest=GuestMachine(
        qemu="qemu-system-aarch64",
        debian_package="qemu-system-arm",
        board="virt,gic-version=max",  # the default interrupt controller takes only 8 CPUs
        emulated_cpu="neoverse-n1",  # it has KPTI, BHB and SSBD, and emulates faster than `max`
        console_arguments=("console=ttyAMA0", "earlycon"),
        image_in_tree="arch/arm64/boot/Image",
        drivers=("SERIAL_AMBA_PL011_CONSOLE", "PCI_HOST_GENERIC", "SERIAL_8250_PCI"),
        port_device=("-device", "pci-serial,chardev=port"),  # the board has only one of its own
        port_in_guest="/dev/ttyS0",
        max_command_line_bytes=2047,
    ),
    uname="aarch64|arm64",
    cpuinfo_mark="CPU implementer",
    cpuinfo_signature={f"CPU {w}": w for w in ("implementer", "part", "variant", "revision")},
    syscall_entry="el0_svc",
    fault_entry="el0_[di]a$",
    syscall_handler="__arm64",
    kernel_root="el[01][th]?_",
    unmasks_in_syscall=("el0_svc", "el0_svc_common"),
    unmasks_in_fault=("el0_da", "el0_ia"),
)
# A profile does not say where it was taken, so its frames are matched against all of these.
ARCHITECTURES = (X86_64, ARM64)


def architecture_of(uname: str) -> Architecture | None:
    """From what `uname -m` prints."""
    return next((one for one in ARCHITECTURES if re.fullmatch(one.uname, uname)), None)


# On any other machine no recorder can be built, and only the analysis runs.
NATIVE = architecture_of(platform.machine()) or X86_64
