"""Flame graphs, reports and exports of real recordings."""

import csv
import json
import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from itertools import pairwise
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from kerntax.explain.profiles import load_profiles, profile_of
from kerntax.explain.samples import cpu_samples
from kerntax.explain.tax import whole_costs
from kerntax.model.states import SYSCALL_ENTRY
from kerntax.recording import load_modes
from tests.browser.conftest import browser, open_page  # noqa: F401
from tests.conftest import ROOT
from tests.live.conftest import ONE_CPU, WORKLOADS

TICKS = 40
PROCESS = b'=<i>";\n\x1b[2J\xff'
SYMBOL = b"<script>alert(1)</script>;'\"\n\xff"
LABELS = ["=1+<script>alert(2)</script>;\"'", "../b\n# `c`"]
ARGUMENT = "</pre><script>alert(3)</script>\n\x1b[2J"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="module")
def program(folder):
    """Linked dynamically: perf finds unwind tables by a header that static programs lack."""
    path = folder / "stacks"
    flags = ["-O2", "-D_GNU_SOURCE", "-fno-omit-frame-pointer", f"-I{ROOT}/tools/tick", "-pthread"]
    subprocess.run(["cc", *flags, "-o", path, ROOT / "tests/programs/slow_ticks.c"], check=True)
    subprocess.run(["objcopy", b"--redefine-sym=few_calls=" + SYMBOL, path], check=True)
    return path


@pytest.fixture(scope="module")
def hostile(recorder, folder, program):
    """Two recordings with every pass, whose every name is hostile."""
    for number, label in enumerate(LABELS):
        recorder(
            *("-o", folder / "both" / str(number), "--label", label, "--user", "root"),
            *("--runs", 2, "--warmup", 0, "--cpus", ONE_CPU, "--tick", "marker"),
            *("--passes", "bare,ledger,sample,tax,offcpu", "--frequency", 4999),
            *("--", program, TICKS, os.fsdecode(PROCESS), ARGUMENT),
        )
    return folder / "both"


def share_under(profile, name):
    under = (w for stack, w in profile.weights.items() if any(f.name == name for f in stack))
    return sum(under) / profile.total


def in_probes_ns(mode):
    """Now and then a sample lands in the probe on exec, and is left out."""
    left_out_ns = sum(cpu_samples(mode)[0].in_probes_ns.values())
    assert left_out_ns < mode.samples("sample")["weight"].sum() / 20
    return left_out_ns


def test_cpu_weight_is_conserved_from_the_samples_to_the_folded_output(hostile, kerntax):
    mode = load_modes([(None, hostile)])[0]
    per_run_ns = (mode.samples("sample")["weight"].sum() - in_probes_ns(mode)) / 2
    folded = kerntax("flame", hostile, "--mode", LABELS[0], "--folded", "-o", "-").stdout
    lines = [line.rpartition(" ") for line in folded.splitlines()]
    assert sum(int(weight) for _, _, weight in lines) == pytest.approx(per_run_ns, abs=1)
    assert any(stack.endswith(";many_calls;[syscall exit]_[k]") for stack, _, _ in lines)
    assert any(";<script>alert(1)</script>\\x3b'\"\\n" in stack for stack, _, _ in lines)


def test_cycles_are_brought_to_each_runs_own_cpu_time(hostile, tmp_path):
    copy = shutil.copytree(hostile / "0", tmp_path / "copy")
    runs = [json.loads(line) for line in (copy / "runs.jsonl").read_text().splitlines()]
    text = "".join(json.dumps(run | {"weight_unit": "cycles"}) + "\n" for run in runs)
    (copy / "runs.jsonl").write_text(text)
    (profile,) = load_profiles(copy, "cpu").values()
    cpu_ns = [run["cpu_ns"] for run in runs if run["pass"] == "sample"]
    left_out_ns = in_probes_ns(load_modes([(None, copy)])[0])
    assert profile.total == pytest.approx((sum(cpu_ns) - left_out_ns) / 2)
    assert not any(stack[-1].kind == "transition" for stack in profile.weights)


def test_the_tax_graph_weighs_each_caller_by_its_calls(hostile):
    mode = load_modes([(None, hostile)])[0]
    profile = profile_of(mode, "tax")
    calls = share_under(profile, "many_calls") * profile.total / whole_costs(mode)[SYSCALL_ENTRY]
    assert calls == pytest.approx(300 * TICKS, rel=0.2)
    ratio = share_under(profile, "[syscall: getppid]") / share_under(profile, "[syscall: getuid]")
    assert 2 < ratio < 4.5


def test_the_off_cpu_graph_has_the_planted_sleep(hostile):
    profile = load_profiles(hostile, "offcpu")[LABELS[0]]
    asleep_ns = sum(
        weight
        for stack, weight in profile.weights.items()
        if stack[-1].name == "[blocked]" and any(frame.name == "nap" for frame in stack)
    )
    assert 19e6 < asleep_ns < 200e6


