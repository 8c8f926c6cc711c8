"""--host and the options that go with it."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from kerntax.cli.reboot_options import add_reboot_arguments, check_reboot_arguments, rebooter_of
from kerntax.collect.targets.ssh.connection import Connection
from kerntax.collect.targets.ssh.target import HostOptions, HostTarget
from kerntax.model.errors import InputError
from kerntax.recording.hosts import LABEL

_SILENCE_S = 120
_KIN = ("send", "ssh_config", "take_over")
_NOT_LABELS = ("hosts.json", "report.html")


def add_host_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("hosts").add_argument
    add(
        "--host",
        action="append",
        metavar="[LABEL=]DESTINATION",
        help="record on this machine, named as ssh takes it (repeats)",
    )
    add(
        "--send",
        action="append",
        type=Path,
        metavar="PATH",
        help="a file or folder that the workload needs there; ./program is sent anyway (repeats)",
    )
    add("--ssh-config", type=Path, metavar="FILE", help="in place of ~/.ssh/config, as ssh -F")
    add("--take-over", action="store_true", help="take a host that a dead campaign has locked")
    parser.set_defaults(results=None)
    add_reboot_arguments(parser)


def hosts_of(args: argparse.Namespace) -> dict[str, str]:
    """Each destination by its label. What is wrong with these options is refused here."""
    check_reboot_arguments(args)
    if not args.host:
        for name in (name for name in _KIN if getattr(args, name)):
            raise InputError(f"--{name.replace('_', '-')} is for a host: give --host too")
        return {}
    if args.backend == "bcc":
        raise InputError("--backend bcc runs on this machine only: leave it out, or --host")
    for path in *(args.send or ()), *filter(None, [args.ssh_config]):
        if not path.exists():
            raise InputError(f"{path} does not exist")
    hosts: dict[str, str] = {}
    for word in args.host:
        label, equals, destination = word.partition("=")
        if not equals or word.startswith("-"):
            plain = re.sub(r"[^\w.@+-]+", "-", word.removeprefix("ssh://")).strip(".@+-")
            label, destination = plain[:100] or "host", word
        Connection(destination)
        if not re.fullmatch(LABEL, label) or label in _NOT_LABELS:
            raise InputError(f"'{label}' cannot name a host's folder: use letters, digits and .+-_")
        if label in hosts or destination in hosts.values():
            raise InputError(f"--host {word} is given twice: name each host once, by its own label")
        hosts[label] = destination
    return hosts


def host_target(
    args: argparse.Namespace, destination: str, say: Callable[[str], None]
) -> HostTarget:
    connection = Connection(
        destination, args.ssh_config, args.hang_timeout or _SILENCE_S, own=args.reboot
    )
    results = args.results or args.output
    options = HostOptions(
        send=args.send or (),
        results=Path(results) if results else None,
        resumed=bool(args.output) and any(Path(args.output).glob("*.json")),
        take_over=args.take_over,
        boot_timeout_s=args.boot_timeout or HostOptions.boot_timeout_s,
        say=say,
    )
    return HostTarget(connection, options, rebooter_of(args, connection))
