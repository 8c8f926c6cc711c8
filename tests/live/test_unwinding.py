"""Whole stacks without frame pointers, held to call chains that are known."""

import os
import random
import re
import shutil
import struct
import subprocess
import sys
from collections import Counter

import pytest

from kerntax import open_recording
from tests.chains import ROOT_OF_MAIN, check_chains, check_other_passes, user_stacks
from tests.ledgers import EVENTS, pausable
from tests.live.conftest import PROGRAMS
from tests.live.processes import running, wait_until
from tests.live.test_attach import attached
from tests.live.test_sampler import SANITIZED

CHAINS = PROGRAMS / "chains"
ONCE = "--runs", 1, "--warmup", 0, "--no-calibration"
SECRET = "k3yS7uff"  # one word long, so that any copied word of it shows


@pytest.fixture(scope="module")
def chains(recorder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chains") / "out"
    options = "--passes", "sample,tax,offcpu"
    recorder("-o", folder, *ONCE, *options, "--", CHAINS, 30, env={**os.environ, "SECRET": SECRET})
    return open_recording(folder)


def whole_share(stacks, pattern=""):
    """Of the samples that have user frames, those that are whole and have the pattern."""
    found = sum(n for (stack, whole), n in stacks.items() if whole and re.search(pattern, stack))
    return found / stacks.total()


def build(tmp_path, source, *flags):
    command = ["cc", "-O2", "-fomit-frame-pointer", "-xc", "-", *flags, "-o", tmp_path / "built"]
    subprocess.run(command, input=source, text=True, check=True)
    return tmp_path / "built"


@pytest.mark.quick
def test_every_sample_has_its_true_chain(chains):
    check_chains(chains)


def test_transitions_and_waits_have_their_true_chains(chains):
    check_other_passes(chains)


def test_no_content_of_a_stack_or_a_register_reaches_the_recording(chains):
    for name in "sample", "tax", "offcpu":
        assert whole_share(user_stacks(chains, name, "secret"), ";secretive") > 0.3
    turns = [(SECRET * 2)[start : start + 6].encode() for start in range(len(SECRET))]
    for path in filter(lambda path: path.is_file(), chains.path.rglob("*")):
        data = path.read_bytes()
        assert not [turn for turn in turns if turn in data], path


@pytest.mark.parametrize("program", ["chains-static", "chains-debug-frame"])
def test_rules_are_found_without_an_index_and_in_debug_frame(record, program):
    cases = "plain", "prologues", "realigned", "signal", "thread"
    check_chains(record(PROGRAMS / program, 30, *cases, passes="sample"), cases)


def test_a_program_without_section_headers(record, tmp_path):
    image = bytearray(CHAINS.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)
    struct.pack_into("<HH", image, 0x3C, 0, 0)
    (tmp_path / "bare").write_bytes(image)
    (tmp_path / "bare").chmod(0o755)
    stacks = user_stacks(record(tmp_path / "bare", 50, "plain", passes="sample"), "sample", "plain")
    assert whole_share(stacks, r"(;\[bare[^;]*){5}$") > 0.8


def test_a_deleted_program_in_a_container(record, tmp_path):
    script = f"mount -t tmpfs none {tmp_path}; cp {CHAINS} {tmp_path}/gone; "
    script += f"exec 3<{tmp_path}/gone; rm {tmp_path}/gone; /dev/fd/3 100 plain thread"
    container = "unshare", "--mount", "--pid", "--fork", "--mount-proc"
    recording = record(*container, "sh", "-ec", script, passes="sample", options=["--user=root"])
    check_chains(recording, ["plain", "thread"])


def test_a_thread_that_was_running_before_we_attached(root, tmp_path):
    command = [CHAINS, "60000", "thread"]
    with running(["unshare", "--pid", "--kill-child", *command]) as process:
        children = ["pgrep", "-g", str(os.getpgid(process.pid)), "-x", "thread"]
        wait_until(lambda: subprocess.run(children, capture_output=True).stdout)
        options = "--passes=sample", "--frequency=1999", "--duration=300ms", "--no-calibration"
        with attached(tmp_path / "out", "-p", process.pid, *options) as recorder:
            assert recorder.wait(60) == 0
        process.kill()
    check_chains(open_recording(tmp_path / "out"), ["thread"])


def test_short_lived_processes_and_a_library_that_is_loaded_later(record):
    program = "import zlib; zlib.compress(bytes(range(256)) * 20000)"
    script = f"for i in 1 2 3 4 5; do {sys.executable} -Sc '{program}'; /bin/ls /; done"
    stacks = user_stacks(record("sh", "-ec", script, passes="sample", options=["--user=root"]))
    assert whole_share(stacks) > 0.95
    assert whole_share(stacks, "_PyEval_EvalFrameDefault;.*;deflate") > 0.1


def test_a_32_bit_program_and_its_vdso(record, tmp_path):
    source = r"""
        void *enter_kernel;
        __attribute__((noipa)) void leaf(void) {
            int number = 64;
            asm volatile("call *%1" : "+a"(number) : "m"(enter_kernel) : "memory");
        }
        __attribute__((noipa)) void work(void) { for (int i = 0; i < 300000; i++) leaf(); }
        __attribute__((noipa)) void begin(long *word) {
            for (word += word[0] + 2; *word++;);
            for (; word[0] != 32; word += 2); /* AT_SYSINFO */
            enter_kernel = (void *)word[1];
            work();
            asm volatile("int $0x80" : : "a"(1), "b"(0));
        }
        asm(".globl _start; .type _start, @function; _start: push %esp; call begin; hlt");
    """
    flags = "-m32", "-nostdlib", "-static", "-fno-pie", "-fno-stack-protector"
    stacks = user_stacks(record(build(tmp_path, source, *flags), passes="sample"))
    assert whole_share(stacks, "^built;_start;begin;work(;leaf(;__kernel_vsyscall)?)?$") > 0.9
    assert whole_share(stacks, "__kernel_vsyscall$") > 0.3


@pytest.mark.parametrize(("work", "caller"), [("returns", "is_returned_to"), ("branches",) * 2])
def test_thunks_do_not_break_stacks(record, work, caller):
    stacks = user_stacks(record(PROGRAMS / "thunked", work, 5_000_000, passes="sample"))
    assert whole_share(stacks, f"^thunked;{ROOT_OF_MAIN};{caller}(;[^;]+){{0,2}}$") > 0.9


def test_go_keeps_the_callers_of_functions_without_a_frame(record, tmp_path):
    (tmp_path / "main.go").write_text("""
        package main
        type Summer interface{ Sum(int) int }
        type Plain struct{ total int }
        //go:noinline
        func (p *Plain) Sum(n int) int { for i := 0; i < n; i++ { p.total += i * i }; return n }
        //go:noinline
        func direct(p *Plain) int { return p.Sum(100000000) + 1 }
        //go:noinline
        func indirect(s Summer) int { return s.Sum(100000000) + 1 }
        func main() {
            done := make(chan int)
            go func() { done <- direct(&Plain{}) + indirect(&Plain{}) }()
            <-done
        }
    """)
    command = ["go", "build", "-ldflags=-s -w", "-o", "summer", "main.go"]
    subprocess.run(command, cwd=tmp_path, check=True)
    stacks = user_stacks(record(tmp_path / "summer", passes="sample", options=["--user=root"]))
    chain = r"^summer;runtime.goexit;main.main.func1;main.%s;main.\(\*Plain\).Sum$"
    shares = [whole_share(stacks, chain % caller) for caller in ("direct", "indirect")]
    assert min(shares) > 0.2 and sum(shares) > 0.85


def test_a_full_buffer_costs_stacks_before_it_costs_weight(record):
    recording = record(CHAINS, 10, "deep", passes="sample", options=["--buffer=128K"])
    assert recording.samples()["cut_short"].any() and not recording.runs["lost"][0]


def test_transitions_keep_their_weight_while_the_recorder_is_behind(record, tmp_path):
    calls, options = 200_000, ["--buffer=2M", "--user=root"]
    recording = record(
        EVENTS, "unread", calls, passes="tax", options=options, program=pausable(tmp_path)
    )
    samples = recording.samples().query("name == 'getppid'")
    assert samples["weight"].max() > 8 * samples["weight"].min()
    assert samples["weight"].sum() == pytest.approx(calls, rel=0.25)
    assert not recording.runs["lost"][0]


def test_damaged_rules_do_not_harm_the_recorder(record, tmp_path):
    """Nothing but an unwinder reads them, so such programs run. ASan and UBSan watch us."""
    image, rng = CHAINS.read_bytes(), random.Random(3)
    sections = subprocess.check_output(["readelf", "-SW", CHAINS], text=True)
    found = re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections)
    start, size = int(found[1], 16), int(found[2], 16)
    for number in range(40):
        damaged = bytearray(image)
        damaged[image.index(b"\3\0\0\0GNU\0") + 8] ^= number + 1  # a new build id
        for _ in range(number):
            damaged[start + rng.randrange(size)] = rng.choice((0, 255, rng.randrange(256)))
        (tmp_path / f"damaged-{number}").write_bytes(damaged)
        (tmp_path / f"damaged-{number}").chmod(0o755)
    script = f"for program in {tmp_path}/damaged-*; do $program 4 realigned signal; done"
    recording = record("sh", "-ec", script, passes="sample", program=SANITIZED)
    assert 0 < whole_share(user_stacks(recording, "sample", "signal")) < 0.9


