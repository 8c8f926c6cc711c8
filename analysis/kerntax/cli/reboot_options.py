"""--reboot and the options that go with it."""

import argparse

from kerntax.collect.targets.ssh.booting.methods.choice import NAMES
from kerntax.collect.targets.ssh.booting.options import RebootOptions
from kerntax.collect.targets.ssh.booting.rebooter import HostRebooter
from kerntax.collect.targets.ssh.connection import Connection
from kerntax.model.errors import InputError
from kerntax.model.times import seconds_in

_KIN = ("boot_method", "power_command", "settle")


def add_reboot_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rebooting a host").add_argument
    add("--reboot", action="store_true", help="let kerntax boot the host into each mode and kernel")
    add("--boot-method", choices=NAMES, help="how to boot it once (auto: its loader, else kexec)")
    add("--power-command", metavar="CMD", help="a shell command that cycles a silent host's power")
    add(
        "--settle",
        metavar="TIME",
        help=f"the longest wait for a new boot to fall idle ({RebootOptions.settle_s:g}s)",
    )


def check_reboot_arguments(args: argparse.Namespace) -> None:
    if args.reboot and not args.host:
        raise InputError("kerntax never reboots this machine: --reboot needs --host")
    for name in (name for name in _KIN if getattr(args, name) is not None and not args.reboot):
        raise InputError(f"--{name.replace('_', '-')} is about rebooting: give --reboot too")
    if args.power_command and len(args.host) > 1 and "KERNTAX_HOST" not in args.power_command:
        raise InputError(
            "--power-command would cycle the same machine, whichever host is silent. With several "
            'hosts, put "$KERNTAX_HOST" in it, which holds the destination of the silent one'
        )


def rebooter_of(args: argparse.Namespace, connection: Connection) -> HostRebooter | None:
    """None without --reboot."""
    if not args.reboot:
        return None
    options = RebootOptions(
        method=args.boot_method or RebootOptions.method,
        boot_timeout_s=args.boot_timeout or RebootOptions.boot_timeout_s,
        settle_s=RebootOptions.settle_s if args.settle is None else seconds_in(args.settle),
        power_command=args.power_command,
    )
    return HostRebooter(connection, options, args.kernel or ())
