"""`kerntax completion`.

shtab writes the script from the commands' own parsers, so a Tab starts no Python. The files in
completers/ add what it lacks: a function `_kerntax_KIND` for each kind of value.
"""

import argparse
import re
from importlib.resources import files

import shtab

from kerntax.cli.main import build_parsers
from kerntax.model.modes import KNOWN_MODES
from kerntax.recording.format import PASSES
from kerntax.studies.suites.definition import shipped_names

EXAMPLES = """examples:
  kerntax completion bash > ~/.local/share/bash-completion/completions/kerntax
  kerntax completion zsh > ~/.zfunc/_kerntax            a folder in $fpath
  kerntax completion fish > ~/.config/fish/completions/kerntax.fish"""

# What a value is, by the last word of its metavar, or by its option where that word misleads.
_KINDS = {
    **dict.fromkeys(("FILE", "PATH", "SOURCE", "IMAGE", "DUMP", "BASELINE"), "files"),
    **dict.fromkeys(("MODE", "M"), "modes"),
    "DIR": "dirs",
    "CMD": "command_files",
    "-- COMMAND": "workload_files",
    "NAME|FILE.toml": "suite_files",
    "PID": "pids",
    "USER": "users",
    "DESTINATION": "hosts",
    "REV": "revisions",
    "--passes": "passes",
    "--tick": None,
}
_CHOICES = re.compile(r"[a-z]+(\|[a-z]+)+")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    shells = ("bash", "zsh", "fish")
    parser.add_argument("shell", choices=shells, metavar="|".join(shells), help="the shell")


def execute(args: argparse.Namespace) -> None:
    print(completion_script(args.shell))


def completion_script(shell: str) -> str:
    parser, commands = build_parsers()
    for command in commands.values():
        actions = command._actions  # argparse has no public list of them
        actions[:] = [action for action in actions if action.help != argparse.SUPPRESS]
        for action in actions:
            _describe_value(action)
            if shell == "zsh":
                _spell_for_zsh(action)
    script: str = shtab.complete(parser, shell, preamble=_completers(shell))
    if shell == "bash":
        return f"{script}\ncomplete -o bashdefault -F _kerntax kerntax"
    # To zsh, shtab's `(*):` is one argument, and `*:` is any number.
    return script.replace('"(*):', '"*:') if shell == "zsh" else script


def _describe_value(action: argparse.Action) -> None:
    metavar = str(action.metavar or "")
    by_metavar = _KINDS.get(metavar.rpartition("]")[2])
    if _CHOICES.fullmatch(metavar):
        action.choices = metavar.split("|")
    elif kind := _KINDS.get(" ".join(action.option_strings), by_metavar):
        function = f"_kerntax_{kind}"
        vars(action)["complete"] = {"bash": function, "zsh": function, "fish": f"({function})"}


def _spell_for_zsh(action: argparse.Action) -> None:
    """There `--mode=` takes its value after a space or an =, and a colon ends a metavar."""
    if action.option_strings and action.nargs != 0:
        action.option_strings = [
            f"{flag}{'=' * (flag[1] == '-')}" for flag in action.option_strings
        ]
        action.metavar = str(action.metavar or action.dest).replace(":", r"\:")


def _completers(shell: str) -> str:
    words = {"MODES": KNOWN_MODES, "PASSES": PASSES, "SUITES": shipped_names()}
    text = (files("kerntax.cli") / f"completers/kerntax.{shell}").read_text()
    return re.sub(r"@([A-Z]+)@", lambda mark: " ".join(words[mark[1]]), text)
