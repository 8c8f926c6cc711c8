"""Find a kernel's image, release, modules and config from `[LABEL=]IMAGE`."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Literal

from kerntax.collect.targets.guest.image import identify
from kerntax.model.architectures import ARCHITECTURES, X86_64, Architecture
from kerntax.model.errors import InputError

TREE_IMAGES = tuple(Path(one.guest.image_in_tree) for one in ARCHITECTURES)
MAX_CONFIG_BYTES = 4 << 20

# What a guest needs to see the host's files and keep its own writes, besides its board's drivers.
REQUIRED_OPTIONS = ("BLK_DEV_INITRD", "DEVTMPFS", "TMPFS", "VIRTIO_PCI", "OVERLAY_FS")

Transport = Literal["9p", "virtiofs"]
# Besides those, one way to share folders, the first for choice: its options and their modules.
TRANSPORTS: dict[Transport, dict[str, str]] = {
    "9p": {"NET_9P_VIRTIO": "net/9p/9pnet_virtio.ko", "9P_FS": "fs/9p/9p.ko"},
    "virtiofs": {"VIRTIO_FS": "fs/fuse/virtiofs.ko"},
}

# Labels and releases become names of folders.
_NAME = re.compile(r"\w[\w.+~-]{0,99}", re.ASCII)


@dataclass(frozen=True)
class Kernel:
    """A kernel that a guest can boot."""

    label: str
    image: Path
    release: str
    """What `uname -r` prints under it."""
    config: Path | None
    modules: Path | None
    """Its `lib/modules/RELEASE` folder. A build tree has none."""
    tree: Path | None
    """The build tree that holds the image."""
    transports: tuple[Transport, ...] = ("9p",)
    architecture: Architecture = X86_64


def find_kernel(spec: str) -> Kernel:
    """The kernel of one `[LABEL=]IMAGE`."""
    return find_kernels([spec])[0]


def find_kernels(specs: Sequence[str], *, for_guest: bool = True) -> list[Kernel]:
    """One kernel for each `[LABEL=]IMAGE`, with distinct labels.

    IMAGE is an image file, a build tree, an unpacked package or the release of an installed kernel.
    """
    pairs = [split_label(spec) for spec in specs]
    given = Counter(label for label, _ in pairs if label)
    if repeated := [label for label, uses in given.items() if uses > 1]:
        raise InputError(f"two kernels are labelled '{repeated[0]}': give each its own label")

    kernels = [_inspect(_image(place), for_guest) for _, place in pairs]
    releases = Counter(kernel.release for kernel in kernels)
    taken = set(given)
    labelled = []
    for (label, _), kernel in zip(pairs, kernels, strict=True):
        if label is None:
            # A patched tree and its base share a release, and their folders say which is which.
            shared = releases[kernel.release] > 1
            name = kernel.tree.name if kernel.tree and shared else kernel.release
            label = _unused(name if _NAME.fullmatch(name) else kernel.release, taken)
            taken.add(label)
        labelled.append(replace(kernel, label=label))
    return labelled


def split_label(spec: str) -> tuple[str | None, str]:
    """The two parts of `[LABEL=]IMAGE`."""
    label, equals, place = spec.partition("=")
    if not equals or "/" in label or os.path.lexists(spec):
        return None, spec
    if not _NAME.fullmatch(label):
        raise InputError(f"'{label}' cannot label a kernel: use letters, digits and . _ + -")
    return label, place


def _unused(name: str, taken: set[str]) -> str:
    label, number = name, 1
    while label in taken:
        number += 1
        label = f"{name}-{number}"
    return label


def _image(place: str) -> Path:
    if not place:
        raise InputError("no kernel image is named: give an image file or a build tree")
    path = Path(os.path.expanduser(place))  # noqa: PTH111 - no shell expands the ~ after LABEL=
    if path.is_dir():
        return _image_in(path)
    installed = [] if "/" in place else [f"/boot/vmlinuz-{place}", f"/lib/modules/{place}/vmlinuz"]
    if image := _first_file([path, *map(Path, installed)]):
        return image
    raise InputError(
        f"{place}: no such kernel image. Give a file such as /boot/vmlinuz-RELEASE, or a build tree"
    )


def _image_in(folder: Path) -> Path:
    if built := [folder / image for image in TREE_IMAGES if (folder / image).is_file()]:
        return max(built, key=lambda image: image.stat().st_mtime_ns)  # .config is the last build's
    if (folder / ".config").exists() or (folder / "Kbuild").exists():
        wanted = " or ".join(map(str, TREE_IMAGES))
        raise InputError(f"{folder} has no {wanted}: build the kernel first")
    images = sorted(folder.glob("boot/vmlinuz-*"))
    if len(images) == 1:
        return images[0]
    if images:
        raise InputError(f"{folder} holds {len(images)} kernels: name one, such as {images[-1]}")
    raise InputError(f"{folder} holds no kernel: give an image file or a build tree")


def tree_of(image: Path) -> Path | None:
    """The top of the build tree, if that is where a build leaves an image, packed or not."""
    folders = (str(one.parent) for one in TREE_IMAGES)
    return image.parents[3] if any(map(image.parent.match, folders)) else None


def _inspect(image: Path, for_guest: bool) -> Kernel:
    image = image.resolve()
    architecture, release = identify(image)
    if not _NAME.fullmatch(release):
        raise InputError(f"{image} names no kernel release: it is damaged or cut short")
    tree = modules = None
    if (top := tree_of(image)) and (top / ".config").is_file():
        tree = top
        configs = [tree / ".config"]
    else:
        modules = _modules(image, release)
        names = [f"config-{release}", image.name.replace("vmlinuz", "config", 1)]
        configs = [image.with_name(name) for name in names if name != image.name]
        configs += [modules / "config", modules / "build/.config"] if modules else []
    kernel = Kernel(
        release, image, release, _first_file(configs), modules, tree, architecture=architecture
    )
    if not for_guest:
        return kernel
    values = _config_values(kernel)
    _check_drivers(kernel, values)
    return replace(kernel, transports=_transports(kernel, values))


def _modules(image: Path, release: str) -> Path | None:
    folders = (
        parent / lib / "modules" / release for parent in image.parents for lib in ("lib", "usr/lib")
    )
    return next((folder for folder in folders if folder.is_dir()), None)


def _first_file(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def _config_values(kernel: Kernel) -> dict[str, str]:
    if kernel.config is None:
        return {}
    with kernel.config.open(encoding="latin-1") as file:
        return dict(re.findall(r"^CONFIG_(\w+)=([ym])$", file.read(MAX_CONFIG_BYTES), re.M))


def _transports(kernel: Kernel, values: dict[str, str]) -> tuple[Transport, ...]:
    """Those whose drivers are really there, since a package may leave out modules that were built.

    If none is seen, the boot has to tell.
    """
    folder = kernel.modules / "kernel" if kernel.modules else kernel.tree
    listing = kernel.modules and _first_file([kernel.modules / "modules.builtin"])
    built_in = listing.read_text("latin-1").split() if listing else []

    def has(option: str, module: str) -> bool:
        if values.get(option) == "y" or f"kernel/{module}" in built_in:
            return True
        stale = kernel.config and option not in values
        return bool(folder and not stale and any(folder.glob(f"{module}*")))

    seen = tuple(one for one, needs in TRANSPORTS.items() if all(starmap(has, needs.items())))
    return seen or _configured(values) or ("9p",)


def _configured(values: dict[str, str]) -> tuple[Transport, ...]:
    return tuple(one for one, needs in TRANSPORTS.items() if needs.keys() <= values.keys())


def _check_drivers(kernel: Kernel, values: dict[str, str]) -> None:
    if kernel.config is None:  # it may have everything built in, which only a boot can tell
        return
    required = *REQUIRED_OPTIONS, *kernel.architecture.guest.drivers
    absent = [f"CONFIG_{name}" for name in required if name not in values]
    if not (configured := _configured(values)):
        lacking = " and ".join(f"CONFIG_{name}" for name in TRANSPORTS["9p"] if name not in values)
        absent.append(f"{lacking} or else CONFIG_VIRTIO_FS")
    if absent:
        raise InputError(
            f"{kernel.image} cannot run a guest without {', '.join(absent)}. "
            "Rebuild it with them, or use your distribution's generic kernel"
        )
    needs = ((*required, *TRANSPORTS[one]) for one in configured)
    if any(all(values[name] == "y" for name in names) for names in needs):
        return
    if kernel.tree and not (kernel.tree / "modules.order").is_file():
        raise InputError(f"the modules in {kernel.tree} are not built: run `make modules` there")
    if not kernel.tree and not kernel.modules:
        raise InputError(f"{kernel.image} needs its modules. {modules_remedy(kernel)}")


def modules_remedy(kernel: Kernel) -> str:
    """Where the modules of an image are looked for."""
    return (
        f"No folder above it holds lib/modules/{kernel.release}: unpack the whole package "
        "(dpkg-deb -x PACKAGE FOLDER) and give that folder"
    )
