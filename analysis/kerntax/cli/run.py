"""`kerntax run`."""

import argparse
import shlex
from dataclasses import replace
from pathlib import Path

from kerntax.cli import boots
from kerntax.cli.backends import add_backend_argument, check_backend, record_with_backend
from kerntax.cli.guest_options import add_boot_arguments, check_before_booting, guest_options
from kerntax.cli.outputs import add_output_arguments, finish_run
from kerntax.cli.progress import progress_bar
from kerntax.cli.record_options import add_record_arguments, command_of, recorder_arguments
from kerntax.cli.timing_options import add_tick_arguments, tick_options
from kerntax.collect import recorder
from kerntax.collect.guest import GuestOptions
from kerntax.collect.privileges import drop_to_caller
from kerntax.explain.comparison import compare_modes, describe
from kerntax.explain.study import load_study
from kerntax.model.modes import Mode, parse_mode
from kerntax.model.notices import Notice
from kerntax.studies.boots import Campaign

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
    if boots.only_plans(args, modes):
        _print_boots(args, modes)
        return
    if args.kernel:
        _record_in_guests(args, modes, options)
    else:
        boots.check_baseline(args, [mode.name for mode in modes])
        with progress_bar() as on_progress:
            record_with_backend(args, on_progress)
    _finish(args, args.baseline)


def _finish(args: argparse.Namespace, baseline: str | None, *notices: Notice) -> None:
    folder = Path(args.output)
    drop_to_caller([folder])
    study = load_study([(None, folder)], tick_options(args))
    several = len(study.mode_names) > 1
    compared = compare_modes(study, baseline, ladder=args.ladder) if several else describe(study)
    finish_run(replace(compared, notices=(*notices, *compared.notices)), folder, args)


def _record_in_guests(args: argparse.Namespace, modes: list[Mode], options: GuestOptions) -> None:
    kernels = boots.labelled_kernels(args)
    check_before_booting(args, options)
    campaign = Campaign(
        kernels,
        recorder_arguments(args, without=("--output", "--mode", "--label")),
        Path(args.output),
        options,
        args.label,
        name_modes=bool(modes or args.ladder),
    )
    boots.record_in_guests(args, modes, campaign, lambda notice: _finish(args, None, notice))


def _print_boots(args: argparse.Namespace, modes: list[Mode]) -> None:
    planned = boots.ladder_boots(args, modes)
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
        for boot in planned
    }
    boots.show_boots(args, commands, shlex.join(["kerntax", "compare", "--ladder", str(folder)]))
