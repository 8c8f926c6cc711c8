"""Read a machine's state from /proc and /sys, or from a recording's copies of them."""

import ctypes
import gzip
import io
import platform
import re
import struct
import zlib
from pathlib import Path

from kerntax.files.folder import Folder
from kerntax.machine.state import Machine
from kerntax.model.architectures import ARCHITECTURES, ARM64

MAX_CPUINFO_BYTES = 32 << 20
MAX_CONFIG_BYTES = 4 << 20
MAX_REPORTS = 256
MAX_REPORT_BYTES = 4096  # one page, as in sysfs
BOOT_LOG_LINES = "(Booting Linux on physical CPU|CPU features: ).*"

_CPU = "sys/devices/system/cpu"
_NT_GNU_BUILD_ID = 3
_SYSLOG_READ_ALL, _SYSLOG_SIZE = 3, 10
_SIGNATURE = {key: label for arch in ARCHITECTURES for key, label in arch.cpuinfo_signature.items()}
_CPUINFO_KEYS = "|".join(("model name", "microcode", "flags", *_SIGNATURE))
_CPUINFO_FIELD = re.compile(rf"^({_CPUINFO_KEYS})[ \t]*:(.*)$", re.MULTILINE)


def read_machine(root: Path) -> Machine:
    """The live machine if `root` is `/`; else `root` is a recording's `machine` folder."""
    files = Folder(root)
    cpus = _cpuinfo(files.text("proc/cpuinfo", MAX_CPUINFO_BYTES) or "")
    release = files.text("proc/sys/kernel/osrelease")
    memory = re.search(r"MemTotal: +([0-9]{1,18}) kB", files.text("proc/meminfo") or "")
    product = (files.text(f"sys/class/dmi/id/{name}") for name in ("sys_vendor", "product_name"))
    config = _config_text(files, release)
    offered = None if files.live else files.read("cpuid-features")
    return Machine(
        vulnerabilities=_vulnerabilities(files),
        release=release,
        version=files.text("proc/version"),
        build_id=_build_id(files),
        boot_id=files.text("proc/sys/kernel/random/boot_id"),
        cmdline=files.text("proc/cmdline"),
        boot_log=_boot_log(files),
        config=dict(re.findall(r"^(CONFIG_\w+)=(.*)$", config, re.MULTILINE)),
        config_unset=frozenset(re.findall(r"^# (CONFIG_\w+) is not set$", config, re.MULTILINE)),
        arch=_arch(files, cpus),
        cpu_model=", ".join(cpus.get("model name", ())) or None,
        cpu_signature=_signature(cpus),
        microcode=", ".join(sorted(cpus.get("microcode", ()))) or None,
        flags=frozenset(cpus["flags"][0].split()) if "flags" in cpus else None,
        cpuid_features=None
        if offered is None
        else frozenset(offered.decode(errors="replace").split()),
        online=files.text(f"{_CPU}/online"),
        smt_control=files.text(f"{_CPU}/smt/control"),
        smt_active={"0": False, "1": True}.get(files.text(f"{_CPU}/smt/active") or ""),
        governors=_governors(files),
        hypervisor=None if files.live else files.text("hypervisor"),
        clocksource=files.text("sys/devices/system/clocksource/clocksource0/current_clocksource"),
        lockdown=_chosen(files.text("sys/kernel/security/lockdown")),
        transparent_hugepages=_chosen(files.text("sys/kernel/mm/transparent_hugepage/enabled")),
        memory_kib=int(memory[1]) if memory else None,
        product=" ".join(filter(None, product)) or None,
        bios_version=files.text("sys/class/dmi/id/bios_version"),
    )


def arch_named(name: str) -> str:
    """Our name for what `uname -m` prints."""
    return next((arch.name for arch in ARCHITECTURES if re.fullmatch(arch.uname, name)), name)


def build_id_in(notes: bytes) -> str | None:
    """The GNU build id among ELF notes, such as those of /sys/kernel/notes."""
    offset = 0
    while offset + 12 <= len(notes):
        name_size, size, kind = struct.unpack_from("=III", notes, offset)
        name = notes[offset + 12 : offset + 12 + name_size]
        start = offset + 12 + (name_size + 3) // 4 * 4
        if kind == _NT_GNU_BUILD_ID and name == b"GNU\0" and start + size <= len(notes):
            return notes[start : start + size].hex()
        offset = start + (size + 3) // 4 * 4
    return None


def _build_id(files: Folder) -> str | None:
    if files.live:
        return build_id_in(files.read("sys/kernel/notes") or b"")
    return (files.text("build-id") or "").lower() or None


def _boot_log(files: Folder) -> str | None:
    if not files.live:
        return files.text("kernel-log")
    if platform.machine() != ARM64.machine:
        return None
    klogctl = ctypes.CDLL(None).klogctl  # which fails without root under dmesg_restrict
    log = ctypes.create_string_buffer(2 * max(klogctl(_SYSLOG_SIZE, None, 0), 1 << 17))
    klogctl(_SYSLOG_READ_ALL, log, len(log) - 1)
    lines = re.finditer(BOOT_LOG_LINES, log.value.decode(errors="replace"))
    return "\n".join(line[0] for line in lines) or None


def _vulnerabilities(files: Folder) -> dict[str, str]:
    folder = f"{_CPU}/vulnerabilities"
    texts = {
        name: files.text(f"{folder}/{name}", MAX_REPORT_BYTES)
        for name in files.names(folder, MAX_REPORTS)
    }
    return {name: text for name, text in texts.items() if text}


def _cpuinfo(text: str) -> dict[str, list[str]]:
    """Each field's distinct values: the cores of one machine can differ."""
    values: dict[str, dict[str, None]] = {}
    for field in _CPUINFO_FIELD.finditer(text):
        values.setdefault(field[1], {})[field[2].strip()] = None
    return {key: list(seen) for key, seen in values.items()}


def _arch(files: Folder, cpus: dict[str, list[str]]) -> str | None:
    if files.live:
        return arch_named(platform.machine())
    return next((arch.name for arch in ARCHITECTURES if arch.cpuinfo_mark in cpus), None)


def _signature(cpus: dict[str, list[str]]) -> str | None:
    parts = (f"{label} {'/'.join(cpus[key])}" for key, label in _SIGNATURE.items() if key in cpus)
    return " ".join(parts).lstrip() or None


def _governors(files: Folder) -> dict[int, str]:
    found = {
        int(name[3:]): files.text(f"{_CPU}/{name}/cpufreq/scaling_governor", MAX_REPORT_BYTES)
        for name in files.names(_CPU)
        if re.fullmatch(r"cpu[0-9]{1,5}", name)
    }
    return {cpu: governor for cpu, governor in found.items() if governor}


def _chosen(choices: str | None) -> str | None:
    """The word in brackets of `always [madvise] never`."""
    chosen = re.search(r"\[(\w+)\]", choices or "")
    return chosen[1] if chosen else choices


def _config_text(files: Folder, release: str | None) -> str:
    data = None
    if packed := files.read("proc/config.gz", MAX_CONFIG_BYTES):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_CONFIG_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise files.damaged("proc/config.gz", "cannot be decompressed") from None
        if len(data) > MAX_CONFIG_BYTES:
            raise files.damaged("proc/config.gz", f"holds more than {MAX_CONFIG_BYTES:,} bytes")
    elif release and re.fullmatch(r"[^/\0]{1,64}", release):
        data = files.read(f"boot/config-{release}", MAX_CONFIG_BYTES)
    return (data or b"").decode(errors="replace")
