"""The bill, on recordings of imaginary machines whose every cost is known."""

import json
import re
from dataclasses import dataclass

import pytest

import kerntax
from kerntax.cli.main import main
from kerntax.explain.bill.lines import only_adds_noise
from kerntax.explain.bill.results import Part
from kerntax.explain.prices.published import published_price
from kerntax.explain.top.prices import price_counters, read_calibrations
from kerntax.machine import Machine
from kerntax.model.mitigations.table import MITIGATIONS
from tests.unit.calibrations import calibration, timings
from tests.unit.machines import BOOTING, NEOVERSE_N1, X86_WORDS
from tests.unit.recordings import REPORTS, World, write_recording

pytestmark = pytest.mark.slow

I7_4790 = "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 60\nmodel name: Core i7-4790\nflags: pcid"
PLACES = "before null_syscall", "before pipe", "after pipe"
CLEARING = {"mds": "Mitigation: Clear CPU buffers; SMT disabled"}
ENTRIES = World().reads + World().faults


@dataclass(frozen=True)
class Replicated(World):
    """Each replica takes its number of nanoseconds, and 2 less after a syscall."""

    replicas: tuple = (("verw", 150), ("rsb_fill", 30), ("lfence", 8), ("bhb_loop", 40))
    cycle_ns: float = 1 / 3.8


def record(folder, worlds, reports=None, cpu=I7_4790, emulated=False, **options):
    """With all the loops of a whole calibration."""
    write_recording(folder, worlds, rounds=4, **options)
    path = folder / "calibration.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for first in [one for one in lines if one["loop"] == "syscall" and not one["traced"]]:
        world = worlds[first["mode"]]
        table = timings(entry=world.syscall_entry - 100)
        loops = {(row.loop, row.pages): row.each_ns for row in table.itertuples()}
        for name, each_ns in getattr(world, "replicas", ()):
            loops |= {(f"{name} {at}", 0): each_ns - 2 * ("after" in at) for at in PLACES}
        loops |= {("cycle", 0): world.cycle_ns} if isinstance(world, Replicated) else {}
        timed = {(one["loop"], 0) for one in lines if not one.get("group")}
        lines += (
            first | {"loop": loop, "pages": pages, "each_ns": each_ns, "group": "more"}
            for (loop, pages), each_ns in loops.items()
            if (loop, pages) not in timed
        )
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    (folder / "machine/proc/cpuinfo").write_text(cpu)
    (folder / "machine/hypervisor").write_text("TCGTCGTCGTCG" * emulated)
    for name, text in (reports or {}).items():
        (folder / REPORTS / name).write_text(text)
    return folder


@pytest.fixture
def billed(capsys):
    def run(*words):
        assert main(["bill", *map(str, words), "--json"]) == 0, capsys.readouterr().err
        bill = json.loads(capsys.readouterr().out)["bills"][0]
        return bill, {line["mitigation"]: line for line in bill["lines"]}

    return run


def test_a_replica_is_paid_on_each_of_its_own_events(tmp_path, billed):
    v2 = "Mitigation: Enhanced / Automatic IBRS; RSB filling; BHI: SW loop, KVM: SW loop"
    record(tmp_path, {"default": Replicated(syscall_entry=400)}, CLEARING | {"spectre_v2": v2})
    bill, lines = billed(tmp_path)
    costs = {"verw": (ENTRIES, 150), "bhi": (10_000, 40), "rsb-fill": (2000, 30)}
    for name, (count, each_ns) in costs.items():
        line = lines[name]
        assert (line["basis"], line["count"], line["each_ns"]) == ("replica", count, each_ns)
        assert line["cost_ns_ci"] == pytest.approx([count * (each_ns - 2), count * each_ns])
    assert bill["total_ns"] == pytest.approx(sum(count * ns for count, ns in costs.values()))
    assert bill["processes"][0]["total_ns"] == pytest.approx(bill["total_ns"])
    assert lines["verw"]["turn_off"] == "mds=off"
    assert bill["unpriced"] == ["eibrs"] and lines["eibrs"]["cost_ns"] is None
    assert bill["next_boot"]["arguments"] == "spectre_v2=retpoline"


