"""`make deb`: a Debian package of the wheel and its Python dependencies.

Debian's pandas is too old and it has no pyarrow, so the package holds an environment of its own.
That fits the Python and the C library of the release that it was built on.
"""

import argparse
import gzip
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import Distribution, distributions
from pathlib import Path

from kerntax.cli.completion import completion_script
from scripts.manual_pages import pages

ROOT = Path(__file__).resolve().parent.parent
PYTHON = Path("/usr/bin/python3").resolve()
HOME = "usr/lib/kerntax"
SITE = f"{HOME}/lib/{PYTHON.name}/site-packages"
DOCS = "usr/share/doc/kerntax"
LINKS = {
    "usr/bin/kerntax": f"{HOME}/bin/kerntax",
    "usr/bin/kerntax-record": f"{SITE}/kerntax/bin/kerntax-record",
    "usr/include/kerntax.h": f"{SITE}/kerntax/include/kerntax.h",
    "usr/share/kerntax/bpftrace": f"{SITE}/kerntax/share/bpftrace",
}
COPIES = {
    "usr/lib/systemd/system/kerntax-top.service": "tools/systemd/kerntax-top.service",
    f"{DOCS}/README.md": "README.md",
    f"{DOCS}/CHANGELOG.md": "CHANGELOG.md",
    f"{DOCS}/examples/demo.py": "scripts/demo.py",
}
COMPLETIONS = {
    "bash": "usr/share/bash-completion/completions/kerntax",
    "zsh": "usr/share/zsh/vendor-completions/_kerntax",
    "fish": "usr/share/fish/vendor_completions.d/kerntax.fish",
}
UNUSED = ("pandas/tests", "scipy/**/tests", "pyarrow/tests", "pyarrow/include")
CONTROL = """\
Package: kerntax
Version: {version}
Architecture: {architecture}
Maintainer: kerntax maintainers
Installed-Size: {kibibytes}
Depends: {python}, libc6 (>= {glibc}), libgcc-s1, libstdc++6, zlib1g
Suggests: busybox-static, debuginfod, file, git, kmod, linux-perf, openssh-client,
 python3-bpfcc, qemu-system
Section: devel
Priority: optional
Description: {summary}
 kerntax accounts for a workload's time with eBPF, and compares CPU mitigation
 modes, kernels and builds.
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def pip(*arguments: str | Path) -> None:
    output_of(sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments)


def add_environment(stage: Path, wheel: Path) -> None:
    home, site = stage / HOME, stage / SITE
    output_of(PYTHON, "-m", "venv", "--without-pip", home)
    pip("--python", home / "bin/python", "install", "--no-compile", wheel)
    for folder in [found for pattern in UNUSED for found in site.glob(pattern)]:
        shutil.rmtree(folder)
    for file in [*home.glob("bin/[Aa]ctivate*"), *site.glob("kerntax-*/direct_url.json")]:
        file.unlink()
    for file in home / "pyvenv.cfg", *home.glob("bin/*"):
        if file.is_file() and not file.is_symlink():
            file.write_bytes(file.read_bytes().replace(bytes(home), f"/{HOME}".encode()))
    # Users cannot write bytecode there, and root's would outlive the package.
    options = ["-q", "-j0", "--invalidation-mode", "checked-hash", "-s", stage, "-p", "/"]
    subprocess.run([PYTHON, "-m", "compileall", "-f", *options, site], check=True)


def add_system_files(stage: Path) -> None:
    def place(name: str) -> Path:
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        return stage / name

    for name, target in LINKS.items():
        found = (stage / target).resolve(strict=True)
        place(name).symlink_to(os.path.relpath(found, (stage / name).parent))
    for name, source in COPIES.items():
        shutil.copyfile(ROOT / source, place(name))
    for page in (ROOT / "docs").rglob("*.*"):
        shutil.copyfile(page, place(f"{DOCS}/{page.relative_to(ROOT)}"))
    for shell, name in COMPLETIONS.items():
        place(name).write_text(f"{completion_script(shell)}\n")
    for name, text in pages().items():
        place(f"usr/share/man/man1/{name}.1.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    bundled = sorted(
        f"{one.name} {one.version}\n" for one in distributions(path=[f"{stage}/{SITE}"])
    )
    place(f"{DOCS}/bundled.txt").write_text(
        f"The Python packages in /{SITE}.\nTheir licences are in their .dist-info folders.\n\n"
        + "".join(bundled)
    )


def package_version(release: str) -> str:
    """With the commit's time, so that apt takes a later commit's package for an upgrade."""
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return release
    return f"{release}+git{output_of('git', '-C', ROOT, 'log', '-1', '--format=%ct.%h')}"


def add_control(stage: Path) -> None:
    kerntax = Distribution.at(next((stage / SITE).glob("kerntax-*.dist-info")))
    control = CONTROL.format(
        version=package_version(kerntax.version),
        architecture=output_of("dpkg", "--print-architecture"),
        kibibytes=output_of("du", "-sk", "--apparent-size", stage).split()[0],
        python=PYTHON.name,
        glibc=platform.libc_ver()[1],
        summary=kerntax.metadata["Summary"],
    )
    (stage / "DEBIAN").mkdir()
    (stage / "DEBIAN/control").write_text(control)


def build(folder: Path, wheel: Path | None = None) -> Path:
    """Write the package in `folder`, from this wheel or else from the checkout."""
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="kerntax-deb-") as scratch:
        stage = Path(scratch).resolve() / "root"
        if wheel is None:
            print("Building the wheel", flush=True)
            pip("wheel", "--no-deps", "--wheel-dir", scratch, ROOT)
            (wheel,) = Path(scratch).glob("*.whl")
        print("Adding its Python dependencies", flush=True)
        add_environment(stage, wheel)
        add_system_files(stage)
        add_control(stage)
        output_of("dpkg-deb", "--root-owner-group", "-Zzstd", "-z9", "--build", stage, scratch)
        (package,) = Path(scratch).glob("*.deb")
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(package, folder / package.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the package")
    parser.add_argument("--wheel", type=Path, help="one that is already built")
    args = parser.parse_args()
    if not shutil.which("dpkg-deb"):
        sys.exit("A Debian package is built on Debian or Ubuntu. Here, use `pip install .`.")
    try:
        package = build(args.folder, args.wheel)
    except subprocess.CalledProcessError as error:
        sys.exit(
            f"{error.output or ''}No package was made: {' '.join(map(str, error.cmd))} failed."
        )
    print(f"To install it: sudo apt install ./{os.path.relpath(package)}")


if __name__ == "__main__":
    main()
