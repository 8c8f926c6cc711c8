"""Finding kernels and describing guests, without booting any."""

from pathlib import Path

import pytest

from kerntax.collect.targets.guest import qemu, session, target
from kerntax.collect.targets.guest.kernel import (
    REQUIRED_OPTIONS,
    TRANSPORTS,
    find_kernel,
    find_kernels,
)
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.model.architectures import ARCHITECTURES
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.modes import parse_mode

RELEASE = "6.6.6-test"


def write_image(path, release=RELEASE):
    header = bytearray(0x1000)
    header[0x202:0x206] = b"HdrS"
    header[0x20E:0x210] = (0x400).to_bytes(2, "little")
    version = f"{release} (builder@host) #1 SMP".encode()
    header[0x600 : 0x600 + len(version)] = version
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header)
    return path


def config(value, without=None, transports=("9p",)):
    drivers = (name for one in ARCHITECTURES for name in one.guest.drivers)
    names = *REQUIRED_OPTIONS, *drivers, *(name for one in transports for name in TRANSPORTS[one])
    return "".join(f"CONFIG_{name}={value}\n" for name in names if name != without)


def package(folder, lib="lib"):
    write_image(folder / f"boot/vmlinuz-{RELEASE}")
    (folder / f"boot/config-{RELEASE}").write_text(config("m"))
    if lib:
        (folder / lib / "modules" / RELEASE).mkdir(parents=True)
    return folder


def tree(folder, text=None):
    write_image(folder / "arch/x86/boot/bzImage")
    (folder / ".config").write_text(text or config("y"))
    return folder


@pytest.mark.parametrize("lib", ["lib", "usr/lib"])
@pytest.mark.parametrize("given", ["", f"boot/vmlinuz-{RELEASE}"])
def test_an_unpacked_package_gives_release_modules_and_config(tmp_path, lib, given):
    kernel = find_kernel(str(package(tmp_path, lib) / given))
    assert (kernel.label, kernel.release, kernel.tree) == (RELEASE, RELEASE, None)
    assert kernel.modules == tmp_path / lib / "modules" / RELEASE
    assert kernel.config == tmp_path / f"boot/config-{RELEASE}"


@pytest.mark.parametrize("given", ["", "arch/x86/boot/bzImage"])
def test_a_build_tree_is_known_by_its_folder_or_its_image(tmp_path, given):
    kernel = find_kernel(f"patched={tree(tmp_path) / given}")
    assert (kernel.label, kernel.tree, kernel.config) == ("patched", tmp_path, tmp_path / ".config")


def test_a_lone_image_has_no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kernel = find_kernel(write_image(tmp_path / "pti=on").name)
    assert (kernel.label, kernel.config, kernel.modules) == (RELEASE, None, None)


def test_default_labels_are_distinct(tmp_path):
    places = [tree(tmp_path / name) for name in ("base", "patched", "other/base")]
    places += [package(tmp_path / "a"), package(tmp_path / "b")]
    kernels = find_kernels([*map(str, places), f"patched={places[0]}"])
    labels = ["base", "patched-2", "base-2", RELEASE, f"{RELEASE}-2", "patched"]
    assert [kernel.label for kernel in kernels] == labels


@pytest.mark.parametrize(
    ("configured", "packaged", "transports"),
    [
        (["virtiofs"], ["virtiofs"], ("virtiofs",)),  # as RHEL 9
        (["virtiofs"], TRANSPORTS, ("virtiofs",)),
        (TRANSPORTS, TRANSPORTS, ("9p", "virtiofs")),
        (TRANSPORTS, ["virtiofs"], ("virtiofs",)),
        (None, ["virtiofs"], ("virtiofs",)),
        (None, [], ("9p",)),
    ],
)
def test_folders_are_shared_by_the_drivers_that_are_there(
    tmp_path, configured, packaged, transports
):
    settings = package(tmp_path) / f"boot/config-{RELEASE}"
    settings.write_text(config("m", transports=configured)) if configured else settings.unlink()
    for module in (module for one in packaged for module in TRANSPORTS[one].values()):
        write_image(tmp_path / f"lib/modules/{RELEASE}/kernel/{module}.xz")
    assert find_kernel(str(tmp_path)).transports == transports


