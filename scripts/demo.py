"""`make demo`: what a mitigation costs nginx, with `ab` as its client on the same CPU."""

import argparse
import os
import shlex
import shutil
import socket
import subprocess
import sys
from itertools import count
from pathlib import Path

from kerntax.collect import recorder

REQUESTS = 2000
BUDGET = "24s"

# One process, which needs no root and writes nothing outside its folder.
CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary_folders}
    server {{
        listen 127.0.0.1:{port};
        root .;
    }}
}}
"""
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def takes_effect(mode: str, output: Path) -> bool:
    """Whether a task can be put in a run-time mode here. Any other trouble ends the demo."""
    options = ["--check", "--mode", mode, "-o", str(output)]
    command = [str(recorder.executable()), *options, "--", "true"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode and "did not take effect" not in result.stderr:
        sys.exit(result.stderr.strip())
    return result.returncode == 0


def choose_modes(output: Path) -> list[str]:
    """The baseline and a mode that does something, if there is one."""
    for mode in "ibpb", "ssbd":
        if takes_effect(mode, output):
            return ["default", mode]
        print(f"Mode {mode} does nothing on this machine.")
    print("So there is nothing to compare without a reboot, and the demo profiles one mode.")
    return ["default"]


def nginx_under_ab(folder: Path, requests: int = REQUESTS) -> list[str]:
    """Set up a site in `folder`, and return the end of a `kerntax run` line that loads it."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    folders = " ".join(f"{name}_temp_path .;" for name in TEMPORARY)
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, temporary_folders=folders))
    (folder / "index.html").write_text("<p>kerntax</p>\n" * 40)
    # Under sudo the workload runs as the caller.
    for path in folder, *folder.iterdir():
        os.chown(path, int(os.environ.get("SUDO_UID", -1)), -1)
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or "nginx"
    server = shlex.join(["exec", nginx, "-e", "stderr", "-p", f"{folder}/", "-c", "nginx.conf"])
    url = f"http://127.0.0.1:{port}/"
    return [
        *("--workload", "nginx", "--server", server, "--ready", f"ab -n 1 {url}"),
        *("--cpus", str(max(os.sched_getaffinity(0)))),
        *("--", "ab", "-q", "-k", "-n", str(requests), url),
    ]


def site_for(output: Path) -> Path:
    """A folder beside the recording. It stays, because the report's command to repeat uses it."""
    site = output.absolute().with_name(f"{output.name}-site")
    missing = [folder for folder in site.parents if not folder.exists()]
    site.mkdir(parents=True, exist_ok=True)
    for folder in missing:
        os.chown(folder, int(os.environ.get("SUDO_UID", -1)), -1)
    return site.resolve()


def main() -> int:
    names = (Path("out", f"demo-{n}" if n > 1 else "demo") for n in count(1))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", type=Path, default=next(path for path in names if not path.exists()))
    parser.add_argument("--runs")
    args = parser.parse_args()
    output = Path(os.path.relpath(args.o))
    modes = choose_modes(output)
    print(f"nginx serves {REQUESTS:,} requests from ab, in mode {' and mode '.join(modes)}.\n")
    sys.stdout.flush()
    options = [word for mode in modes for word in ("--mode", mode)]
    options += ["--runs", args.runs] if args.runs else ["--budget", BUDGET]
    options += ["--passes", "bare,ledger,sample,tax,offcpu"]
    command = [sys.executable, "-m", "kerntax", "run", "-o", str(output), *options]
    status = subprocess.call([*command, *nginx_under_ab(site_for(output))])
    if status:
        return status
    print("\nAnd this is what the mitigations that are always on cost it here.\n", flush=True)
    bill = [sys.executable, "-m", "kerntax", "bill", str(output), "--mode", "default"]
    return subprocess.call(bill)


if __name__ == "__main__":
    sys.exit(main())