@pytest.mark.parametrize("clock", [{}, {"replicas": ()}], ids=["of 0.1.0", "with a clock"])
def test_published_prices_hold_a_real_machines_null_syscall(tmp_path, billed, clock):
    """github.com/tmiemietz/fastcall-spma: 355.7 ns on an i7-4790, and 54.3 with nopti mds=off."""
    world = (Replicated if clock else World)(syscall_entry=355.7, **clock)
    _, lines = billed(record(tmp_path, {"default": world}, CLEARING, pti=True))
    direct = [lines[name]["parts"][0] for name in ("pti", "verw")]
    assert {part["basis"] for part in direct} == {"published"}
    low, high = (sum(part["cost_ns_ci"][end] for part in direct) / ENTRIES for end in (0, 1))
    assert 100 < low < 355.7 - 54.3 < high
    assert sum(part["each_ns"] for part in direct) == pytest.approx(355.7 - 54.3, rel=0.15)


def test_a_published_price_is_capped_by_the_null_syscall(tmp_path, billed):
    world = Replicated(syscall_entry=230)
    _, lines = billed(record(tmp_path, {"default": world}, CLEARING, pti=True))
    writes = lines["pti"]["parts"][0]
    assert writes["each_ns"] + 150 < 230 and writes["cost_ns_ci"][1] / ENTRIES + 148 < 230


def test_without_pcid_kpti_may_be_all_of_the_null_syscall(tmp_path, billed):
    highs = []
    for name, cpu in ("with", I7_4790), ("without", I7_4790.replace("pcid", "pti")):
        record(tmp_path / name, {"default": Replicated(syscall_entry=900)}, cpu=cpu, pti=True)
        highs.append(billed(tmp_path / name)[1]["pti"]["parts"][0]["cost_ns_ci"][1] / ENTRIES)
    assert highs[0] < 200 and 850 < highs[1] < 900


def test_no_price_is_published_for_amds_verw():
    zen = Machine(cpu_signature="AuthenticAMD family 25 model 1 stepping 1")
    assert published_price("verw", zen, calibration()) is None


def test_an_emulator_has_no_published_price_but_a_bound(tmp_path, billed):
    record(tmp_path, {"default": Replicated(syscall_entry=400)}, pti=True, emulated=True)
    bill, lines = billed(tmp_path)
    line = lines["pti"]
    assert (line["basis"], line["cost_ns"]) == ("unpriced", None) and "emulator" in line["note"]
    assert line["cost_ns_ci"] == pytest.approx([0, 400 * ENTRIES], abs=1)
    assert "pti" in bill["unpriced"] and bill["total_ns"] == 0


def two_boots(folder, **options):
    dearer = Replicated(syscall_entry=400, fault_entry=550)
    on = record(folder / "on", {"default": dearer}, pti=True)
    return on, record(folder / "off", {"default": Replicated()}, boot="2", **options)


def test_kpti_is_measured_once_another_boot_has_been_billed(tmp_path, billed, kept_state):
    on, off = two_boots(tmp_path, command=["true", "--password=hunter2"])
    assert billed(on)[1]["pti"]["basis"] == "published"
    billed(off)
    bill, lines = billed(on)
    assert lines["pti"]["basis"] == "measured" and "nopti" in lines["pti"]["note"]
    assert lines["pti"]["parts"][0]["cost_ns"] == pytest.approx(300 * ENTRIES)
    assert bill["entry_mitigations_ns"] == pytest.approx(300 * ENTRIES)
    kept = [path.read_text() for path in kept_state.rglob("*") if path.is_file()]
    assert kept and not any("hunter2" in text for text in kept)

    for path in kept_state.rglob("about.json"):
        path.write_text("{")
    assert billed(on)[1]["pti"]["basis"] == "published"


def test_a_calibration_under_another_tracer_is_not_kept(tmp_path, billed):
    on, off = two_boots(tmp_path, warnings={"other-tracer": "a probe on every syscall"})
    billed(off)
    assert billed(on)[1]["pti"]["basis"] == "published"