def test_the_slowest_ticks_graph_leaves_the_other_ticks_out(hostile):
    every, slowest = (load_profiles(hostile, kind)[LABELS[0]] for kind in ("cpu", "slowest"))
    assert 0 < slowest.total < every.total
    assert share_under(slowest, "spike") > max(share_under(every, "spike"), 0.6)


def test_perf_unwinds_without_frame_pointers_on_the_ticks_clock(record, program):
    options = ["--sampler", "perf", "--tick", "marker", "--user", "root"]
    recording = record(program, TICKS, "\ta\nb 1 2", options=options, passes="sample")
    (profile,) = load_profiles(recording.path, "cpu").values()
    stacks = {";".join(frame.name for frame in stack) for stack in profile.weights}
    assert any(s.startswith("\ta\nb 1 2;") and s.endswith(";main;outer;inner") for s in stacks)

    samples, ticks, frames = recording.samples(), recording.ticks(), recording.stacks()
    in_spike = samples[frames["name"].to_numpy()[samples["stack"]] == "spike"]
    during = ticks["start_ns"].searchsorted(in_spike["time_ns"]) - 1
    assert set(during) == {10, 30}


def test_run_leaves_flame_graphs_and_a_report_that_leads_to_them(
    need_mode,
    kerntax,
    tmp_path,
    open_page,  # noqa: F811
):
    need_mode("ibpb")
    out = tmp_path / "out"
    result = kerntax(
        *("run", "--json", "-o", out, "--mode", "default", "--mode", "ibpb", "--runs", 3),
        *("--cpus", ONE_CPU, "--warmup", 0, "--passes", "bare,ledger,sample,tax"),
        *("--", "perf", "bench", "sched", "pipe", "-l", 2000),
    )
    assert json.loads(result.stdout)["baseline"] == "default"
    scales = set()
    for mode in ("default", "ibpb"):
        assert str(out / f"flame-{mode}.svg") in result.stderr
        picture = ElementTree.parse(out / f"flame-{mode}.svg")
        scales.add(json.loads(picture.find("{*}metadata").text)["scale"])
    assert scales == {max(profile.total for profile in load_profiles(out, "cpu").values())}
    assert "IBPB on every switch" in (out / "report.html").read_text()
    taxes = load_profiles(out, "tax")
    assert share_under(taxes["default"], "[switch: mm]") > 0
    assert share_under(taxes["default"], "[ibpb]") == 0 < share_under(taxes["ibpb"], "[ibpb]")

    page = open_page(out / "report.html")
    page.locator("table", has_text="basis").first.get_by_role("link").first.click()
    graph = page.locator(".kerntax-flame:visible")
    assert graph.locator(".kf-title").inner_text() == "ibpb against default"
    assert "ledger has" in graph.locator(".kf-explanation").inner_text()
    for state, inside, outside in [
        ("switch: mm", "__schedule", "[syscall exit]"),
        ("syscall: write", "vfs_write", "vfs_read"),
    ]:
        graph.get_by_label("Search frames").fill(state)
        assert graph.get_by_role("status").inner_text().startswith("Selected")
        assert graph.get_by_label(inside, exact=True).count()
        assert not graph.get_by_label(outside, exact=True).count()


def test_report_gives_the_samples_in_thunks(hostile, kerntax, tmp_path):
    copy = shutil.copytree(hostile / "0", tmp_path / "copy")
    names = (copy / "names.jsonl").read_text()
    (copy / "names.jsonl").write_text(names.replace('"spike"', '"__x86_indirect_thunk_rax"'))
    (mode,) = json.loads(kerntax("report", copy, "--json").stdout)["modes"].values()
    thunk = mode["thunks"][0]
    assert (thunk["mitigation"], thunk["basis"]) == ("retpoline", "samples")
    assert thunk["share"] > 0.05


def test_the_report_works_in_a_browser_and_names_stay_text(hostile, kerntax, folder, open_page):  # noqa: F811
    printed = kerntax("report", hostile, "--html", folder / "report.html")
    assert "\x1b" not in printed.stdout + printed.stderr
    page = open_page(folder / "report.html")
    assert LABELS[0] in page.inner_text("h1")
    assert "alert(3)" in page.inner_text("pre")
    assert page.locator("body script").count() == page.locator(".kerntax-flame").count() + 1

    tick = page.locator(".tick:visible").first
    assert not tick.locator(".ledger").is_visible()
    tick.locator("summary").click()
    assert "user code" in tick.locator(".ledger").inner_text()

    graph = page.locator(".kerntax-flame:visible")
    for label in ("../b", LABELS[0]):
        page.locator("[data-by=kind] .tab:visible", has_text=label).click()
        assert label in graph.locator(".kf-title").text_content()
    graph.get_by_label("Search frames").fill("<script>alert")
    assert graph.locator(".kf-match").count() > 0
    frame = graph.locator(".kf-frames [data-paint]", has_text="spike").first
    before = frame.locator("rect").bounding_box()["width"]
    frame.click()
    assert frame.locator("rect").bounding_box()["width"] > max(before, 1000)
    for kind in ("Difference", "Tax", "Off-CPU", "Slowest ticks"):
        page.get_by_role("tab", name=kind).click()
        assert graph.count() == 1


