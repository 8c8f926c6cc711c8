"""What `run` and `suite` do about boot modes: boot guests, or print the boots to make."""

import argparse
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from kerntax.cli.progress import progress_bar
from kerntax.collect.guest import find_kernels
from kerntax.collect.guest.kernel import Kernel
from kerntax.machine import read_machine
from kerntax.machine.mitigations.ladder import first_rungs, plan_ladder, plan_ladder_from
from kerntax.model.boot_schedule import Boot, schedule
from kerntax.model.errors import InputError, KerntaxError
from kerntax.model.modes import DEFAULT, Mode, parse_mode
from kerntax.model.notices import Notice
from kerntax.render.ladder import print_boots
from kerntax.render.terminal import console, print_json, print_notices
from kerntax.reports.json.plans import boots_json
from kerntax.studies.boots import Campaign


def only_plans(args: argparse.Namespace, modes: Sequence[Mode]) -> bool:
    """Whether the answer is a list of boots for the user to make."""
    if args.kernel:
        return False
    if args.ladder and (len(modes) < 2 or any(mode.needs_boot for mode in modes)):
        return True
    if args.boots:
        raise InputError("kerntax never reboots this machine: --boots needs --kernel IMAGE")
    return False


def ladder_boots(args: argparse.Namespace, modes: Sequence[Mode]) -> list[Boot]:
    """The boots of a ladder on this machine."""
    if len(modes) == 1:
        raise InputError(
            "a ladder on this machine starts from what is in force: leave --mode out, or give "
            "one for every step"
        )
    modes = modes or plan_ladder(read_machine(Path("/")))
    if len(modes) < 2:
        raise InputError("no mitigation is left to turn off: boot without mitigations=off")
    return schedule([None], modes, args.boots or 1)


def show_boots(args: argparse.Namespace, commands: dict[Boot, str], last: str) -> None:
    """What to type in each boot, and after them all."""
    if args.json:
        print_json(boots_json(commands, last), with_secrets=True)  # they are to be run
    else:
        print_boots(console(), commands, last)


def check_baseline(args: argparse.Namespace, names: Collection[str]) -> None:
    if args.baseline and args.baseline not in names:
        choices = f"Choose from {', '.join(names)}" if names else "Give each --mode"
        raise InputError(f"--baseline {args.baseline} is not one of the modes. {choices}")


def labelled_kernels(args: argparse.Namespace) -> dict[str | None, Kernel]:
    """The kernels of --kernel. A single one needs no label."""
    kernels = find_kernels(args.kernel)
    if args.ladder and len(kernels) > 1:
        raise InputError("a ladder prices the mitigations of one kernel: give --kernel once")
    return {kernel.label if len(kernels) > 1 else None: kernel for kernel in kernels}


def record_in_guests(
    args: argparse.Namespace,
    modes: Sequence[Mode],
    campaign: Campaign,
    salvage: Callable[[Notice], None],
    earlier_names: Sequence[str] = (),
) -> None:
    """Make every boot. If one fails, `salvage` shows what the others gave before that is raised."""
    labels = list(campaign.kernels)
    unplanned = args.ladder and len(modes) < 2
    modes = modes or [parse_mode(DEFAULT)]
    repeats = args.boots or 1
    boots = schedule(labels, first_rungs(modes[0]) if unplanned else modes, repeats)
    campaign.check(boots)
    names = *earlier_names, *_names_to_come(campaign, modes, unplanned=unplanned)
    check_baseline(args, dict.fromkeys(names))

    try:
        with progress_bar() as on_progress:
            if unplanned:
                campaign.record(boots[:1], on_progress, planned=0)
                rungs = plan_ladder_from(modes[0], campaign.machine_of(boots[0]))
                boots = schedule(labels, rungs, repeats)
                campaign.check(boots)
            try:
                campaign.record(boots, on_progress, planned=len(boots))
            finally:
                campaign.note_how_the_host_differs(read_machine(Path("/")))
    except KerntaxError as error:
        if not campaign.finished:
            raise
        kept = f"{len(campaign.finished)} of {len(boots)} boots finished, and are in {args.output}"
        try:
            salvage(Notice("incomplete", f"only {kept}."))
        except KerntaxError as second:
            kept += f". They could not be compared: {second}"
        raise type(error)(f"{error}\n{kept}") from None
    finally:
        if campaign.kvm_failure:
            why = f"the guests were emulated, as KVM did not work ({campaign.kvm_failure})."
            notice = Notice("no-kvm", f"{why} --accel tcg skips the attempt.")
            print_notices(console(stderr=True), [notice])


def _names_to_come(campaign: Campaign, modes: Sequence[Mode], *, unplanned: bool) -> list[str]:
    """What the modes will be called once they are recorded."""
    if unplanned:
        return [modes[0].name, "off"]
    if len(campaign.kernels) == 1:
        return [mode.name for mode in modes]
    labels = ["-".join(filter(None, (campaign.label, kernel))) for kernel in campaign.kernels]
    if len(modes) == 1:
        return labels
    return [f"{label}:{mode.name}" for label in labels for mode in modes]