def rows_by_readelf(path):
    """Each address at which the rules change, with the CFA's rule and those of the registers."""
    command = ["readelf", "--wide", "--debug-dump=frames-interp,no-follow-links", path]
    for entry in subprocess.check_output(command, text=True).split("\n\n"):
        head, *lines = re.sub(r"\br(\d+) \(\w+\)", r"r\1", entry).strip().split("\n")
        if " FDE " not in head or not lines:
            continue
        end, columns = int(head.rpartition("..")[2], 16), lines[0].split()[1:]
        rows = {int(line.split()[0], 16): line.split()[1:] for line in lines[1:]}
        for address, cells in rows.items():
            rules = {c: r for c, r in zip(columns, cells, strict=True) if r not in ("u", "s")}
            if address < end:
                yield address, rules


def test_the_rules_of_real_libraries_are_those_that_readelf_finds():
    linked = subprocess.check_output(["ldd", shutil.which("openssl")], text=True)
    forms = Counter()
    for path in re.findall(r"(/\S*(?:libc\.so|libcrypto|ld-linux)\S*) \(", linked):
        rows = dict(rows_by_readelf(path))
        addresses = "".join(f"{address:x}\n" for address in rows)
        printed = subprocess.check_output([PROGRAMS / "rules", path], input=addresses, text=True)
        for (address, rules), line in zip(rows.items(), printed.splitlines(), strict=True):
            assert dict(cell.split("=") for cell in line.split()) == rules, (path, hex(address))
            forms.update(re.sub(r"[-+]?\d+", "", rule) for rule in rules.values())
    assert forms.total() > 10_000 and {"rsp", "rbp", "c", "exp", "r"} <= set(forms)
