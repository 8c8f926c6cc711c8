"""`kerntax run`."""

import argparse
import shlex
from dataclasses import replace
from pathlib import Path

from kerntax import recorder
from kerntax.cli.backends import add_backend_argument, check_backend, record_with_backend
from kerntax.cli.guest_options import add_boot_arguments, check_before_booting, guest_options
from kerntax.cli.outputs import add_output_arguments, finish_run
from kerntax.cli.record_options import add_record_arguments, command_of, recorder_arguments
from kerntax.cli.timing_options import add_tick_arguments, tick_options
from kerntax.errors import InputError, KerntaxError
from kerntax.findings import compare_modes, describe
from kerntax.guest import GuestOptions, find_kernels
from kerntax.guest.campaign import Campaign
from kerntax.machine import read_machine
from kerntax.mitigations.ladder import first_rungs, plan_ladder, plan_ladder_from
from kerntax.mitigations.modes import DEFAULT, Mode, parse_mode
from kerntax.mitigations.schedule import schedule
from kerntax.notices import Notice
from kerntax.privileges import drop_to_caller
from kerntax.recording.reader import open_recording
from kerntax.render.documents import boots_document
from kerntax.render.ladder import print_boots
from kerntax.render.progress import progress_bar
from kerntax.render.terminal import console, print_json, print_notices
from kerntax.study import load_study

EXAMPLES = """examples:
  sudo kerntax run --mode default --mode ibpb --cpus 1 -o out -- ./benchmark
  sudo kerntax run --mode default --mode ssbd -o out \\
      --server 'memcached -l 127.0.0.1' --ready 'nc -z 127.0.0.1 11211' -- ./load
  kerntax run --kernel ~/linux --mode nopti --mode pti --boots 3 -o out -- ./benchmark
  kerntax run --kernel old=~/linux --kernel new=~/patched --mode pti -o out -- ./benchmark
  kerntax run --kernel ~/linux --ladder -o out -- ./benchmark"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("--baseline", metavar="NAME", help="the mode to compare with (the first)")
    add_output_arguments(parser)
    add_record_arguments(parser)
    add_backend_argument(parser)
    add_boot_arguments(parser)
    add_tick_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    check_backend(args)
    options = guest_options(args)
    modes = [parse_mode(text) for text in args.mode or ()]
    if args.kernel:
        _run_in_guests(args, modes, options)
    elif args.ladder and (len(modes) < 2 or any(mode.needs_boot for mode in modes)):
        _print_boots(args, modes)
    elif args.boots:
        raise InputError("kerntax never reboots this machine: --boots needs --kernel IMAGE")
    else:
        _check_baseline(args, [mode.name for mode in modes])
        with progress_bar() as on_progress:
            record_with_backend(args, on_progress)
        _finish(args, args.baseline)


def _finish(args: argparse.Namespace, baseline: str | None, *notices: Notice) -> None:
    folder = Path(args.output)
    drop_to_caller([folder])
    study = load_study([(None, folder)], tick_options(args))
    several = len(study.mode_names) > 1
    findings = compare_modes(study, baseline, ladder=args.ladder) if several else describe(study)
    finish_run(replace(findings, notices=(*notices, *findings.notices)), folder, args)


def _check_baseline(args: argparse.Namespace, names: list[str]) -> None:
    if args.baseline and args.baseline not in names:
        choices = f"Choose from {', '.join(names)}" if names else "Give each --mode"
        raise InputError(f"--baseline {args.baseline} is not one of the modes. {choices}")


def _run_in_guests(args: argparse.Namespace, modes: list[Mode], options: GuestOptions) -> None:
    kernels = find_kernels(args.kernel)
    if args.ladder and len(kernels) > 1:
        raise InputError("a ladder prices the mitigations of one kernel: give --kernel once")
    check_before_booting(args, options)
    labels = [kernel.label if len(kernels) > 1 else None for kernel in kernels]
    campaign = Campaign(
        dict(zip(labels, kernels, strict=True)),
        recorder_arguments(args, without=("--output", "--mode", "--label")),
        Path(args.output),
        options,
        args.label,
        name_modes=bool(modes or args.ladder),
    )
    unplanned = args.ladder and len(modes) < 2
    modes = modes or [parse_mode(DEFAULT)]
    repeats = args.boots or 1
    boots = schedule(labels, first_rungs(modes[0]) if unplanned else modes, repeats)
    campaign.check(boots)
    _check_baseline(args, _names_to_come(campaign, modes, unplanned=unplanned))

    try:
        with progress_bar() as on_progress:
            if unplanned:
                campaign.record(boots[:1], on_progress, planned=0)
                machine = open_recording(campaign.folder / boots[0].folder).machine
                boots = schedule(labels, plan_ladder_from(modes[0], machine), repeats)
            campaign.record(boots, on_progress, planned=len(boots))
    except KerntaxError as error:
        if not campaign.finished:
            raise
        kept = f"{len(campaign.finished)} of {len(boots)} boots finished, and are in {args.output}"
        try:
            _finish(args, None, Notice("incomplete", f"only {kept}."))
        except KerntaxError as second:
            kept += f". They could not be compared: {second}"
        raise type(error)(f"{error}\n{kept}") from None
    finally:
        if campaign.kvm_failure:
            why = f"the guests were emulated, as KVM did not work ({campaign.kvm_failure})."
            notice = Notice("no-kvm", f"{why} --accel tcg skips the attempt.")
            print_notices(console(stderr=True), [notice])
    _finish(args, args.baseline)


def _names_to_come(campaign: Campaign, modes: list[Mode], *, unplanned: bool) -> list[str]:
    """What the modes will be called once they are recorded."""
    if unplanned:
        return [modes[0].name, "off"]
    if len(campaign.kernels) == 1:
        return [mode.name for mode in modes]
    labels = ["-".join(filter(None, (campaign.label, kernel))) for kernel in campaign.kernels]
    if len(modes) == 1:
        return labels
    return [f"{label}:{mode.name}" for label in labels for mode in modes]


def _print_boots(args: argparse.Namespace, modes: list[Mode]) -> None:
    if len(modes) == 1:
        raise InputError(
            "a ladder on this machine starts from what is in force: leave --mode out, or give "
            "one for every step"
        )
    modes = modes or list(plan_ladder(read_machine(Path("/"))))
    if len(modes) < 2:
        raise InputError("no mitigation is left to turn off: boot without mitigations=off")
    folder = Path(args.output or "ladder")
    common = recorder_arguments(args, without=("--output", "--mode", "--label"))
    if not command_of(args):
        common.append("COMMAND")
    commands = {
        boot: shlex.join(
            [
                *("sudo", str(recorder.executable()), "-o", str(folder / boot.folder)),
                *(word for mode in boot.modes for word in ("--mode", mode.text)),
                *common,
            ]
        )
        for boot in schedule([None], modes, args.boots or 1)
    }
    last = shlex.join(["kerntax", "compare", "--ladder", str(folder)])
    if args.json:
        print_json(boots_document(commands, last))
    else:
        print_boots(console(), commands, last)
