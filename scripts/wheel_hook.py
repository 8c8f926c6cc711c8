"""The Hatch build hook that compiles the recorder and the suites' programs into the wheel."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TOOLS = ("make", "gcc", "clang", "bpftool")


class RecorderHook(BuildHookInterface):
    """Adds the recorder, the workloads, the tick marker, the other tracers and the unit."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # uses the checkout's build/kerntax-record
            return
        root = Path(self.root)
        self._build = tempfile.TemporaryDirectory(prefix="kerntax-wheel-")
        build = Path(self._build.name)
        _compile(root, build)
        build_data["force_include"] |= {
            str(build / "kerntax-record"): "kerntax/bin/kerntax-record",
            str(build / "workloads"): "kerntax/bin/workloads",
            str(root / "tools/tick/kerntax.h"): "kerntax/include/kerntax.h",
            str(root / "tools/bcc/counter.c"): "kerntax/bin/counter.c",
            str(root / "tools/bcc/counter.py"): "kerntax/bin/counter.py",
            str(root / "tools/bpftrace"): "kerntax/share/bpftrace",
            str(root / "tools/systemd"): "kerntax/share/systemd",
        }
        if os.environ.get("KERNTAX_ARM64") == "1":
            build_data["force_include"] |= _for_arm64(root, build / "arm64")
        # The programs are static, so the wheel depends on the machine but not on Python.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self._build.cleanup()


def _for_arm64(root: Path, build: Path) -> dict[str, str]:
    """What `make arm64` builds, for guests and hosts, by its place in the wheel."""
    if not shutil.which("aarch64-linux-gnu-ld"):
        sys.exit("kerntax: KERNTAX_ARM64=1 needs Debian's binutils-aarch64-linux-gnu.")
    if subprocess.run([root / "scripts/fetch-sysroot.sh", build / "sysroot"]).returncode:
        sys.exit("kerntax: KERNTAX_ARM64=1 needs apt, to download Debian's arm64 libraries.")
    _compile(root, build, "CROSS=aarch64")
    names = "kerntax-record", "workloads", "sysroot/usr/bin/busybox"
    return {str(build / name): f"kerntax/bin/arm64/{Path(name).name}" for name in names}


def _compile(root: Path, build: Path, *settings: str) -> None:
    path = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    missing = [tool for tool in TOOLS if not shutil.which(tool, path=path)]
    if missing:
        sys.exit(f"kerntax: building the recorder needs {', '.join(missing)}. {_remedy(root)}")
    environment = os.environ | {"PATH": path, "PYTHON": sys.executable}
    for part in "recorder", "workloads":
        make = ["make", f"-j{os.cpu_count() or 1}", "-C", f"tools/{part}", f"BUILD={build}"]
        if subprocess.run([*make, *settings], cwd=root, env=environment).returncode:
            sys.exit(
                f"kerntax: the {part} did not build; a library may be missing. {_remedy(root)}"
            )


def _remedy(root: Path) -> str:
    lines = (root / "scripts/packages/build.txt").read_text().splitlines()
    packages = " ".join(line for line in lines if line and not line.startswith("#"))
    named = subprocess.run(
        [root / "scripts/name-packages.sh", *packages.split()], capture_output=True, text=True
    )
    if named.returncode == 0:
        return named.stderr
    return f"On Debian:\n  sudo apt-get install {packages}"
