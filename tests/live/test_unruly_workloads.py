"""Workloads that misuse what the recorder reads from them. ASan and UBSan watch the recorder."""

import resource
import shutil
import string
import struct
import subprocess

import pytest

from tests.live.conftest import PROGRAMS, RECORDER
from tests.live.test_recorder import public_folder  # noqa: F401
from tests.live.test_sampler import SANITIZED, STACKS, folded, share

UNRULY = PROGRAMS / "unruly_ticks"
MADE_CODE = PROGRAMS / "made_code"
HANG_S = 120


@pytest.fixture
def watched(record):
    return lambda *command, **more: record(
        *command, **{"program": SANITIZED, "timeout": HANG_S, **more}
    )


def misuse(run, action, amount, **more):
    return run(UNRULY, action, amount, options=["--tick=marker"], **more)


def good_ticks(recording):
    """The misused buffer's entries have no thread."""
    return recording.ticks().query("own_tid > 0")


@pytest.mark.parametrize("passes", ["bare", "ledger"])
@pytest.mark.parametrize(
    ("action", "amount", "least_lost"),
    [("garbage", 3, 190_000), ("race", 300, 1), ("resize", 1, 0), ("descriptors", 5, 0)],
)
def test_a_misused_tick_buffer_costs_no_good_tick(watched, passes, action, amount, least_lost):
    recording = misuse(watched, action, amount, passes=passes)
    assert len(good_ticks(recording)) == 3
    assert recording.runs["lost"][0] >= least_lost


def test_one_process_gets_only_so_many_buffers(watched):
    recording = misuse(watched, "reconnect", 1009, passes="bare")
    assert len(good_ticks(recording)) == 3
    assert recording.runs["losses"][0] == {"ticks": 1 + 1009 - 64}


def test_endless_messages_end_the_recording_with_a_reason(recorder, tmp_path):
    options = "-o", tmp_path / "out", "--passes=bare", "--tick=marker"
    result = recorder(
        *options, "--", UNRULY, "chatter", 300, program=SANITIZED, status=1, timeout=HANG_S
    )
    assert "keeps writing to KERNTAX_TICK_SOCKET" in result.stderr


def test_a_flood_of_ticks_is_cut_off_and_counted(watched):
    recording = misuse(watched, "flood", 20_100_000, passes="bare", program=RECORDER)
    shutil.rmtree(recording.path)
    assert recording.runs["rows"][0]["ticks"] == (0, 20_000_000)
    assert recording.runs["losses"][0]["ticks"] >= 100_000


def test_the_reports_of_a_misused_buffer_warn(watched, kerntax):
    recording = misuse(watched, "garbage", 1, passes="bare,ledger")
    assert "lost-events" in kerntax("ticks", recording.path).stdout


LINE = "70000000 6 compiled"
AS_NOBODY = "setpriv --reuid nobody"


@pytest.mark.parametrize(
    ("make_map", "user", "named"),
    [
        (f"echo {LINE} > $map", "", True),
        (f"echo {LINE} > $map; chmod 600 $map; chown nobody $map", AS_NOBODY, True),
        (f"echo {LINE} > $map; chmod 600 $map", AS_NOBODY, False),
        (f"echo {LINE} > /tmp/secret; ln -s secret $map", "", False),
        (f"echo {LINE} > /tmp/secret; ln /tmp/secret $map", "", False),
        ("mkfifo $map", "", False),
        ("truncate -s 1T $map", "", False),
        (f"truncate -s 200M $map; printf '\\n{LINE}\\n' >> $map", "", True),
    ],
    ids=["plain", "private", "roots", "symlink", "hard-link", "fifo", "sparse", "long-line"],
)
def test_a_jit_map_is_read_only_if_it_is_the_processs_own_file(watched, make_map, user, named):
    script = f"exec 3< {MADE_CODE}; mount -t tmpfs none /tmp; map=/tmp/perf-$$.map; {make_map}; "
    script += f"cat <&3 > /tmp/jit; chmod 755 /tmp/jit; exec {user} /tmp/jit jit 200"
    weights = folded(watched("unshare", "--mount", "sh", "-ec", script, passes="sample"))
    assert share(weights, ";compiled$" if named else r";\[jit\]$") > 0.5
    assert named or not share(weights, "compiled")


@pytest.mark.parametrize(
    ("make_log", "outcome"),
    [
        ("ln -s secret log", "Permission denied"),
        ("mkfifo log", "not a plain file"),
        ("ln -s /dev/zero log", "not a plain file"),
        ("truncate -s 1T log", "over 1 GB"),
        ("ln -s /proc/self/maps log", None),
    ],
)
def test_a_tick_log_gives_the_workload_nothing_of_roots(
    recorder,
    public_folder,  # noqa: F811
    make_log,
    outcome,
):
    (public_folder / "secret").write_text("time_ns\n12345\n")
    (public_folder / "secret").chmod(0o600)
    options = "-o", "out", "--passes=bare", "--runs=1", "--warmup=0", "--user=nobody"
    result = recorder(
        *(*options, "--tick=log:table:log", "--", "sh", "-c", make_log),
        program=SANITIZED, cwd=public_folder, status=1 if outcome else 0, timeout=HANG_S,
    )  # fmt: skip
    assert (outcome or "") in result.stderr
    assert not any(copy.read_bytes() for copy in public_folder.glob("out/output/*"))


