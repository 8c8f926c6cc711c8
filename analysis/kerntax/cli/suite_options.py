"""The options of `kerntax suite`: those of `run`, less what a workload sets for itself."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from kerntax.cli import run
from kerntax.cli.guest_options import check_before_booting
from kerntax.cli.record_options import command_of, recorder_arguments
from kerntax.collect import recorder
from kerntax.collect.guest import GuestOptions
from kerntax.model.errors import InputError
from kerntax.model.modes import Mode

DEFAULT_PASSES = "bare,ledger"
DEFAULT_SCRATCH = Path("/var/tmp")

# The options that a suite file has a key for, and those that attach to something else.
_KEYS = {name: name for name in ("server", "ready", "prepare", "tick", "skip_ticks", "ops")}
_KEYS |= {"ops_pattern": "ops_pattern", "workload": "name"}
_ATTACHING = ("pid", "cgroup", "all_cpus", "duration", "alternate")
# They change what is measured, so they hold for the whole of the results.
_SHARED = ("cpus", "server_cpus", "background", "background_cpus", "cooldown")


def add_suite_arguments(parser: argparse.ArgumentParser) -> None:
    suite = parser.add_argument("suite", metavar="NAME|FILE.toml", help="a shipped suite, or yours")
    suite.required = False
    add = parser.add_argument_group("suite").add_argument
    add("--list", action="store_true", help="show the suites and their needs, or NAME's workloads")
    add("--quick", action="store_true", help="small sizes, to try the suite out")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="replace a value; repeat it for one name to sweep",
    )
    add(
        "--only",
        action="append",
        default=[],
        metavar="PATTERN",
        help="only the workloads that match, such as 'xgboost *threads=4' (repeats)",
    )
    add("--scratch", type=Path, metavar="DIR", help=f"where workloads write ({DEFAULT_SCRATCH})")
    run.add_arguments(parser)
    parser.usage = "%(prog)s NAME|FILE.toml -o DIR [OPTION...]\n       %(prog)s --list [NAME]"
    helps = {
        "output": "the results; a new folder, or one of this suite's to go on with",
        "passes": f"as for run ({DEFAULT_PASSES}, and counters with a PMU); sample adds stacks",
        **dict.fromkeys((*_KEYS, *_ATTACHING, "command"), argparse.SUPPRESS),
    }
    for action in parser._actions:  # argparse has no public way to amend an option
        action.help = helps.get(action.dest, action.help)
        if action.dest == "command":  # or it would swallow the options after NAME
            action.nargs, action.required, action.default = argparse.ONE_OR_MORE, False, []


def refuse_run_only(args: argparse.Namespace) -> None:
    """Say where the options that `suite` cannot take belong."""
    if words := command_of(args):
        raise InputError(
            f"unexpected {words[0]!r}: suite takes one suite, whose file gives the commands. "
            "For a command of your own, use `kerntax run`"
        )
    for name in (*_KEYS, *_ATTACHING):
        if getattr(args, name, None):
            problem = "attaches to something running, and a suite starts its own: use `record`"
            if name in _KEYS:
                problem = f"belongs to each workload: set `{_KEYS[name]}` in the suite's file"
            hint = ". --only chooses among the workloads" if name == "workload" else ""
            raise InputError(f"{_option(name)} {problem}{hint}")


def shared_options(args: argparse.Namespace) -> dict[str, str]:
    """The options that every part of the results must have alike."""
    shared = {_option(name): value for name in _SHARED if (value := getattr(args, name, None))}
    if (scratch := scratch_folder(args)) != DEFAULT_SCRATCH.resolve():
        shared["--scratch"] = os.fsencode(scratch).decode(errors="replace")
    if given := recorder.input_file():
        shared["input"] = os.fsencode(given).decode(errors="replace")
    return shared


def common_arguments(args: argparse.Namespace) -> list[str]:
    """The recorder's options for every workload, which runs in another folder than we do."""
    own = _changed(args, passes=args.passes or DEFAULT_PASSES)
    if not args.passes and not args.counters and args.backend != "bcc":
        own.counters = "auto"  # naming the passes would otherwise leave the PMU out
    if getattr(args, "powercap", None):
        own.powercap = str(Path(args.powercap).absolute())
    if args.background:  # results show it as `shared_options` has it, without the cd
        own.background = f"cd {shlex.quote(str(Path.cwd()))} || exit; {args.background}"
    return recorder_arguments(own, without=("--output", "--mode", "--label"))[:-1]


def recording_program(args: argparse.Namespace) -> list[str]:
    """The start of a command line that records on this machine."""
    if args.backend == "bcc":
        return [sys.executable, "-P", "-m", "kerntax", "record", "--backend=bcc"]
    return [str(recorder.executable()), "--progress-lines"]


def check_with_recorder(
    args: argparse.Namespace, modes: Sequence[Mode], guest: GuestOptions
) -> None:
    """Refuse once, before anything is made, what the recorder would refuse for each workload."""
    unused = f"/kerntax-{os.urandom(8).hex()}"
    trial = _changed(args, command=["true"], output=unused, passes=args.passes or DEFAULT_PASSES)
    if args.kernel:
        check_before_booting(trial, guest)
        return
    trial.mode = [mode.text for mode in modes]
    if args.backend == "bcc":
        trial.passes = "bare"
    result = subprocess.run(
        [recorder.executable(), "--check", *recorder_arguments(trial)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
    )
    transcript = recorder.Transcript(lambda *_: None)
    for line in result.stderr.splitlines():
        transcript.take(line)
    transcript.check(result.returncode)


def usable_cpus(args: argparse.Namespace, guest: GuestOptions) -> list[int]:
    """The CPUs that workloads may run on. The recorder has checked --cpus."""
    if not args.cpus:
        return list(range(guest.cpus)) if args.kernel else sorted(os.sched_getaffinity(0))
    ends = [[int(end) for end in part.split("-")] for part in args.cpus.split(",") if part]
    return sorted({cpu for one in ends for cpu in range(one[0], one[-1] + 1)})


def scratch_folder(args: argparse.Namespace) -> Path:
    """The folder in which the workloads' own is made."""
    folder: Path = args.scratch or DEFAULT_SCRATCH
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: give --scratch one that exists, on a disk")
    return folder.resolve()


def command_again(args: argparse.Namespace, modes: Sequence[Mode], output: str) -> str:
    """This command for other modes, without --ladder."""
    words = [
        *("sudo", "kerntax", "suite", args.suite, "-o", output, *["--quick"] * args.quick),
        *(word for mode in modes for word in ("--mode", mode.text)),
        *(
            word
            for name in ("set", "only")
            for v in getattr(args, name)
            for word in (f"--{name}", v)
        ),
        *(["--scratch", str(args.scratch)] if args.scratch else []),
        *recorder_arguments(args, without=("--output", "--mode"))[:-1],
    ]
    return shlex.join(words)


def _changed(args: argparse.Namespace, **values: object) -> argparse.Namespace:
    return argparse.Namespace(**(vars(args) | values))


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
