"""The options that `run` and `suite` share: what to record, on which target, and what to show."""

import argparse
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kerntax.cli.gate import add_gate_argument
from kerntax.cli.host_options import add_host_arguments, host_target, hosts_of
from kerntax.cli.outputs import add_output_arguments
from kerntax.cli.record_options import add_record_arguments, request_of
from kerntax.cli.timing_options import add_tick_arguments
from kerntax.cli.writing import say_lines
from kerntax.collect.targets import Target
from kerntax.collect.targets.guest.kernel import find_kernels
from kerntax.collect.targets.guest.options import ACCELERATORS, GuestOptions
from kerntax.collect.targets.guest.target import GuestTarget
from kerntax.collect.targets.local import LocalTarget
from kerntax.model.cpu_lists import cpus_in
from kerntax.model.errors import InputError
from kerntax.model.modes import check_architecture
from kerntax.model.options import USER_OPTIONS, Value
from kerntax.model.times import seconds_in
from kerntax.studies.request import Request
from kerntax.studies.sides import with_labels

_GUEST_FIELDS = {
    "qemu_cpu": "qemu_cpu",
    "accel": "accel",
    "guest_cpus": "cpus",
    "guest_memory": "memory_mb",
    "guest_root": "root",
    "boot_timeout": "boot_timeout_s",
    "hang_timeout": "hang_timeout_s",
}
_ALSO_FOR_HOSTS = {"boot_timeout", "hang_timeout"}


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `study_of` reads, and those for showing the results."""
    parser.add_argument("--baseline", metavar="NAME", help="the mode to compare with (the first)")
    add_gate_argument(parser)
    add_output_arguments(parser)
    add_record_arguments(parser)
    add_boot_arguments(parser)
    add_tick_arguments(parser)


def asked_of(args: argparse.Namespace) -> Request:
    """What the user wants to record."""
    request = request_of(args, boots=bool(args.kernel))
    if args.ladder and len(args.kernel or ()) > 1:
        raise InputError("a ladder prices the mitigations of one kernel: give --kernel once")
    request = replace(request, boots=args.boots, ladder=args.ladder, baseline=args.baseline)
    return with_labels(request)


def study_of(
    args: argparse.Namespace, on_note: Callable[[str], None] = say_lines, *, guests: bool = False
) -> tuple[Target, Request]:
    """Where the user wants to record, and what. `on_note` hears what becomes of a host.

    With `guests`, it is not this machine even if the kernels are only to come later.
    """
    request = asked_of(args)
    given = {name: value for name in _GUEST_FIELDS if (value := getattr(args, name)) is not None}
    if hosts := hosts_of(args):
        if len(hosts) > 1:
            raise InputError("this command takes one host: give --host once")
        for name in given.keys() - _ALSO_FOR_HOSTS:
            raise InputError(
                f"--{name.replace('_', '-')} describes a guest: leave it out, or --host"
            )
        host = host_target(args, next(iter(hosts.values())), on_note)
        check_architecture(request.modes, host.architecture.name)
        return host, request
    if not (args.kernel or guests):
        for name in given:
            raise InputError(
                f"--{name.replace('_', '-')} describes a guest: give --kernel IMAGE too"
            )
        check_architecture(request.modes, LocalTarget.architecture.name)
        return LocalTarget(), request
    options = GuestOptions(**{_GUEST_FIELDS[name]: value for name, value in given.items()})
    for option in USER_OPTIONS:
        if option.value is Value.CPUS and (text := request.options[option.name]) is not None:
            _check_cpus(option.flag, text, options.cpus)
    return GuestTarget(find_kernels(args.kernel or ()), options), request


def add_boot_arguments(parser: argparse.ArgumentParser) -> None:
    usual = GuestOptions()
    add = parser.add_argument_group("boots").add_argument
    add(
        "--kernel",
        action="append",
        metavar="[LABEL=]IMAGE",
        help="boot each mode in QEMU or on --host: an image, a package or a build tree (repeats)",
    )
    add(
        "--boots",
        type=_count,
        metavar="N",
        help="boots of each kernel and mode, interleaved (4, which share --runs)",
    )
    add(
        "--ladder",
        action="store_true",
        help="turn the mitigations off one after another and price each; without --kernel, "
        "print the boots to make",
    )
    add(
        "--qemu-cpu",
        metavar="MODEL",
        help="the guest's CPU (host on KVM; else Haswell or neoverse-n1)",
    )
    add("--accel", choices=ACCELERATORS, help="tcg emulates (auto: KVM if it works)")
    add("--guest-cpus", type=_count, metavar="N", help=f"the guest's CPUs ({usual.cpus})")
    add("--guest-memory", type=_megabytes, metavar="SIZE", help="such as 512M or 8G (2G)")
    add(
        "--guest-root",
        type=Path,
        metavar="DIR",
        help="a system whose programs the guest runs, such as Debian for arm64",
    )
    add(
        "--boot-timeout",
        type=_seconds,
        metavar="TIME",
        help=f"give up on a guest or host that is not up by then ({usual.boot_timeout_s:g}s)",
    )
    add(
        "--hang-timeout",
        type=_seconds,
        metavar="TIME",
        help=f"give up on one with no sign of life for that long ({usual.hang_timeout_s:g}s)",
    )
    add_host_arguments(parser)


def _check_cpus(flag: str, text: str, guest_cpus: int) -> None:
    if not (cpus := cpus_in(text)):
        raise InputError(f"{flag} takes a list of CPUs such as 1 or 0-3,8, not '{text}'")
    if cpus[-1] >= guest_cpus:
        raise InputError(
            f"{flag} {text} names CPU {cpus[-1]}, and the guest's last is {guest_cpus - 1}: "
            f"give --guest-cpus {cpus[-1] + 1}"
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
    try:
        return seconds_in(word)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
