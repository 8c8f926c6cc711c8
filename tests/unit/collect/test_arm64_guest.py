"""Finding arm64 kernels, and the programs that their guests can run, without booting any."""

import gzip
import struct
import subprocess

import pytest

from kerntax.collect import recorder
from kerntax.collect.targets.guest import initramfs
from kerntax.collect.targets.guest.image import bootable
from kerntax.collect.targets.guest.kernel import find_kernel, find_kernels
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.target import GuestTarget
from kerntax.collect.targets.guest.userland import Userland
from kerntax.files import bundled
from kerntax.model.architectures import ARM64
from kerntax.model.errors import InputError
from tests.unit.collect.test_guest import config, tree

IMAGE = bytes(0x38) + b"ARM\x64" + b"Linux version %s\0Linux version 6.6.6-arm64 (a@b) #1\0"
LOADER = "/lib/ld-kerntax-test.so.1"


def zboot(payload, method):
    """As drivers/firmware/efi/libstub/zboot-header.S lays it out."""
    header = struct.pack("<4s4sII8x32sI4x", b"MZ", b"zimg", 64, len(payload), method, 0x818223CD)
    return header + payload


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def elf(machine=183, loader=""):
    header = struct.pack("<6s12xH12xQ14xHH6x", b"\x7fELF\2\1", machine, 64, 56, bool(loader))
    return header + struct.pack("<I4xQ16xQ16x", 3, 120, len(loader) + 1) + f"{loader}\0".encode()


@pytest.mark.parametrize("content", [IMAGE, gzip.compress(IMAGE)], ids=["plain", "gzip"])
def test_a_build_tree_gives_its_architecture_and_release(tmp_path, content):
    image = write(tmp_path / "arch/arm64/boot/Image", content)
    (tmp_path / ".config").write_text(config("y"))
    for place in tmp_path, image:
        kernel = find_kernel(str(place))
        assert (kernel.architecture, kernel.release, kernel.tree) == (
            ARM64,
            "6.6.6-arm64",
            tmp_path,
        )
    (tmp_path / ".config").write_text(config("y", without="SERIAL_AMBA_PL011_CONSOLE"))
    with pytest.raises(InputError, match="without CONFIG_SERIAL_AMBA_PL011_CONSOLE"):
        find_kernel(str(tmp_path))


@pytest.mark.parametrize("method", ["gzip", "zstd"])
def test_an_image_that_needs_efi_is_unpacked(tmp_path, method):
    packed = subprocess.check_output([method, "-c"], input=IMAGE)
    image = write(tmp_path / "vmlinuz", zboot(packed, method.encode()))
    assert find_kernel(str(image)).release == "6.6.6-arm64"
    assert bootable(image, ARM64, tmp_path).read_bytes() == IMAGE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (IMAGE[:70], "cut short"),
        (gzip.compress(IMAGE)[:-12], "cut short"),
        (gzip.compress(b"an initramfs" * 9), "not an x86 or arm64 boot image"),
        (zboot(b"damaged", b"gzip"), "cannot be unpacked"),
        (zboot(b"data", b"lzma"), "cannot be unpacked.*lzma"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_image_is_explained(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        find_kernel(str(write(tmp_path / "Image", content)))


def test_what_cannot_run_here_is_refused(tmp_path, monkeypatch):
    places = str(write(tmp_path / "Image", IMAGE)), str(tree(tmp_path / "x86"))
    with pytest.raises(InputError, match="kernels of one architecture"):
        GuestTarget(find_kernels(places), GuestOptions())
    with pytest.raises(InputError, match="KVM cannot run an arm64 kernel"):
        GuestTarget(find_kernels(places[:1]), GuestOptions(accel="kvm"))
    with pytest.raises(InputError, match="holds no system"):
        GuestOptions(root=tmp_path)
    monkeypatch.setattr(bundled, "_PACKAGE", tmp_path / "analysis/kerntax")
    with pytest.raises(InputError, match="no kerntax-record for arm64 yet: run `make arm64`"):
        GuestTarget(find_kernels(places[:1]), GuestOptions())
    (tmp_path / "analysis/kerntax/bin").mkdir(parents=True)
    with pytest.raises(InputError, match="KERNTAX_ARM64=1"):
        recorder.executable(ARM64)
    packaged = write(tmp_path / "analysis/kerntax/bin/arm64/kerntax-record", elf())
    assert recorder.executable(ARM64) == packaged


@pytest.fixture
def userland(tmp_path, monkeypatch):
    """`userland(root)`, in a folder of programs. Only the names in busybox count here."""
    native = initramfs.busybox().read_bytes()
    busybox = write(tmp_path / "busybox", native[:18] + b"\xb7\0" + native[20:])
    monkeypatch.setattr(initramfs, "busybox", lambda _: busybox)
    monkeypatch.chdir(tmp_path)
    files = {
        "static": elf(),
        "dynamic": elf(loader=LOADER),
        "intel": elf(62),
        "by-sh": b"#!/bin/sh -e\n",
        "by-perl": b"#!/usr/bin/env -S perl -w\n",
        "own/sort": elf(),
        f"root/usr{LOADER}": elf(),
        "root/opt/perl": elf(loader=LOADER),
    }
    for name, content in files.items():
        write(tmp_path / name, content)
    (tmp_path / "root/lib").symlink_to("usr/lib")
    (tmp_path / "root/usr/bin").mkdir()
    (tmp_path / "root/usr/bin/perl").symlink_to("/opt/perl")
    return lambda root=None: Userland(ARM64, root)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("./dynamic", f"has no {LOADER}, which ./dynamic needs"),
        ("./by-perl", "has no perl, which ./by-perl needs"),
        ("perl", "cannot run this machine's perl"),
        ("/usr/bin/perl", "cannot run this machine's /usr/bin/perl"),
    ],
)
def test_a_program_that_needs_a_system_runs_only_with_one(tmp_path, userland, word, message):
    with pytest.raises(InputError, match=f"{message}.*static arm64 program.*--guest-root"):
        userland().check(word, "/usr/bin")
    assert userland(tmp_path / "root").check(word, "/usr/bin")


def test_static_programs_run_and_busybox_never_stands_in_unsaid(tmp_path, userland):
    bare = userland()
    assert all(bare.check(word, "/bin") for word in ("./static", "./by-sh", "sh", "own/sort"))
    assert (bare.check("./made-later", "/bin"), bare.notices()) == (False, ())
    assert bare.check("gzip", "/bin")
    assert "busybox's gzip," in bare.notices()[0].message
    with pytest.raises(InputError, match="name it by its path"):
        bare.check("sort", f"{tmp_path}/own:/bin")
    with pytest.raises(InputError, match=r"cannot run \./intel, which is for x86"):
        userland(tmp_path / "root").check("./intel", "/bin")
