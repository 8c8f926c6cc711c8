"""Reading `perf script` text and folded stacks."""

import gzip
import json
import random
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerntax.files import text as text_files
from kerntax.model.errors import InputError
from kerntax.render.flame import render_flame
from kerntax.stacks import limits
from kerntax.stacks.files import read_profile
from kerntax.stacks.perf_profile import event_name
from kerntax.stacks.perf_script import parse_samples
from kerntax.stacks.profile import Frame
from kerntax.stacks.shares import thunk_shares
from kerntax.stacks.truncation import is_whole

CHAIN = (
    "\tffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])\n"
    "\t            1020 read+0x20 (/lib/libc.so.6)\n"
    "\t            2030 main+0x30 (/bin/app)\n\n"
)
SCRIPT = "".join(f"app 7 [001] 5.{n:06}: {100 + n} cycles:P: \n{CHAIN}" for n in range(6))
FOLDED = "".join(f"app;main;f{n};vfs_read_[k] {100 + n}\n" for n in range(6))
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=120)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("stacks") / "input"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_profile(path, **options)

    return read


def parse(text):
    notices = []
    samples = list(parse_samples(text.splitlines(keepends=True), "input", notices))
    assert notices == []
    return samples


def codes(profile):
    return [notice.code for notice in profile.notices]


def named(profile):
    return {tuple(frame.name for frame in stack): w for stack, w in profile.weights.items()}


def test_real_perf_script_files(samples):
    expected = json.loads((samples / "expected.json").read_text())
    paths = list(samples.glob("perf-script/*"))
    assert paths
    for path in paths:
        facts = expected[f"perf-script/{path.name}"]
        profile = read_profile(path)
        assert (profile.samples, profile.total) == (facts["total_samples"], facts["sum_of_periods"])
        assert set(codes(profile)) <= {"no-call-chains"}
        frames = [f.name for s in parse(path.read_text()) for f in s.frames]
        for symbol, times in facts["mitigation_frame_occurrences"].items():
            assert frames.count(symbol) == times


def test_real_folded_files(samples):
    expected = json.loads((samples / "expected.json").read_text())
    paths = list(samples.glob("folded/*"))
    assert paths
    for path in paths:
        facts = expected[f"folded/{path.name}"]
        profile = read_profile(path)
        assert (len(profile.weights), profile.total) == (facts["stacks"], facts["total_samples"])
        symbols = set(facts["mitigation_frame_occurrences"])
        weight = sum(w for names, w in named(profile).items() if symbols.intersection(names))
        assert weight == facts["weight_of_stacks_with_mitigation_frame"]


def test_perf_script_gives_what_stackcollapse_made_of_it(samples):
    ours = read_profile(samples / "perf-script/amd-srso-alias.perf")
    theirs = read_profile(samples / "folded/amd-srso-alias.folded")
    assert sorted(ours.weights.values()) == sorted(theirs.weights.values())
    assert thunk_shares(ours) == thunk_shares(theirs)


@pytest.mark.parametrize(
    ("header", "comm", "fields"),
    [
        ("app 7 5.000001: 9 cycles: ", "app", ("cycles", 9)),
        ("a b 2 6/7 [003] 0.000000002: cycles:u:", "a b 2", ("cycles:u", None)),
        ("app 7 ", "app", ("", None)),
        ("  :-1 -1/-1 [-01] K 5.5: 9 cycles:", ":-1", ("cycles", 9)),
        ("app 7 cpu-clock: ", "app", ("cpu-clock", None)),
        ("app 7 5.0: ", "app", ("", None)),
        ("#app 7 5.0: 9 cycles: ", "#app", ("cycles", 9)),
        ("a\nb 7 5.0: 9 cycles: ", "a\nb", ("cycles", 9)),
        ("app 7 [0] 5.0: sched:x: a=1 b: 2", "app", ("sched:x", None)),
    ],
)  # fmt: skip
def test_headers(header, comm, fields):
    (sample,) = parse(f"# cmdline : perf record -g\n{header}\n{CHAIN}")
    assert (sample.event, sample.period) == fields
    assert [frame.name for frame in sample.frames] == [comm, "main", "read", "vfs_read"]
    assert (sample.offset, sample.user_offset) == (0x10, 0x20)