def test_more_mapped_files_than_the_recorder_has_descriptors(watched):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    script = f"{MADE_CODE} files 2003; {STACKS} mangled 200000000"
    recording = watched("sh", "-ec", script, passes="sample", preexec_fn=few_descriptors)
    assert share(folded(recording), "main;.*burn") > 0.1


def doubling_cpp_name():
    """Each template argument holds the one before it twice."""
    digits = string.digits + string.ascii_uppercase
    return "_Z1fI1AIiiE" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in digits[1:]) + "Evv"


@pytest.mark.parametrize(
    ("name", "start"),
    [
        (doubling_cpp_name(), "f<A<int, int>, A<A<int, int>, A<int, int> >"),
        ("_RINvC1a1fFGzzzzzzzzz_EuE", "a::f::<for<"),
        ("_RNvC1a1fINvC1a1fFGzzzzzzzzz_EuE", "_RNvC1a1f"),
    ],
    ids=["cpp-without-end", "rust-without-end", "rust-without-output"],
)
def test_names_that_would_take_for_ever_to_demangle(watched, tmp_path, name, start):
    program = tmp_path / "program"
    subprocess.run(["objcopy", f"--redefine-sym=burn={name}", STACKS, program], check=True)
    names = watched(program, "mangled", 100_000_000, passes="sample").stacks()["name"]
    assert any(one.startswith(start) for one in names)
    assert max(map(len, names)) <= 4096


def with_tables(path, symbols, strings_bytes, strings=b""):
    """A copy of STACKS whose symbol table and its strings are these, at the end of the file."""
    image = bytearray(STACKS.read_bytes())
    image += bytes(-len(image) % 8)
    (first,), (count,) = struct.unpack_from("<Q", image, 40), struct.unpack_from("<H", image, 60)
    headers = [first + 64 * number for number in range(count)]
    (table,) = (at for at in headers if image[at + 4] == 2)  # SHT_SYMTAB
    text = next(number for number, at in enumerate(headers) if image[at + 8] & 4)  # executable
    (address,) = struct.unpack_from("<Q", image, headers[text] + 16)
    entries = struct.pack("<IBBHQQ", 1, 0x12, 0, text, address, 1) * symbols
    struct.pack_into("<QQ", image, table + 24, len(image), len(entries))
    its_strings = headers[struct.unpack_from("<I", image, table + 40)[0]]
    struct.pack_into("<QQ", image, its_strings + 24, len(image) + len(entries), strings_bytes)
    with path.open("wb") as file:
        file.write(image + entries + strings)
        file.truncate(len(image) + len(entries) + strings_bytes)
    path.chmod(0o755)
    return path


def test_a_sparse_program_with_a_huge_section_is_not_read(watched, tmp_path):
    program = with_tables(tmp_path / "sparse", 1, 1 << 40)
    weights = folded(watched(program, "mangled", 100_000_000, passes="sample"))
    program.unlink()
    assert share(weights, r"\[sparse\+0x\w+#\w+\]$") > 0.5


def test_symbols_that_share_a_long_name_cannot_fill_the_memory(watched, tmp_path):
    strings = b"\0" + b"_" * 1_000_000 + b"\0"
    program = with_tables(tmp_path / "wordy", 1_000_000, len(strings), strings)
    recording = watched(program, "mangled", 100_000_000, passes="sample", program=RECORDER)
    assert "too-many-symbols" in {warning.code for warning in recording.manifest.warnings}


def test_fifty_thousand_distinct_stacks_have_all_their_frames(record):
    count, threads, digits = 50_021, 251, 17
    options = ["--buffer=256M"]
    recording = record(PROGRAMS / "many_stacks", count, passes="offcpu", options=options)
    assert recording.runs["losses"][0] == {}
    frames, paths = recording.stacks(), [()]
    for parent, name, kind in frames[["parent", "name", "kind"]][1:].itertuples(index=False):
        paths.append((*paths[parent], name) if kind == "user" else paths[parent])
    numbers_of_threads = {}
    sleeps = recording.samples().query("kind == 'blocked'")
    for stack, tid in sleeps[["stack", "own_tid"]].itertuples(index=False):
        if paths[stack][-1:] in (("zero",), ("one",)) and paths[stack][-digits - 1 :][0] == "work":
            bits = [("zero", "one").index(name) for name in paths[stack][-digits:]]
            number = sum(bit << place for place, bit in enumerate(bits))
            numbers_of_threads.setdefault(tid, set()).add(number)
    expected = [set(range(first, count, threads)) for first in range(threads)]
    assert sorted(numbers_of_threads.values(), key=min) == expected
