"""Files from the real perf, and for the real flamegraph.pl."""

import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from kerntax.model.errors import InputError
from kerntax.render.flame import render_flame, render_folded, render_folded_pair
from kerntax.stacks.files import read_profile
from kerntax.stacks.perf_data import read_perf_samples
from kerntax.stacks.profile import Frame, Profile

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
NAME = b'<b>\n;"\xff 1'

LOOPS = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LOOP(name) __attribute__((noinline)) void name(void)
#define WHILE_TIME_LASTS while (clock() < CLOCKS_PER_SEC / 4)
#define MAP(size, more) \
	mmap(0, size, PROT_READ | PROT_WRITE | more, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

LOOP(calls)
{
	WHILE_TIME_LASTS for (int i = 0; i < 10000; i++) syscall(SYS_getppid);
}

LOOP(faults)
{
	WHILE_TIME_LASTS {
		volatile char *pages = MAP(1 << 20, 0);
		for (int at = 0; at < 1 << 20; at += 4096) pages[at] = 1;
		munmap((void *)pages, 1 << 20);
	}
}

LOOP(divides)
{
	static volatile unsigned long value = -1, divisor = 1;
	WHILE_TIME_LASTS for (int i = 0; i < 1000000; i++) value /= divisor;
}

LOOP(generates)
{
	/* mov $1<<20, %ecx; 1: dec %ecx; jnz 1b; ret */
	static const char spin[] = "\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\xc3";
	void *code = memcpy(MAP(4096, PROT_EXEC), spin, sizeof(spin));
	char path[64];
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx %zx JS:*hot <script>; (a.js)\n", (unsigned long)code, sizeof(spin));
	fclose(map);
	WHILE_TIME_LASTS ((void (*)(void))code)();
}

int main(int argc, char **argv)
{
	if (argc > 2) prctl(PR_SET_NAME, argv[2]);
	if (!strcmp(argv[1], "calls")) calls();
	if (!strcmp(argv[1], "faults")) faults();
	if (!strcmp(argv[1], "divides")) divides();
	if (!strcmp(argv[1], "generates")) generates();
	printf("%d\n", getpid());
	return 0;
}
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    for tool in ("perf", "cc"):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    if os.geteuid():
        pytest.skip("sampling the kernel needs root")
    folder = tmp_path_factory.mktemp("perf")
    (folder / "loops.c").write_text(LOOPS)
    for name, flag in (("loops", "-fno-omit-frame-pointer"), ("bare", "-fomit-frame-pointer")):
        subprocess.run(["cc", "-O1", flag, "-o", name, "loops.c"], cwd=folder, check=True)
    return folder


@pytest.fixture
def record(programs, tmp_path):
    def record(*words, options="-e cpu-clock -g", program="loops"):
        path = tmp_path / "perf.data"
        perf = ["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-o", path, *options.split()]
        result = subprocess.run([*perf, programs / program, *words], capture_output=True)
        assert result.returncode == 0, result.stderr
        return path, int(result.stdout)

    return record


def share(profile, name):
    weights = profile.weights.items()
    return sum(w for stack, w in weights if any(f.name == name for f in stack)) / profile.total


def test_a_syscall_loop(record, tmp_path):
    path, _ = record("calls")
    profile = read_profile(path)
    assert share(profile, "[syscall entry]") > 0.02
    assert share(profile, "[syscall exit]") > 0.02
    assert share(profile, "[fault exit]") < 0.01

    text = subprocess.run(["perf", "script", "-i", path], capture_output=True, check=True).stdout
    (tmp_path / "text").write_bytes(text)
    periods = [int(period) for period in re.findall(rb" (\d+) +cpu-clock", text)]
    for each in (profile, read_profile(tmp_path / "text")):
        assert (each.unit, each.samples, each.total) == ("ns", len(periods), sum(periods))
        assert share(each, "[syscall entry]") == share(profile, "[syscall entry]")


def test_a_fault_loop(record):
    profile = read_profile(record("faults")[0])
    assert share(profile, "[fault entry]") > 0.01
    assert share(profile, "[fault exit]") > 0.01
    assert share(profile, "[syscall exit]") < 0.05


def test_a_slow_instruction_is_no_transition(record):
    profile = read_profile(record("divides")[0])
    assert share(profile, "divides") > 0.5
    marked = [stack for stack in profile.weights if stack[-1].kind == "transition"]
    assert not [stack for stack in marked if stack[-2].name == "divides"]


def test_samples_one_by_one_with_dwarf(record):
    options = "-e cpu-clock -c 1000000 --call-graph dwarf --sample-cpu -k monotonic -m 8M"
    path, _ = record("calls", options=options, program="bare")
    samples = list(read_perf_samples(path, []))
    assert len(samples) > 50
    assert {s.period for s in samples} == {1_000_000}
    assert all(s.offset < 1 << 32 for s in samples if s.frames[-1].kind == "kernel")
    whole = read_profile(path)
    assert share(whole, "calls") > 0.8
    assert whole.truncated < 0.2 * whole.total


def test_stacks_are_cut_short_without_frame_pointers(record):
    profile = read_profile(record("calls", program="bare")[0])
    assert profile.truncated > 0.8 * profile.total


def test_jit_maps(record):
    if platform.machine() != "x86_64":
        pytest.skip("hardware lacks x86-64, for which the generated code is written")
    path, pid = record("generates")
    try:
        named = read_profile(path)
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()
    assert share(named, "JS:*hot <script>; (a.js)") > 0.5
    assert "jit-unnamed" not in [notice.code for notice in named.notices]
    assert "jit-unnamed" in [notice.code for notice in read_profile(path).notices]


@pytest.mark.parametrize("options", ["-e cpu-clock -g", "-e cpu-clock"])
def test_an_awkward_process_name(record, options):
    profile = read_profile(record("divides", NAME, options=options)[0])
    assert share(profile, os.fsdecode(NAME)) > 0.5
    assert "damaged-lines" not in [notice.code for notice in profile.notices]
    ElementTree.fromstring(render_flame(profile).encode())


def test_two_events(record):
    path, _ = record("faults", options="-e cpu-clock -e page-faults/period=997/ -g")
    assert "several-events" in [notice.code for notice in read_profile(path).notices]
    faults = read_profile(path, event="page-faults")
    assert (faults.unit, faults.total) == ("page-faults", 997 * faults.samples)


def test_cut_perf_data_and_missing_perf(record, monkeypatch):
    path, _ = record("divides")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="perf could not read"):
        read_profile(path)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="perf is not installed"):
        read_profile(path)


def titles_from_flamegraph(text):
    if not FLAMEGRAPH.exists():
        pytest.skip("flamegraph.pl is not installed (Debian: libdevel-nytprof-perl)")
    result = subprocess.run(["perl", FLAMEGRAPH], input=text.encode(), capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    return [title.text for title in ElementTree.fromstring(result.stdout).iterfind(".//{*}title")]


def test_flamegraph_pl_draws_folded_output():
    names = ["<script>", "a;b", "a\nb", "worker 12", "=1", "\udcff", '"]]>']
    profile = Profile("", "", {(Frame("main"), Frame(name)): 100 for name in names})
    titles = titles_from_flamegraph(render_folded(profile))
    weights = Counter(re.search(r"\((\d+) samples", title)[1] for title in titles)
    assert weights == {"700": 2, "100": len(names)}

    other = Profile("", "", dict.fromkeys(profile.weights, 130))
    titles = titles_from_flamegraph(render_folded_pair(profile, other))
    assert sum("(130 samples" in title and "+3.30%" in title for title in titles) == len(names)