@pytest.mark.parametrize(
    ("line", "frame", "offset"),
    [
        ("10 f(int (*)(a))+0x4 (/a (b)/x.so)", Frame("f(int (*)(a))", "x.so"), 4),
        ("10 f+0x4 (/tmp/x (deleted))", Frame("f", "x"), 4),
        ("10 f+0x4 (inlined)", Frame("f"), 4),
        ("10 f+0x4 (/x)\n  file.c:12", Frame("f", "x"), 4),
        ("10 a\nb+0x4 (/x)", Frame("a\nb", "x"), 4),
        ("10 [unknown] (/lib/libz.so)", Frame("[libz.so]", "libz.so"), 0x10),
        ("10 [unknown] ([unknown])", Frame("[unknown]"), 0x10),
        ("10 La/B;.c (/tmp/perf-12.map)", Frame("La/B;.c", "[jit]"), 0x10),
        ("10 now+0x1 ([vdso])", Frame("now", "[vdso]"), 1),
        ("ffffffffc0001234 f ([ext4])", Frame("f", "ext4", "kernel"), 0x234),
        ("1234 f+0x2 (/lib/modules/6.1/xfs.ko.zst)", Frame("f", "xfs", "kernel"), 2),
        ("ffffffff81001234 f+0x2 (/boot/vmlinux-6.1)", Frame("f", "kernel", "kernel"), 2),
    ],
)
def test_frames(line, frame, offset):
    (sample,) = parse(f"app 7 5.0: 9 cycles: \n\t{line}\n\n")
    assert (sample.frames[1:], sample.offset) == ((frame,), offset)


def test_samples_without_call_chains(read):
    line = "{:>16} 7 5.0: 9 cycles:  ffffffff81000010 f+0x10 ([kernel.kallsyms])\n"
    profile = read(line.format("dd") * 2 + line.format("cc"))
    assert named(profile) == {("dd", "f"): 18, ("cc", "f"): 9}
    assert (codes(profile), profile.truncated) == (["no-call-chains"], 27)


def test_events_are_never_added_up(read):
    text = f"{SCRIPT}app 7 6.0: 5000 instructions:u: \n{CHAIN}"
    profile = read(text)
    assert (profile.unit, profile.total, codes(profile)) == ("cycles", 615, ["several-events"])
    other = read(text, event="instructions")
    assert (other.unit, other.total, codes(other)) == ("instructions", 5000, [])
    with pytest.raises(InputError, match=r"cycles:P \(6 samples\), instructions:u"):
        read(text, event="branches")


def test_units(read):
    assert read(f"app 7 5.0: 250000 cpu-clock:pppH: \n{CHAIN}").unit == "ns"
    counted = read(f"app 7 5.0: cpu-clock: \n{CHAIN}" * 3)
    assert (counted.unit, counted.total) == ("samples", 3)
    assert event_name("cpu_core/cycles:P/") == event_name("cpu-cycles:u") == "cycles"
    assert event_name("cpu-clock/period=1000/") == "cpu-clock"
    assert event_name("sched:sched_switch") == "sched:sched_switch"


def test_a_name_and_a_number_is_a_header_only_above_a_call_chain(read):
    assert named(read("app 7 \n\t10 f\n\n" * 2)) == {("app", "f"): 2}
    assert named(read("app 7 \n" * 2)) == {("app",): 14}


def test_lost_events_are_reported(read):
    profile = read(
        f"{SCRIPT}app 7 6.0: PERF_RECORD_COMM: app:7/7\napp 7 [001] 6.0: PERF_RECORD_LOST lost 41\n"
    )
    assert (profile.samples, codes(profile)) == (6, ["lost-events"])
    assert "41" in profile.notices[0].message


@pytest.mark.parametrize(
    ("frames", "whole"),
    [
        ([Frame("[unknown]"), Frame("_start"), Frame("f")], True),
        ([Frame("[libc.so.6]", "libc.so.6"), Frame("[app]", "app")], True),
        ([Frame("[libc.so.6]", "libc.so.6"), Frame("read", "libc.so.6")], False),
        ([Frame("[unknown]"), Frame("read")], False),
        ([Frame("ret_from_fork_asm", "", "kernel")], True),
        ([Frame("do_syscall_64", "", "kernel")], False),
    ],
)
def test_stacks_cut_short(frames, whole):
    assert is_whole((Frame("main", "", "process"), *frames)) is whole


def test_folded_kinds(read):
    profile = read(
        "\ufeff# comment\r\na b;f_[j];vfs_read_[k];ext4_read 1.5\r\n"
        "app;read;entry_SYSCALL_64;do_syscall_64;[syscall entry] 2\n\nmain;f 3\nmain;f 4\n"
    )
    assert {tuple(f.kind for f in stack): w for stack, w in profile.weights.items()} == {
        ("process", "user", "kernel", "kernel"): 1.5,
        ("process", "user", "kernel", "kernel", "transition"): 2,
        ("user", "user"): 7,
    }
    assert ("a b", "f", "vfs_read", "ext4_read") in named(profile)
    assert (profile.samples, profile.truncated, codes(profile)) == (None, None, [])