def test_another_machines_calibration_is_not_used(tmp_path, billed, capsys):
    on, off = two_boots(tmp_path, cpu=I7_4790 + "\nmicrocode: 0x28")
    billed(off)
    assert billed(on)[1]["pti"]["basis"] == "published"
    assert main(["bill", str(on), "--calibration", str(off)]) == 2
    assert "another machine, microcode or kernel" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("proc/cmdline", "nopti audit=0", "command line (audit)"),
        ("proc/cpuinfo", I7_4790.replace("pcid", "fpu"), "PCID"),
    ],
)
def test_a_boot_that_differs_in_more_measures_nothing(tmp_path, billed, file, text, reason):
    on, off = two_boots(tmp_path)
    (off / "machine" / file).write_text(text)
    billed(off)
    line = billed(on)[1]["pti"]
    assert line["basis"] == "published" and reason in line["note"]


def test_a_barrier_that_the_workload_asks_for_is_not_priced_by_loops_without_it(tmp_path, billed):
    record(tmp_path, {"ibpb": Replicated(switch=2300)})
    for name in "manifest.json", "runs.jsonl", "calibration.jsonl":
        text = (tmp_path / name).read_text().replace('"ibpb"', '"default"')
        (tmp_path / name).write_text(text.replace("conditional disabled", "conditional enabled"))
    line = billed(tmp_path)[1]["ibpb"]
    assert line["cost_ns"] is None and "by itself" in line["note"]
    assert line["parts"][0]["each_ns"] > 100


def test_another_commands_ladder_measures_nothing(tmp_path, billed):
    record(tmp_path / "a", {"ssbd+ibpb": World()}, command=["work", "1"])
    record(tmp_path / "b", {"ssbd": World(user=7e6), "default": World()}, command=["work", "2"])
    assert billed(tmp_path / "a", tmp_path / "b")[1]["ssbd"]["basis"] == "unpriced"


def test_a_bill_without_a_price_has_no_total_of_zero(tmp_path, capsys):
    assert main(["bill", str(record(tmp_path, {"default": World()}))]) == 0
    text = capsys.readouterr().out
    assert "could be priced" in text and "0 ns" not in text and " 0%" not in text


def test_the_boot_to_make_is_for_the_widest_line(tmp_path, billed):
    only = {"spectre_v2": "Vulnerable"}
    record(tmp_path, {"default": Replicated(syscall_entry=400)}, CLEARING | only, pti=True)
    advice = {"mitigation": "pti", "arguments": "nopti", "mode": "nopti", "kept": True}
    assert billed(tmp_path)[0]["next_boot"] == advice


def test_run_time_modes_are_measured_apart(tmp_path, billed):
    worlds = {
        "ssbd": World(user=6e6),
        "ibpb": World(switch=2300),
        "ssbd+ibpb": World(user=6e6, switch=2300),
    }
    bill, lines = billed(record(tmp_path, worlds), "--mode", "ssbd+ibpb")
    assert bill["mode"] == "ssbd+ibpb" and bill["available"] == []
    costs = {name: lines[name]["cost_ns"] for name in ("ssbd", "ibpb")}
    assert costs == pytest.approx({"ssbd": 1e6, "ibpb": 4e6}, rel=1e-3)
    assert (lines["ibpb"]["basis"], lines["ibpb"]["each_ns"]) == ("measured", pytest.approx(2000))
    assert lines["ssbd"]["turn_off"] == "leave out --mode ssbd"


def test_a_mode_of_another_command_measures_nothing(tmp_path, billed):
    record(tmp_path / "a", {"ssbd": World(user=9e6)})
    record(tmp_path / "b", {"default": World()}, command=["other"])
    assert billed(tmp_path / "a", tmp_path / "b")[1]["ssbd"]["basis"] == "unpriced"