def test_kernels_that_are_compared_share_folders_in_one_way(tmp_path):
    places = tree(tmp_path / "a", config("y", transports=TRANSPORTS)), tmp_path / "b"
    tree(places[1], config("y", transports=["virtiofs"]))
    guest = target.GuestTarget(find_kernels([*map(str, places)]), GuestOptions())
    assert [kernel.transports for kernel in guest.kernels.values()] == [("virtiofs",)] * 2


def test_a_repeated_label_is_refused(tmp_path):
    with pytest.raises(InputError, match="two kernels are labelled 'a'"):
        find_kernels([f"a={tree(tmp_path)}"] * 2)


def touch(path):
    path.write_text("text")
    return path


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: folder / "absent", "no such kernel image"),
        (lambda folder: "label=", "no kernel image is named"),
        (lambda folder: f"..={tree(folder)}", "cannot label a kernel"),
        (lambda folder: folder, "holds no kernel"),
        (lambda folder: touch(folder / ".config").parent, "build the kernel first"),
        (lambda folder: touch(folder / "vmlinux"), "not an x86 or arm64 boot image"),
        (lambda folder: write_image(folder / "bzImage", "../etc"), "names no kernel release"),
        (lambda folder: package(folder, lib=None), "needs its modules.*dpkg-deb -x"),
        (lambda folder: tree(folder, config("m")), "run `make modules`"),
        (
            lambda folder: tree(folder, config("y", without="9P_FS")),
            "9P_FS or else CONFIG_VIRTIO_FS",
        ),
    ],
)
def test_an_unusable_kernel_is_explained(tmp_path, make, message):
    with pytest.raises(InputError, match=message):
        find_kernel(str(make(tmp_path)))


@pytest.mark.parametrize(
    "options",
    [
        {"accel": "xen"},
        {"cpus": 0},
        {"memory_mb": 2},
        {"boot_timeout_s": float("nan")},
        {"hang_timeout_s": 0},
        {"qemu_cpu": "-device"},
    ],
)
def test_unusable_options_are_refused(options):
    with pytest.raises(InputError):
        GuestOptions(**options)


def boot(folder, options):
    guest = target.GuestTarget([find_kernel(str(tree(folder)))], options)
    with guest.boot(Boot(1, None, (parse_mode("default"),)), folder):
        pytest.fail("a guest was booted")


def test_a_missing_qemu_names_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="apt-get install qemu-system-x86"):
        boot(tmp_path, GuestOptions())


def test_kvm_that_is_demanded_and_absent_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(qemu, "executable", lambda _: "qemu")
    monkeypatch.setattr(target, "KVM_DEVICE", tmp_path / "kvm")
    with pytest.raises(MeasurementError, match=r"No such file.*--accel tcg"):
        boot(tmp_path, GuestOptions(accel="kvm"))


def test_kernel_arguments_that_would_be_cut_off_are_refused():
    with pytest.raises(InputError, match="at most 2047 bytes"):
        qemu.command(Path("image"), Path("initramfs"), ["x" * 2048], GuestOptions(accel="kvm"))


def test_the_tsc_is_vouched_for_only_where_the_hosts_is_steady():
    cpuinfo = "cpu MHz\t\t: 800.0\nflags\t\t: tsc constant_tsc nonstop_tsc\nbogomips\t: 4800.02\n"
    assert qemu.emulated_clock_arguments(cpuinfo)[1:] == ["tsc=reliable", "tsc_early_khz=2400010"]
    assert qemu.emulated_clock_arguments(cpuinfo.replace(" nonstop_tsc", "")) == ["no_timer_check"]


def test_lines_are_joined_across_pieces_and_an_endless_one_is_passed_on(tmp_path):
    seen, endless = [], "x" * session.MAX_LINE_BYTES
    with (tmp_path / "log").open("wb", buffering=0) as writer, Path(writer.name).open("rb") as file:
        for piece in (b"caf\xc3", b"\xa9\n\nsec", b"ond\n", f"{endless}rest".encode()):
            writer.write(piece)
            seen += session.new_lines(file, last=False)
        assert seen == ["café", "", "second", endless]
        assert list(session.new_lines(file, last=True)) == ["rest"]
