"""The stack sampler, and the names that it puts in a recording."""

import random
import re
import shutil
import struct
import subprocess
from collections import Counter

import pytest

from tests.ledgers import EVENTS
from tests.live.conftest import BUILD, PROGRAMS

STACKS = PROGRAMS / "stacks"
SANITIZED = BUILD / "kerntax-record-sanitized"
MANGLED = "engine::World<int>::update;game::physics::step;"


def folded(recording):
    """The weight of each stack, root first."""
    frames = recording.stacks()
    paths = [""]
    for parent, name in zip(frames["parent"][1:], frames["name"][1:], strict=True):
        paths.append(f"{paths[parent]};{name}" if parent else name)
    weights = Counter()
    for stack, weight in recording.samples()[["stack", "weight"]].itertuples(index=False):
        weights[paths[stack]] += weight
    return weights


def share(weights, pattern):
    return sum(w for stack, w in weights.items() if re.search(pattern, stack)) / weights.total()


@pytest.fixture
def sample(record):
    return lambda *command, **options: record(*command, passes="sample", **options)


@pytest.mark.quick
def test_cpp_and_rust_names_are_demangled(sample):
    recording = sample(STACKS, "mangled", 500_000_000)
    assert share(folded(recording), f"^stacks;.*main;{MANGLED}game::render::draw;burn") > 0.9
    assert recording.samples()["cut_short"].mean() < 0.1
    assert not share(
        folded(recording), r"^stacks;(?!_start;|__libc_start).*;__libc_start_call_main"
    )


def test_a_program_with_start_up_code_of_its_own_is_not_cut_short(sample, tmp_path):
    source = """
        __attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 100000000; i++); }
        void begin(void) { spin(); asm("syscall" : : "a"(60), "D"(0)); }
    """
    flags = "-xc", "-static", "-nostdlib", "-fno-omit-frame-pointer", "-Wl,--entry=begin"
    subprocess.run(
        ["cc", *flags, "-", "-o", tmp_path / "bare"], input=source, text=True, check=True
    )
    recording = sample(tmp_path / "bare")
    assert share(folded(recording), "^bare;begin;spin") > 0.5
    assert recording.samples()["cut_short"].mean() < 0.1


def test_kernel_frames_sit_above_the_user_frames_that_called(sample):
    recording = sample(STACKS, "kernel", 1_000_000)
    weights = folded(recording)
    assert share(weights, "^stacks;.*main;.*syscall;entry_SYSCALL_64.*;do_syscall_64") > 0.1
    assert share(weights, "bpf_|trace") < 0.05, "none of our probes runs on its syscalls"


def test_a_broken_stack_keeps_its_weight(sample):
    recording = sample(STACKS, "broken", 1_000_000_000)
    weights, samples = folded(recording), recording.samples()
    assert share(weights, "^stacks;without_frame_pointer") > 0.9
    assert samples["cut_short"].mean() > 0.9
    if recording.runs["weight_unit"][0] == "ns":
        assert weights.total() == pytest.approx(recording.runs["cpu_ns"][0], rel=0.3)


def test_short_lived_children_get_their_names(sample):
    recording = sample("sh", "-c", f"for i in $(seq 200); do {STACKS} mangled 4000000; done")
    in_children = Counter({s: w for s, w in folded(recording).items() if s.startswith("stacks;")})
    assert len(recording.samples()) > 200
    assert share(in_children, MANGLED) > 0.4
    assert share(in_children, r"\[unknown\]|\[stacks[]+]") < 0.05


def test_a_file_in_another_mount_namespace_is_not_mistaken_for_the_hosts(sample, tmp_path):
    shutil.copy(EVENTS, tmp_path / "program")  # what that path means outside
    script = f"mount -t tmpfs none {tmp_path}; cp {STACKS} {tmp_path}/program; "
    script += f"for i in 1 2 3 4 5; do {tmp_path}/program mangled 60000000; done"
    weights = folded(sample("unshare", "--mount", "sh", "-ec", script))
    assert share(weights, f"^program;.*{MANGLED}") > 0.7


def test_a_program_that_is_deleted_as_it_runs(sample, tmp_path):
    copy = shutil.copy(STACKS, tmp_path / "fleeting")
    weights = folded(sample("sh", "-c", f"exec 3<{copy}; rm {copy}; /dev/fd/3 mangled 300000000"))
    assert share(weights, MANGLED) > 0.8


def test_a_recording_holds_no_kernel_address_and_no_environment(record):
    environment = {"PATH": "/usr/bin:/bin", "TOKEN": "a-secret-value"}
    passes = "bare,ledger,sample,tax,offcpu"
    recording = record(EVENTS, "sleeps", 200, passes=passes, env=environment)
    assert recording.samples()["kernel"].any() or "__schedule" in set(recording.stacks()["name"])
    for path in filter(lambda path: path.is_file(), recording.path.rglob("*")):
        data = path.read_bytes()
        assert b"a-secret-value" not in data
        if path.suffix == ".bin":
            words = struct.unpack(f"<{len(data) // 8}Q", data)
            assert not [word for word in words if word >> 48 == 0xFFFF], path
        elif path.suffix == ".jsonl":
            assert not re.search(rb"ffff[0-9a-f]{12}", data), path


def test_programs_with_damaged_symbol_tables_do_not_harm_the_recorder(sample, tmp_path):
    """The kernel ignores section headers, so such programs run. ASan and UBSan watch us."""
    image, rng = STACKS.read_bytes(), random.Random(2)
    (headers,), (count,) = (
        struct.unpack_from("<Q", image, 0x28),
        struct.unpack_from("<H", image, 0x3C),
    )
    for number in range(60):
        damaged = bytearray(image)
        damaged[image.index(b"GNU\0", image.index(b"GNU\0") + 4) + 4] = number  # a new build id
        for _ in range(40):
            damaged[headers + rng.randrange(64 * count)] = rng.choice((0, 255, rng.randrange(256)))
        (tmp_path / f"damaged-{number}").write_bytes(damaged)
        (tmp_path / f"damaged-{number}").chmod(0o755)
    script = f"for program in {tmp_path}/damaged-*; do $program mangled 10000000; done"
    weights = folded(sample("sh", "-ec", script, program=SANITIZED))
    assert len({stack.partition(";")[0] for stack in weights}) > 50