@pytest.mark.parametrize(
    ("ends", "is_noise"),
    [((1, 9), True), ((-50, 5), True), ((7, 50), False), ((-1, 3), False), ((-50, 1), False)],
)
def test_a_vague_measurement_leaves_a_narrower_price_that_agrees_with_it(ends, is_noise):
    known = Part("VERW", "replica", cost_ns=5, cost_ns_ci=(2, 8))
    measured = Part("VERW", "measured", cost_ns=sum(ends) / 2, cost_ns_ci=ends)
    assert only_adds_noise([measured], [known]) is is_noise


def test_counts_without_times_are_for_the_work_of_a_bare_run(tmp_path, billed):
    world = Replicated(probe=500)
    record(tmp_path, {"default": world}, CLEARING, lasting_ns=1e9, counts_only=True)
    bill, lines = billed(tmp_path)
    assert lines["verw"]["count"] == pytest.approx(ENTRIES * bill["cpu_ns"] / world.cpu_ns)


def test_a_bill_names_the_command_that_its_mode_ran(tmp_path, capsys):
    side = {"label": "old", "mode": "default", "text": "work", "command": ["work"]}
    entry = {"name": "default", "text": "default", "kernel_arguments": "", "task_status": {}}
    modes = [entry | {"side": side}]
    record(tmp_path, {"default": Replicated()}, CLEARING, modes=modes, workload="old vs new")
    assert main(["bill", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith("Mitigations cost old 1")


def test_the_lines_never_come_to_more_than_the_cpu_time(tmp_path, billed):
    world = Replicated(user=1e4, replicas=(("verw", 900), ("bhb_loop", 900)))
    v2 = "Mitigation: Retpolines; BHI: SW loop, KVM: SW loop"
    bill, lines = billed(record(tmp_path, {"default": world}, CLEARING | {"spectre_v2": v2}))
    assert sum(line["cost_ns"] or 0 for line in lines.values()) == pytest.approx(bill["cpu_ns"])
    assert bill["total_ns_ci"][1] <= bill["cpu_ns"]
    assert any("cut to the CPU time" in line["note"] for line in lines.values())


@pytest.mark.parametrize("name", [n for n, one in MITIGATIONS.items() if one.paths])
def test_every_mitigation_has_a_price_or_a_reason(tmp_path, billed, name):
    mitigation = MITIGATIONS[name]
    sign, arm = mitigation.signs[0], "x86" not in mitigation.arches
    head = "" if sign.phrases[0].startswith("Mitigation") else "Mitigation: CSV2, "
    head = head if arm or not head else "Mitigation: Retpolines; "
    cpu = "CPU implementer: 0x41" if arm else I7_4790
    record(tmp_path, {"default": Replicated()}, {sign.file: head + sign.phrases[0]}, cpu)
    line = billed(tmp_path)[1][name]
    assert line["note"] if line["cost_ns"] is None else line["cost_ns_ci"]
    assert line["turn_off"]


def test_every_output_has_the_same_bill(tmp_path, billed, capsys):
    record(tmp_path, {"default": Replicated(syscall_entry=400)}, CLEARING, workload="<b>|x")
    bill, _ = billed(tmp_path)
    assert main(["report", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["modes"]["default"]["bill"] == bill
    assert kerntax.bill(tmp_path)["cost_ns"].sum() == bill["total_ns"]
    share, page = f"{bill['total_ns'] / bill['cpu_ns']:.1%} of its", tmp_path / "bill.html"
    for words in (
        ["report"],
        ["bill"],
        ["bill", "--mail"],
        ["bill", "--markdown", "--html", str(page)],
    ):
        assert main([*words, str(tmp_path)]) == 0
        assert share in capsys.readouterr().out
    assert f"cost &lt;b&gt;|x {share}" in page.read_text().partition("</h1>")[0]


def test_switches_that_only_the_probes_cause_are_not_billed(tmp_path, billed):
    def counted(run):
        return {"switches": 500 if run["pass"] == "bare" else World().switches}

    v2 = {"spectre_v2": "Mitigation: Retpolines; RSB filling"}
    record(tmp_path, {"default": Replicated()}, v2, extra=counted)
    assert billed(tmp_path)[1]["rsb-fill"]["count"] == 500


def test_top_has_the_bills_prices(tmp_path):
    v2 = {"spectre_v2": "Mitigation: Retpolines; RSB filling"}
    record(tmp_path, {"default": Replicated(syscall_entry=400)}, CLEARING | v2)
    prices = price_counters(read_calibrations(tmp_path)[0], None).bill_ns
    assert prices == {"syscalls": 150, "user_faults": 150, "user_irqs": 150, "switches": 30}


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ([], "end the line with -- COMMAND"),
        (["ls"], "put -- before it"),
        ([".", "--runs", "3"], "leave out --runs"),
        ([".", "--boots", "3"], "leave out --boots"),
        ([".", "--mode", "ibpb"], "Choose from default"),
        (["--no-calibration", "--", "true"], "leave out --no-calibration"),
        (["--passes", "bare", "--", "true"], "keep ledger among"),
        (["--ladder", "--", "true"], "needs --kernel"),
    ],
)
def test_a_wrong_request_gets_its_remedy(tmp_path, monkeypatch, capsys, words, remedy):
    monkeypatch.chdir(record(tmp_path, {"default": World()}))
    assert main(["bill", *words]) == 2
    assert remedy in capsys.readouterr().err


def record_arm64(folder, part, log=NEOVERSE_N1.boot_log, syscall_entry=400, **options):
    world = Replicated(
        syscall_entry=syscall_entry, replicas=(("bhb_loop_24", 40), ("bhb_loop_132", 90))
    )
    cpu, reports = f"CPU implementer: 0x41\nCPU part: {part}", NEOVERSE_N1.vulnerabilities
    record(folder, {"default": world}, reports, cpu, unobserved=["tlb_flushes"], **options)
    (folder / "machine/kernel-log").write_text(log)
    return folder


def test_arm64_has_its_own_lines_and_no_price_of_x86s(tmp_path, billed, capsys):
    _, lines = billed(record_arm64(tmp_path, "0xd0c"))
    assert {name: (line["basis"], line["turn_off"]) for name, line in lines.items()} == {
        "bhb": ("replica", "nospectre_bhb"),
        "pti": ("unpriced", "kpti=0"),
        "kernel-ssbd": ("unpriced", "ssbd=force-off"),
    }
    assert (lines["bhb"]["count"], lines["bhb"]["each_ns"]) == (ENTRIES, pytest.approx(40))
    assert lines["bhb"]["cost_ns_ci"][0] > 0
    for command in "bill", "report":
        assert main([command, str(tmp_path)]) == 0
        text = capsys.readouterr().out
        assert not re.search(X86_WORDS, text)
    assert "an unknown number of TLB flushes" in " ".join(text.split())
    assert main(["report", "--json", str(tmp_path)]) == 0
    (process,) = json.loads(capsys.readouterr().out)["modes"]["default"]["by"]["process"]
    assert (process["tlb_count"], process["tlb_ns"]) == (None, None)


def test_arm64s_bill_claims_no_more_than_the_kernel_shows(tmp_path, billed, capsys):
    newer = billed(record_arm64(tmp_path / "v2", "0xd4f"))[1]["bhb"]
    assert (newer["each_ns"], newer["cost_ns_ci"][0]) == (pytest.approx(90), 0)
    assert billed(record_arm64(tmp_path / "v3", "0xd84"))[1]["bhb"]["cost_ns"] is None
    assert main(["bill", "--json", str(record_arm64(tmp_path / "late", "0xd0c", log=""))]) == 0
    assert "KASLR may have turned KPTI on" in capsys.readouterr().out


def test_a_boot_without_kpti_measures_it_on_arm64(tmp_path, billed):
    off = record_arm64(tmp_path / "off", "0xd0c", BOOTING, syscall_entry=300, boot="2")
    line = billed(record_arm64(tmp_path / "on", "0xd0c"), off)[1]["pti"]
    assert (line["basis"], line["cost_ns"]) == ("measured", pytest.approx(100 * World().reads))
