"""`kerntax flame`: draw a recording, perf.data, `perf script` text or folded stacks."""

import argparse
import dataclasses
from pathlib import Path

from kerntax.cli.arguments import add_output_argument
from kerntax.cli.profile_files import PROFILE_FORMATS, profile_format
from kerntax.cli.writing import (
    check_not_terminal,
    check_output,
    say,
    say_written,
    write_bytes,
    write_text,
)
from kerntax.collect.privileges import drop_to_caller
from kerntax.model.errors import InputError
from kerntax.render.flame import (
    render_differential,
    render_flame,
    render_folded,
    render_folded_pair,
)
from kerntax.render.profiles.pprof import render_pprof
from kerntax.render.profiles.speedscope import render_speedscope
from kerntax.render.terminal import console, print_blocks
from kerntax.reports.flame_captions import drawn_blocks
from kerntax.stacks.alignment import lined_up
from kerntax.stacks.files import STANDARD_INPUT, read_profile
from kerntax.stacks.perf_data import is_perf_folder
from kerntax.stacks.profile import Profile
from kerntax.stacks.secrets import masked_profiles
from kerntax.stacks.tree import check_comparable

KINDS = {
    "cpu": "sample in --passes",
    "tax": "--passes bare,ledger,tax, and with calibration",
    "offcpu": "offcpu in --passes",
    "slowest": "--tick, and sample in --passes",
}

_EXAMPLES = """\
examples:
  kerntax flame out --mode ibpb -o ibpb.svg
  kerntax flame out --mode ibpb --diff default -o change.svg
  kerntax flame perf.data --diff perf.data.old -o change.svg
  kerntax flame out --mode ibpb --diff default -o change.pb.gz
  kerntax flame perf.data -o perf.speedscope.json
  perf script | kerntax flame - --folded -o out.folded"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add(
        "source",
        metavar="SOURCE",
        type=Path,
        help="a recording, perf.data, `perf script` text or folded stacks; - is standard input",
    )
    add_output_argument(parser, "FILE", "the file to write")
    add("--mode", metavar="M", help="the mode to draw (the first that is not the baseline)")
    add("--diff", metavar="BASELINE", help="draw the change from this mode, or this other source")
    form = parser.add_mutually_exclusive_group().add_argument
    form(
        "--format",
        choices=["svg", "folded", *PROFILE_FORMATS],
        help="what to write (svg, unless FILE ends in .folded, .pb.gz, .pprof or .speedscope.json)",
    )
    form(
        "--folded", action="store_const", const="folded", dest="format", help="write folded stacks"
    )
    add("--kind", choices=KINDS, default="cpu", help="which stacks of a recording (cpu)")
    add("--event", metavar="NAME", help="which event of perf's (the most sampled)")


def execute(args: argparse.Namespace) -> None:
    drop_to_caller([args.source, *([Path(args.diff)] if args.diff else [])])
    check_output(args.output, [args.source])
    by_ending = "folded" if args.output.suffix.lower() == ".folded" else profile_format(args.output)
    form = args.format or by_ending or "svg"
    if form == "pprof":
        check_not_terminal(args.output, form)
    if args.event and _is_recording(args.source) and not args.diff:
        raise InputError(f"{args.source} is a recording, and --event is for perf's files.")
    if args.mode is not None and not _is_recording(args.source) and args.source.exists():
        raise InputError(f"{args.source} is a file, which has no modes. Leave out --mode.")
    modes = _load(args.source, args)
    profile = _choose(modes, args)
    paired = args.diff is not None
    drawn = list(lined_up(*_pair(modes, profile, args))) if paired else [profile]
    if form in PROFILE_FORMATS:
        write_bytes(args.output, _for_viewer(form, args.kind, drawn))
    elif form == "folded":
        write_text(args.output, render_folded_pair(*drawn) if paired else render_folded(profile))
    else:
        scale = max(each.total for each in modes.values())
        render = render_differential if paired else render_flame
        write_text(args.output, render(*drawn, scale=scale))
    # On standard error, since the picture may be on standard output.
    print_blocks(console(stderr=True), drawn_blocks(drawn))
    say_written(args.output)


def _for_viewer(form: str, kind: str, drawn: list[Profile]) -> bytes:
    check_comparable(drawn[0], drawn[-1])
    *baseline, profile = profiles = masked_profiles(*drawn)
    if form == "pprof":
        return render_pprof(kind, profile, *baseline)
    return render_speedscope(profiles, first_shown=len(baseline))


def _is_recording(source: Path) -> bool:
    return source != STANDARD_INPUT and source.is_dir() and not is_perf_folder(source)


def _load(source: Path, args: argparse.Namespace) -> dict[str, Profile]:
    if _is_recording(source):
        # Loading pandas takes longer than drawing most files.
        from kerntax.explain.profiles import load_profiles

        modes = load_profiles(source, args.kind)
        if not modes:
            raise InputError(
                f"{source} has no {args.kind} stacks. Record it again with {KINDS[args.kind]}."
            )
        return modes
    if args.kind != "cpu":
        raise InputError(f"--kind {args.kind} needs a recording, and {source} is not one.")
    profile = read_profile(source, event=args.event)
    return {profile.mode: profile}


def _choose(modes: dict[str, Profile], args: argparse.Namespace) -> Profile:
    if args.mode is not None:
        if args.mode not in modes:
            raise InputError(f"{args.source} has no mode {args.mode}. It has: {', '.join(modes)}.")
        return modes[args.mode]
    # The baseline is there to be compared with: the mode in question is another.
    baseline = args.diff if args.diff in modes else next(iter(modes))
    chosen = next((mode for mode in modes if mode != baseline), baseline)
    if len(modes) > 1:
        others = ", ".join(mode for mode in modes if mode != chosen)
        say(f"Drawing mode {chosen}. Choose another with --mode: {others}.")
    return modes[chosen]


def _pair(modes: dict[str, Profile], profile: Profile, args: argparse.Namespace) -> list[Profile]:
    """The baseline and the profile, under names that tell them apart."""
    recording = _is_recording(args.source)
    if recording and args.diff in modes:
        if modes[args.diff] is profile:
            raise InputError(f"{args.diff} is both the mode and the baseline. Give two modes.")
        return [modes[args.diff], profile]
    source = Path(args.diff)
    if source == STANDARD_INPUT == args.source:
        raise InputError("Standard input can be read only once. Give one side as a file.")
    if recording and source != STANDARD_INPUT and not source.exists():
        raise InputError(f"{source} is neither a file nor one of the modes: {', '.join(modes)}.")
    check_output(args.output, [source])
    others = _load(source, args)
    baseline = next(iter(others.values()))
    if len(others) > 1:
        say(f"The baseline is {baseline.mode}, the first mode of {source}.")
    if baseline.mode != profile.mode:
        return [baseline, profile]
    return [
        dataclasses.replace(each, mode=f"{path}: {each.mode}" if _is_recording(path) else str(path))
        for each, path in ((baseline, source), (profile, args.source))
    ]
