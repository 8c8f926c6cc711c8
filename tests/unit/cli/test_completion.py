"""Tab in real shells, on a terminal. A stand-in for kerntax logs the line that the shell ran."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from kerntax.cli.completion import completion_script
from kerntax.cli.main import build_parsers, main

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
# Each shell's command, where its script goes, and its start-up file with that file's text.
SHELLS = {
    "bash": ("bash --rcfile ../rc", "script", "rc", ". ../script"),
    "bash-completion": (
        "bash --rcfile ../rc",
        ".local/share/bash-completion/completions/kerntax",
        "rc",
        f". {BASH_COMPLETION}",
    ),
    "zsh": (
        "zsh --no-globalrcs",
        ".zfunc/_kerntax",
        ".zshrc",
        "fpath=(~/.zfunc $fpath); autoload compinit; compinit -u -D",
    ),
    # Without this folder, fish starts to make completions of all the manual pages.
    "fish": (
        "fish",
        ".config/fish/completions/kerntax.fish",
        ".local/share/fish/generated_completions/none",
        "",
    ),
}
TYPED = {
    "compa\t": "compare",
    "repo\t": "report",
    "run --pai\t": "run --pairing",
    "run --pairing sl\t": "run --pairing slices",
    "run --mode ib\t --mode noretp\t": "run --mode ibpb --mode noretpoline",
    "run --mode nopti+ib\t": "run --mode nopti+ibpb",
    "run --mode=ib\t": "run --mode=ibpb",
    "run --passes bare,off\t": "run --passes bare,offcpu",
    "run --backend bc\t": "run --backend bcc",
    "run --user roo\t": "run --user root",
    "run --tick tim\t": "run --tick tim",
    "run -o ti\t": "run -o tidy",
    "run --output=rec\t": "run --output=recording",
    "run --kernel new=vml\t --boots 2": "run --kernel new=vmlinuz --boots 2",
    "run --prepare my-wor\t": "run --prepare my-workload",
    "run --runs 3 -- my-wor\t tim\t": "run --runs 3 -- my-workload times.csv",
    "run -- ./ben\t --pai\t": "run -- ./benchmark --pai",
    "bill rec\t": "bill recording",
    "compare rec\t tim\t a=tim\t --mark\t": "compare recording times.csv a=times.csv --markdown",
    "compare two\t": "compare 'two words.csv'",
    "flame rec\t --format spe\t --kind o\t": "flame recording --format speedscope --kind offcpu",
    "suite ser\t --qui\t": "suite server --quick",
    "suite min\t": "suite mine.toml",
    "suite os --serv\t 1": "suite os --server-cpus 1",
    "bisect --good known-g\t": "bisect --good known-good",
    "top --lis\t 9747 --by cg\t": "top --listen 9747 --by cgroup",
}


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def make_home(home):
    work = home / "work"
    for folder in home / "bin", work / "recording", work / "tidy", work / "report":
        folder.mkdir(parents=True)
    for name in "times.csv", "two words.csv", "vmlinuz", "mine.toml", "mine.txt":
        (work / name).touch()
    program(home / "bin/kerntax", 'printf "%s\\n" "$@" >~/new; mv ~/new ~/ran')
    program(home / "bin/my-workload", "")
    program(work / "benchmark", "")
    git = ["git", "-C", work, "-c", "user.name=test", "-c", "user.email=test@test"]
    subprocess.run([*git, "init", "-qb", "known-good"], check=True)
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty", "--no-gpg-sign"], check=True)


@pytest.fixture(scope="module", params=SHELLS)
def enter(request, tmp_path_factory):
    """Type a line after `kerntax`, and return the words that the shell ran."""
    command, script, start_up, text = SHELLS[request.param]
    shell = command.split()[0]
    if not shutil.which(shell) or (shell != request.param and not BASH_COMPLETION.exists()):
        pytest.skip(f"{request.param} is not installed")
    home = tmp_path_factory.mktemp("home")
    make_home(home)
    for name, content in (script, completion_script(shell)), (start_up, text):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *command.split(), "-i"],
        cwd=home / "work",
        env={"HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin", "TERM": "dumb"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )

    def enter(keys):
        ran, screen, deadline = home / "ran", b"", time.monotonic() + 60
        ran.unlink(missing_ok=True)
        os.write(ours, f"kerntax {keys}\n".encode())
        while not ran.exists():
            assert time.monotonic() < deadline, screen
            if select.select([ours], [], [], 0.01)[0]:
                screen += os.read(ours, 1 << 16)
        return [word.rstrip("/") for word in ran.read_text().splitlines()]

    yield enter
    process.kill()
    process.wait()
    os.close(ours)
    os.close(theirs)


@pytest.mark.slow
@pytest.mark.parametrize("keys", TYPED)
def test_tab_completes(enter, keys):
    assert enter(keys) == shlex.split(TYPED[keys])


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_script_has_every_command_and_option(shell, capsys):
    assert main(["completion", shell]) == 0
    script = capsys.readouterr().out
    for name, command in build_parsers()[1].items():
        assert name in script
        for flag in re.findall(
            r"^  (?:-\w[^,]*, )?--([\w-]+)", command.format_help(), re.MULTILINE
        ):
            assert (f"-l {flag} " if shell == "fish" else f"--{flag}") in script
