"""The programs and headers that come with kerntax."""

from pathlib import Path

from kerntax.model.architectures import ARM64, NATIVE, Architecture
from kerntax.model.errors import InputError

_PACKAGE = Path(__file__).resolve().parent.parent


def bundled(in_wheel: str, in_checkout: str) -> Path:
    """A file or folder by its place in the installed package, or else in a checkout."""
    installed = _PACKAGE / in_wheel
    return installed if installed.exists() else _PACKAGE.parent.parent / in_checkout


def bundled_recorder() -> Path:
    """Where kerntax-record is, once it has been built."""
    return bundled("bin/kerntax-record", "build/kerntax-record")


def built_for(architecture: Architecture, name: str, in_checkout: str | None = None) -> Path:
    """Where a program or folder of ours belongs, whether or not it has been built."""
    own = "" if architecture is NATIVE else architecture.debian
    if (_PACKAGE / "bin").is_dir():
        return _PACKAGE / "bin" / own / name
    return _PACKAGE.parent.parent / "build" / own / (in_checkout or name)


def cross_built(architecture: Architecture, name: str, in_checkout: str | None = None) -> Path:
    """A program for another architecture than this machine's, or the way to get it."""
    path = built_for(architecture, name, in_checkout)
    if path.is_file():
        return path
    if architecture is not ARM64:
        how = f"copy it from an {architecture.machine} machine to {path}"
    elif path.is_relative_to(_PACKAGE):
        how = "install a wheel that was built with KERNTAX_ARM64=1"
    else:
        how = f"run `make arm64` in {_PACKAGE.parent.parent}"
    raise InputError(f"there is no {name} for {architecture.name} yet: {how}")
