"""The folder that a guest starts in: busybox, our init, and the command to run."""

import os
import resource
import shlex
import shutil
import socket
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from kerntax.collect.guest import initramfs, standard_input

# The programs that init.sh calls, besides the shell's builtins.
APPLETS = (
    *("cat", "hostname", "ip", "ln", "mkdir", "mkfifo", "mount"),
    *("pivot_root", "poweroff", "rm", "sync"),
)


def write(
    folder: Path,
    command: Sequence[str],
    *,
    output_dir: Path,
    release: str,
    modules: Path | None,
    heartbeat_s: int,
    config: Path | None = None,
    input_fd: int | None = None,
) -> None:
    """Fill `folder`, so that its init runs `command` the way a child of ours would run."""
    for name in ("bin", "guest", "proc", "reply"):
        (folder / name).mkdir(parents=True)
    shutil.copy(initramfs.busybox(), folder / "busybox")
    for applet in APPLETS:
        (folder / "bin" / applet).symlink_to("../busybox")
    (folder / "init").write_bytes(files("kerntax.collect.guest").joinpath("init.sh").read_bytes())
    (folder / "init").chmod(0o755)
    if config:
        shutil.copyfile(config, folder / "config")

    settings = {
        "output_dir": output_dir,
        "working_dir": Path.cwd(),
        "release": release,
        "modules": modules or "",
        "heartbeat_s": heartbeat_s,
        "hostname": socket.gethostname(),
        "umask": _umask(),
        "open_files": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
    }
    lines = [f"{name}={shlex.quote(str(value))}" for name, value in settings.items()]
    lines.append(f"open_input() {{ {standard_input.opening_command(input_fd, folder)}; }}")
    lines.append(f"run_command() {{ exec {shlex.join(_in_our_environment(command))}; }}\n")
    (folder / "job").write_bytes(os.fsencode("\n".join(lines)))


def _in_our_environment(command: Sequence[str]) -> list[str]:
    # The host's env, because busybox's would run its own applet in place of the user's `sort`.
    variables = [f"{name}={value}" for name, value in os.environ.items()]
    # env would take such a program for one more variable.
    launcher = ["/usr/bin/nice", "-n", "0", "--"] if "=" in command[0] else []
    return ["/usr/bin/env", "-i", "--", *variables, *launcher, *command]


def _umask() -> str:
    # os.umask() can only read it by changing it, for every thread.
    return Path("/proc/self/status").read_text("latin-1").split("\nUmask:")[1].split()[0]