def test_markdown_is_narrow_and_holds_no_markup_of_the_users(hostile, kerntax):
    text = kerntax("compare", hostile, "--markdown").stdout
    assert all(line.isprintable() for line in text.splitlines())
    assert all(len(line) <= 80 or str(hostile.parent) in line for line in text.splitlines())
    page = MarkdownIt().render(text)
    assert set(re.findall(r"<(\w+)", page)) == {"p", "pre", "code"}
    assert "&lt;script&gt;alert(2)" in page.partition("</p>")[0]


def test_tables_are_the_same_in_csv_and_parquet_and_text_is_inert(hostile, kerntax, tmp_path):
    for form in ("csv", "parquet"):
        kerntax("export", hostile, "--format", form, "-o", tmp_path / "tables")
    for name in ("ticks", "runs", "states", "causes", "threads", "ledger"):
        table = pd.read_parquet(tmp_path / f"tables/{name}.parquet")
        lines = (tmp_path / f"tables/{name}.csv").read_text().splitlines()
        rows = list(csv.DictReader(lines))
        assert len(rows) == len(lines) - 1 == len(table) > 0
        assert not any(cell.startswith("=") for row in rows for cell in row.values())
        assert set(table["mode"]) <= set(LABELS)
    recorded_ns = sum(mode.ledger()["time_ns"].sum() for mode in load_modes([(None, hostile)]))
    assert sum(int(row["time_ns"]) for row in rows) == table["time_ns"].sum() == recorded_ns
    again = (
        kerntax("compare", tmp_path / "tables/ticks.csv", "--json"),
        kerntax("compare", hostile, "--json"),
    )
    from_csv, original = (json.loads(result.stdout)["comparisons"][0] for result in again)
    assert from_csv["mean_pct"] == pytest.approx(original["mean_pct"])


def slices_in(path):
    """By track name, as Perfetto's own protos read them. Fails on one that is not closed."""
    names, begun, slices = {}, {}, defaultdict(list)
    for packet in Trace.FromString(path.read_bytes()).packet:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in names
            assert not track.parent_uuid or track.parent_uuid in names
            names[track.uuid] = track.name or "thread"
            continue
        event = packet.track_event
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            assert event.track_uuid not in begun
            begun[event.track_uuid] = (event.name, packet.timestamp)
        elif event.type == TrackEvent.TYPE_SLICE_END:
            slices[names[event.track_uuid]].append((*begun.pop(event.track_uuid), packet.timestamp))
    assert not begun
    return slices


def test_an_exact_timeline_has_every_syscall_inside_its_tick(record, program, kerntax, tmp_path):
    recording = record(
        program, 12, options=["--resolution", 0, "--tick", "marker", "--user", "root"]
    )
    kerntax("export", recording.path, "-o", tmp_path / "exact.pftrace")
    slices = slices_in(tmp_path / "exact.pftrace")
    states, ticks = slices["thread"], slices["ticks"]
    assert [name for name, _, _ in ticks] == [f"tick {n}" for n in range(12)]
    assert "sums, not spans" not in slices
    assert all(a[2] <= b[1] for a, b in pairwise(states))
    assert sum(end - start for _, start, end in states) == recording.ledger()["time_ns"].sum()
    for number, (_, first, last) in enumerate(ticks):
        inside = Counter(name for name, start, end in states if first <= start and end <= last)
        assert 300 <= inside["syscall: getppid"] < 400  # an interrupt cuts one in two
        assert inside["blocked: nanosleep"] == (number == 10)

    kerntax("export", recording.path, "-o", tmp_path / "exact.json")
    events = json.loads((tmp_path / "exact.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) == len(states) + len(ticks)


def test_a_coarse_timeline_does_not_draw_sums_as_spans(record, kerntax, tmp_path):
    recording = record(WORKLOADS / "syscalls", 20_000)
    result = kerntax("export", recording.path, "-o", tmp_path / "coarse.pftrace")
    slices = slices_in(tmp_path / "coarse.pftrace")
    assert "--resolution 0" in result.stderr
    assert {name[:4] for name, _, _ in slices["sums, not spans"]} == {"sum:"}
    assert sum(name.startswith("syscall") for name, _, _ in slices["thread"]) < 100
