"""Where a stripped program's names come from, and what its functions are called without them."""

import lzma
import re
import shutil
import subprocess
from hashlib import sha1

import pytest

from kerntax.explain.profiles import load_profiles
from kerntax.stacks.unnamed import unnamed_function
from tests.live.runtimes import C_FLAGS, SOURCES, by_process
from tests.live.test_sampler import SANITIZED, share

NO_ID = "-Wl,--build-id=none"
NAMED = [
    *("beside", "in-folder", "by-crc", "mini", "go-1.2", "go-1.16", "go-1.26"),
    *("root-by-id", "root-by-link"),
]
UNNAMED = ["plain", "no-id", "wrong-id", "wrong-crc", "mini-too-large", "mini-cut", "root-escape"]


def build_id(name):
    return sha1(name.encode()).hexdigest()


def build(folder, name, *flags):
    """The program, stripped, and its debug file, which is where nothing looks for it."""
    program, debug = folder / name, folder / "hidden" / f"{name}.debug"
    debug.parent.mkdir(parents=True, exist_ok=True)
    options = *C_FLAGS, "-rdynamic", f"-Wl,--build-id=0x{build_id(name)}", *flags
    subprocess.run(["cc", *options, SOURCES / "stripped.c", "-o", program], check=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program], check=True)
    return program, debug


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def with_mini_debug_info(folder, name, pack):
    program, debug = build(folder, name)
    packed = debug.with_suffix(".xz")
    packed.write_bytes(pack(debug.read_bytes()))
    subprocess.run(["objcopy", f"--add-section=.gnu_debugdata={packed}", program], check=True)