@pytest.mark.parametrize("weight", ["-1", "nan", "inf", "1e999", "1_0", ""])
def test_impossible_weights_are_left_out_aloud(read, weight):
    profile = read(f"{FOLDED}app;g {weight}\n")
    assert (profile.total, codes(profile)) == (615, ["damaged-lines"])
    assert "line 7" in profile.notices[0].message


def test_differential_folded_files_are_refused(read):
    with pytest.raises(InputError, match=r"two weights .* --diff"):
        read("a;b 1 2\na;c 3 4\n")
    assert named(read("worker 1 2\nworker 3 4\n")) == {("worker 1",): 2, ("worker 3",): 4}


def test_comments_that_end_in_a_number_are_no_stacks(read):
    profile = read("# interval: 100\n#rate 9\n// run 2\na;b 3\n#job;b 1\n # a;c 7\n# duration: 50")
    assert (named(profile), codes(profile)) == ({("a", "b"): 3, ("#job", "b"): 1}, [])


@pytest.mark.parametrize("indent", ["\t", "        ", ""])
@pytest.mark.parametrize(
    "source",
    ["", "app.c:12", "add up.c:7", "12 a.c:7", ":0", "??:?", "app[1130]", "a.c:3 (inlined)"],
)
def test_source_lines_and_indentation_change_no_stack(read, indent, source):
    below = f"{'  ' * bool(indent)}{source}\n" * bool(source)
    frames = ("401130 work+0x10 (/opt/app)", "401200 main+0x20 (/opt/app)")
    chain = "".join(f"{indent}{frame}\n{below}" for frame in frames)
    profile = read(f"app 100 10.000000: 1000 cycles:\n{chain}\n" * 2)
    assert (named(profile), codes(profile)) == ({("app", "main", "work"): 2000}, [])


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_stacks_read_the_same_however_they_were_saved(read, monkeypatch, encoding, ending):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 201)  # blocks end within characters and lines
    for text in SCRIPT, FOLDED:
        text = text.replace("app", "café") * 20
        saved = read(text.replace("\n", ending).encode(encoding))
        assert (saved.total, codes(saved)) == (615 * 20, [])
        assert {names[:2] for names in named(saved)} == {("café", "main")}
        assert named(saved) == named(read(text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"tick,time_ns\n0,1\n", "is not perf.data"),
        (b"Note: these are\nnot stacks: at all\n", "is not perf.data"),
        (random.Random(1).randbytes(50_000), "is not text"),
        (FOLDED.encode("utf-16-le"), "without a byte-order mark, save it as UTF-8"),
        (gzip.compress(FOLDED.encode()), "zcat"),
        (b"a;b 0\n", "no stack with any weight"),
        (b"a" * (limits.MAX_LINE_BYTES + 1), "line of over"),
        (b" " * 1_000_000 + b"x\n" + b"1 " * 500_000 + b"x\n", "is not perf.data"),
        (b"a;" * limits.MAX_DEPTH + b"a 1\n", "frames deep"),
        (b"a 1 1.0: cycles:\n" + b"\t1 f (/x)\n" * (limits.MAX_DEPTH + 1), "frames deep"),
        (FOLDED.encode() * 50 + b"x\n" * (limits.MAX_DAMAGED_LINES + 1), "not stacks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(("limit", "message"), [("MAX_STACKS", "distinct"), ("MAX_BYTES", "GiB")])
def test_size_limits(read, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=message):
        read(FOLDED)


@SEEDED
@given(st.sampled_from([SCRIPT, FOLDED]), st.data())
def test_a_cut_file_keeps_its_whole_samples_and_invents_none(read, text, data):
    end = "\n\n" if text is SCRIPT else "\n"
    cut = text[: data.draw(st.integers(text.index(end) + len(end), len(text)))]
    profile = read(cut)
    whole = cut.count(end)
    assert sum(range(100, 100 + whole)) <= profile.total <= sum(range(100, 101 + whole))
    if not cut.endswith(("\n", ")")) and cut.rpartition("\n")[2].strip():
        assert {"incomplete", "damaged-lines"}.intersection(codes(profile))


@pytest.mark.slow
@SEEDED
@given(
    st.sampled_from([SCRIPT, FOLDED]),
    st.lists(
        st.tuples(st.integers(0, 1000), st.integers(0, 40), st.binary(max_size=12)), max_size=8
    ),
)
def test_a_corrupt_file_is_drawn_or_refused(read, text, edits):
    content = bytearray(text.encode())
    for start, length, replacement in edits:
        start %= len(content) + 1
        content[start : start + length] = replacement
    try:
        profile = read(bytes(content))
    except InputError:
        return
    assert profile.total > 0
    ElementTree.fromstring(render_flame(profile).encode())
