"""The options of `kerntax suite`: those of `run`, less what a workload sets for itself."""

import argparse
from pathlib import Path

from kerntax.cli.record_options import command_of
from kerntax.cli.study_options import add_study_arguments
from kerntax.model.errors import InputError
from kerntax.model.options import USER_OPTIONS, Scope
from kerntax.studies.suites.series import DEFAULT_PASSES, DEFAULT_SCRATCH

_ATTACHING = [option.name for option in USER_OPTIONS if option.scope is Scope.ATTACHING]
# The options that a suite file has a key for, and those keys.
_KEYS = {option.name: option.name for option in USER_OPTIONS if option.scope is Scope.WORKLOAD}
_KEYS |= {"skip_ticks": "skip_ticks", "workload": "name"}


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
    add_study_arguments(parser)
    parser.usage = "%(prog)s NAME|FILE.toml -o DIR [OPTION...]\n       %(prog)s --list [NAME]"
    helps = {
        "output": "the results; a new folder, or one of this suite's to go on with",
        "budget": "for the whole suite; what an easy workload leaves goes to the hard ones",
        "passes": f"as for run ({DEFAULT_PASSES}, and counters with a PMU); sample adds stacks",
        **dict.fromkeys((*_KEYS, *_ATTACHING, "words"), argparse.SUPPRESS),
    }
    for action in parser._actions:  # argparse has no public way to amend an option
        action.help = helps.get(action.dest, action.help)
        if action.dest == "words":  # or it would swallow the options after NAME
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
            raise InputError(f"--{name.replace('_', '-')} {problem}{hint}")
