"""The options of `kerntax run` that concern boots, and the checks made before the first."""

import argparse
import os
import re
import subprocess

from kerntax.cli.record_options import command_of, recorder_arguments
from kerntax.collect import recorder
from kerntax.collect.guest import ACCELERATORS, GuestOptions
from kerntax.model.errors import InputError

_FIELDS = {
    "--qemu-cpu": "qemu_cpu",
    "--accel": "accel",
    "--guest-cpus": "cpus",
    "--guest-memory": "memory_mb",
    "--boot-timeout": "boot_timeout_s",
    "--hang-timeout": "hang_timeout_s",
}
_CPU_LISTS = ("--cpus", "--server-cpus", "--background-cpus")
_CPU_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def add_boot_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `guest_options` reads, with --kernel, --boots and --ladder."""
    usual = GuestOptions()
    add = parser.add_argument_group("boots").add_argument
    add(
        "--kernel",
        action="append",
        metavar="[LABEL=]IMAGE",
        help="boot each mode in QEMU: an image, an unpacked package or a build tree (repeats)",
    )
    add("--boots", type=_count, metavar="N", help="boots of each kernel and mode, interleaved (1)")
    add(
        "--ladder",
        action="store_true",
        help="turn the mitigations off one after another and price each; without --kernel, "
        "print the boots to make",
    )
    add("--qemu-cpu", metavar="MODEL", help="the guest's CPU (host on KVM; Haswell when emulated)")
    add("--accel", choices=ACCELERATORS, help="tcg emulates (auto: KVM if it works)")
    add("--guest-cpus", type=_count, metavar="N", help=f"the guest's CPUs ({usual.cpus})")
    add("--guest-memory", type=_megabytes, metavar="SIZE", help="such as 512M or 8G (2G)")
    add(
        "--boot-timeout",
        type=_seconds,
        metavar="TIME",
        help=f"give up on a guest that has not booted by then ({usual.boot_timeout_s:g}s)",
    )
    add(
        "--hang-timeout",
        type=_seconds,
        metavar="TIME",
        help=f"give up on a guest with no sign of life for that long ({usual.hang_timeout_s:g}s)",
    )


def guest_options(args: argparse.Namespace) -> GuestOptions:
    """What the user chose. Without --kernel, any such choice is refused."""
    given = {name: value for name in _FIELDS if (value := _value(args, name)) is not None}
    if given and not args.kernel:
        raise InputError(f"{next(iter(given))} describes a guest: give --kernel IMAGE too")
    return GuestOptions(**{_FIELDS[name]: value for name, value in given.items()})  # type: ignore[arg-type]


def check_before_booting(args: argparse.Namespace, options: GuestOptions) -> None:
    """Refuse what the recorder would refuse in the guest, a boot later."""
    if not command_of(args):
        raise InputError("no command to run in the guests: end the line with -- COMMAND")
    for name in _CPU_LISTS:
        if (text := _value(args, name)) is not None:
            _check_cpus(name, str(text), options.cpus)
    # The recorder stops at a --user that this machine could not become, before its other checks.
    for without in (("--user",), ()) if args.user and os.geteuid() else ((),):
        words = recorder_arguments(args, without=("--mode", *_CPU_LISTS, *without))
        end = len(words) - len(command_of(args)) - 1
        words[end:end] = "--passes", "bare"  # so that it need not load probes here
        result = subprocess.run(
            [recorder.executable(), "--check", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
        # Any other failure is about this machine, which is not the one to be traced.
        if result.returncode == InputError.exit_status:
            raise InputError(result.stderr.strip().removeprefix(f"{recorder.NAME}: "))


def _value(args: argparse.Namespace, name: str) -> object:
    return getattr(args, name[2:].replace("-", "_"), None)


def _check_cpus(name: str, text: str, guest_cpus: int) -> None:
    for part in text.split(","):
        ends = _CPU_RANGE.fullmatch(part)
        if not ends or int(ends[1]) > int(ends[2] or ends[1]):
            raise InputError(f"{name} takes a list of CPUs such as 1 or 0-3,8, not '{text}'")
        if (last := int(ends[2] or ends[1])) >= guest_cpus:
            raise InputError(
                f"{name} {text} names CPU {last}, and the guest's last is {guest_cpus - 1}: "
                f"give --guest-cpus {last + 1}"
            )


def _count(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", word) or not int(word):
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number, 1 or more")
    return int(word)


def _megabytes(word: str) -> int:
    size = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)(?:([MG])(?:i?B)?)?", word, re.IGNORECASE)
    if not size:
        raise argparse.ArgumentTypeError(f"{word!r} is not a size such as 512M or 8G")
    return round(float(size[1]) * (1024 if size[2] in ("G", "g") else 1))


def _seconds(word: str) -> float:
    time = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smh]?)", word)
    if not time:
        raise argparse.ArgumentTypeError(f"{word!r} is not a time such as 90s or 5m")
    return float(time[1]) * {"m": 60, "h": 3600}.get(time[2], 1)