def in_root(folder, name, link_to=None):
    """Under its build id there is a link, with a path that starts at the root."""
    program, debug = build(folder, name, "-static")
    root = folder / "root"
    place(program, root / "bin" / name)
    place(debug, root / "symbols" / debug.name)
    if link_to:
        link = root / f"usr/lib/debug/.build-id/{build_id(name)[:2]}/{build_id(name)[2:]}.debug"
        link.parent.mkdir(parents=True)
        link.symlink_to(link_to / debug.name)
    else:
        place(debug, root / "usr/lib/debug/bin" / debug.name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stripped")
    _, other_debug = build(folder, "plain")
    build(folder, "no-id", NO_ID)
    place(build(folder, "beside")[1], folder / "beside.debug")
    place(build(folder, "in-folder")[1], folder / ".debug/in-folder.debug")
    place(build(folder, "by-crc", NO_ID)[1], folder / "by-crc.debug")
    build(folder, "wrong-id")
    place(other_debug, folder / "wrong-id.debug")
    build(folder, "wrong-crc", NO_ID)
    place(other_debug, folder / "wrong-crc.debug")
    with_mini_debug_info(folder, "mini", lzma.compress)
    with_mini_debug_info(folder, "mini-cut", lambda data: lzma.compress(data)[:-40])
    with_mini_debug_info(
        folder, "mini-too-large", lambda data: lzma.compress(data + bytes(64 << 20), preset=0)
    )
    build(folder, "go-1.2", "-DGO_MAGIC=0xfffffffb")
    build(folder, "go-1.16", "-DGO_MAGIC=0xfffffffa")
    build(folder, "go-1.26", "-DGO_MAGIC=0xfffffff1")
    in_root(folder, "root-by-id", folder.joinpath("/symbols"))
    in_root(folder, "root-by-link")
    in_root(folder, "root-escape", folder / "hidden")
    return folder


@pytest.fixture(scope="module")
def stacks(folder, recorder):
    """One recording of them all."""
    script = "; ".join(
        f"chroot root /bin/{name}" if name.startswith("root") else f"./{name}"
        for name in NAMED + UNNAMED
    )
    options = "--passes=sample", "--runs=1", "--warmup=0", "--no-calibration"
    recorder("-o", "out", *options, "--", "sh", "-ec", script, cwd=folder, program=SANITIZED)
    (profile,) = load_profiles(folder / "out", "cpu").values()
    return by_process(profile)


def addresses(debug):
    lines = subprocess.run(["nm", debug], capture_output=True, text=True, check=True).stdout
    return {name: int(start, 16) for start, name in re.findall(r"(\w+) [tT] (\w+)", lines)}


@pytest.mark.parametrize("name", NAMED)
def test_the_names_are_found(stacks, name):
    light, heavy = share(stacks[name], "main;light$"), share(stacks[name], "main;heavy$")
    assert light + heavy > 0.8
    assert light > 0 < heavy


@pytest.mark.parametrize("name", UNNAMED)
def test_each_unnamed_function_is_one_frame_and_takes_no_neighbours_name(stacks, folder, name):
    starts = addresses(folder / "hidden" / f"{name}.debug")
    build = "[0-9a-f]{8}" if name in ("no-id", "wrong-crc") else build_id(name)[:8]
    light, heavy = (
        share(stacks[name], rf";\[{name}\+0x{starts[function]:x}#{build}\]$")
        for function in ("light", "heavy")
    )
    assert light + heavy > 0.8
    assert light > 0 < heavy
    assert not share(stacks[name], "with_size|without_size")


def test_no_link_in_proc_is_followed_to_a_debug_file(record, tmp_path):
    """Such a link leads into any process's root, or to a file that it holds open."""
    program, debug = build(tmp_path, "linked")
    (tmp_path / debug.name).symlink_to(f"/proc/self/root{debug}")
    names = set(record(program, passes="sample").stacks()["name"])
    assert "heavy" not in names and any(name.startswith("[linked+") for name in names)


@pytest.mark.parametrize(("mode", "named"), [(0o600, False), (0o644, True)])
def test_a_users_program_gets_no_names_from_a_file_that_is_only_roots(
    record, tmp_path, mode, named
):
    program, debug = build(tmp_path, "linked")
    (tmp_path / debug.name).symlink_to(debug)
    shutil.chown(program, "nobody")
    debug.chmod(mode)
    assert ("heavy" in set(record(program, passes="sample").stacks()["name"])) == named


def test_files_without_a_build_id_are_told_apart_by_their_code(record, tmp_path):
    for folder, flags in ("a", ()), ("same", ()), ("other", ("-O2",)):
        build(tmp_path / folder, "program", NO_ID, *flags)
    builds = {}
    for folder in "a", "same", "other":
        names = record(tmp_path / folder / "program", passes="sample").stacks()["name"]
        found = filter(None, map(unnamed_function, names))
        (builds[folder],) = {one.build for one in found if one.file == "program"}
    assert builds["a"] == builds["same"] != builds["other"]


@pytest.mark.parametrize("flags", [(), ("-fcf-protection", "-Wl,-z,ibtplt")], ids=["lazy", "ibt"])
def test_a_plt_stub_is_named_after_the_function_that_it_leads_to(record, tmp_path, flags):
    """The stub's slot is made to point at the stub, so that every sample falls there."""
    source = """
        #include <unistd.h>
        int main(void) {
            unsigned char *stub, *jump;
            asm("lea getppid@PLT(%%rip), %0" : "=r"(stub));
            for (jump = stub; *jump != 0xff; jump++);
            *(void **)(jump + 6 + *(int *)(jump + 2)) = stub;
            ualarm(200000, 0);
            return getppid();
        }
    """
    command = "cc", "-xc", "-", "-Wl,-z,lazy", *flags, "-o", tmp_path / "calls"
    subprocess.run(command, input=source, text=True, check=True)
    recording = record("sh", "-c", f"{tmp_path}/calls || true", passes="sample")
    (profile,) = load_profiles(recording.path, "cpu").values()
    assert share(by_process(profile)["calls"], "getppid@plt$") > 0.5
