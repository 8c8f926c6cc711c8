"""The boots that a host would need, where kerntax may not reboot it."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from kerntax.cli.boots import Plan
from kerntax.collect.targets import Target
from kerntax.machine.mitigations.detect import kernel_arguments
from kerntax.machine.mitigations.ladder import plan_ladder
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError
from kerntax.model.modes import DEFAULT, parse_mode
from kerntax.studies.boot_shares import schedule_for, share_by_hand
from kerntax.studies.request import Request


def host_plan(
    args: argparse.Namespace, target: Target, request: Request, verb: Sequence[str]
) -> Plan | None:
    """None unless it is a host that needs another boot. `verb` is kerntax's command for one."""
    if target.shares_files or not target.booted:
        return None
    modes = request.modes
    if request.ladder and len(modes) < 2:
        elsewhere = any(mode.needs_boot for mode in modes)
        modes = list(plan_ladder(target.booted))
        if elsewhere or len(modes) < 2:
            raise InputError(
                "this ladder's steps show only once the host is booted with its mitigations on: "
                "add --reboot, or give --mode for every step"
            )
    kernels: Sequence[str | None] = [*map(_label, args.kernel)] if args.kernel else [None]
    boots = schedule_for(request, kernels, modes or [parse_mode(DEFAULT)])
    in_force = set(boots[0].kernel_arguments) <= set(kernel_arguments(target.booted))
    if len(boots) == 1 and in_force and not args.kernel:
        return None
    if getattr(args, "fail_above", None) is not None:
        raise InputError("this takes other boots of the host, so --fail-above needs --reboot")
    named = args.output and not getattr(args, "temporary", False)
    folder, (host,) = Path(args.output if named else "out"), args.host
    where = ["--host", host, *(word for path in args.send or () for word in ("--send", str(path)))]
    where += ["--ssh-config", str(args.ssh_config)] if args.ssh_config else []

    def command(boot: Boot) -> str:
        own = share_by_hand(request, boot, boots).in_modes(boot.modes)
        label = "-".join(filter(None, (own.options["label"], boot.kernel))) or None
        own = own.changed(output=str(folder / boot.folder), label=label)
        return shlex.join(["kerntax", *verb, *where, *own.arguments()])

    last = ["bill"] if verb[0] == "bill" else ["compare", *["--ladder"] * request.ladder]
    which = ["--workload", "NAME"] * (verb[0] == "suite" and request.ladder)
    opening = (
        f"This takes {len(boots)} boot{'s' * (len(boots) > 1)} of {host}, and nothing was changed "
        "there. With --reboot, kerntax makes them. By hand, give each boot its own arguments in "
        "place of those of the boot before."
    )
    commands = {boot: command(boot) for boot in boots}
    return Plan(commands, shlex.join(["kerntax", *last, str(folder), *which]), opening)


def _label(kernel: str) -> str:
    label, equals, _ = kernel.partition("=")
    return label if equals else Path(kernel).name
