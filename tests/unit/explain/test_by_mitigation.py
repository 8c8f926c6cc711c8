"""Prices by mitigation and by class, on recordings of a machine whose every cost is known."""

import json

import numpy as np
import pytest

import kerntax
from kerntax.cli.main import main
from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from kerntax.model.states import OFF_CPU_KINDS, RECORDED_KINDS, Kind
from kerntax.recording.format import STREAMS
from tests.unit.recordings import REPORTS, World, write_recording

MS = 1e6
BASE = World()
IBPB = BASE.but(switch=4300, read=900)  # 8 ms in the switches, and 5 ms of refill in `read`
SSBD = BASE.but(user=7 * MS, read=500)  # 3 ms
BOTH = BASE.but(switch=4300, user=7 * MS, read=1400)  # 4 ms beyond those two
KPTI = BASE.but(syscall_entry=600, fault_entry=1250, user=6 * MS)  # 6 ms at entry, 1 ms of refill
FOUR = {"default": BASE, "ibpb": IBPB, "ssbd": SSBD, "ssbd+ibpb": BOTH}


def compared(*folders, baseline=None):
    study = load_study([(None, folder) for folder in folders])
    return {one.effect.mode: one for one in compare_modes(study, baseline).comparisons}


def prices(comparison):
    """Each line's whole, direct and indirect price in milliseconds."""
    return {
        line.mitigation: tuple(
            None if ns is None else round(ns / MS, 1)
            for ns in (line.delta_ns, line.direct_ns, line.indirect_ns)
        )
        for line in comparison.by_mitigation
    }


def printed(capsys, *arguments):
    assert main(["compare", *map(str, arguments)]) == 0
    return " ".join(capsys.readouterr().out.split())


def set_file(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


def keep_pass(folder, name):
    lines = (folder / "runs.jsonl").read_text().splitlines(keepends=True)
    set_file(folder, "runs.jsonl", "".join(x for x in lines if json.loads(x)["pass"] == name))
    return folder


def boots(tmp_path, isolated=KPTI, **options):
    off = write_recording(tmp_path / "off", {"nopti": BASE}, rounds=4)
    on = write_recording(
        tmp_path / "on", {"pti": isolated}, rounds=4, boot="2", pti=True, **options
    )
    return off, on


def test_the_only_difference_has_the_whole_price_and_the_classes_add_up(tmp_path):
    world = IBPB.but(invisible=2 * MS, interrupts=0.5 * MS)
    found = compared(write_recording(tmp_path, {"default": BASE, "ibpb": world}))["ibpb"]
    assert prices(found) == {"ibpb": (15.5, 8, 7.5)}
    assert found.by_mitigation[0].cpu_pct == pytest.approx(100 * 15.5 * MS / BASE.cpu_ns)
    classes = {one.name: round(one.delta_ns / MS, 2) for one in found.attribution.by_class}
    expected = {"entry": 0, "syscall": 5, "fault": 0, "tlb": 0, "interrupt": 0.5, "switch": 8}
    assert list(classes.items()) == [*expected.items(), ("user", 0)]
    assert found.attribution.unexplained_ns == pytest.approx(2 * MS, abs=100)


def test_every_kind_on_the_cpu_has_a_class():
    assert {kind for kind in Kind if kind.state_class is None} == set(OFF_CPU_KINDS)


def test_a_class_is_summed_before_its_interval(tmp_path):
    """Time that moves between two states of a class from round to round leaves the class sure."""
    turns = [BASE.but(switch=4300, interrupts=ns) for ns in (1 * MS, 3 * MS)]
    folder = write_recording(tmp_path, {"default": BASE, "ibpb": turns}, rounds=8)
    raw = np.fromfile(folder / "ledger.bin", STREAMS["ledger"])
    soft = raw["kind"] == RECORDED_KINDS.index("softirq")
    raw["kind"][soft & (raw["time_ns"] > 2 * MS)] = RECORDED_KINDS.index("irq")
    raw["time_ns"][soft] = 2 * MS
    raw.tofile(folder / "ledger.bin")
    found = compared(folder)["ibpb"].attribution
    parts = [cause for cause in found.causes if cause.kind in ("irq", "softirq")]
    assert [cause.delta_ns_ci[1] - cause.delta_ns_ci[0] > MS for cause in parts] == [True, True]
    (whole,) = (one for one in found.by_class if one.name == "interrupt")
    assert whole.delta_ns_ci == pytest.approx((2 * MS, 2 * MS), abs=100)


def test_two_modes_cannot_part_two_mitigations(tmp_path, capsys):
    folder = write_recording(tmp_path, {"default": BASE, "ssbd+ibpb": BOTH})
    # SSBD runs in `read`, but what IBPB leaves cold may be the reason there.
    assert prices(compared(folder)["ssbd+ibpb"]) == {"ibpb+ssbd": (20, 8, 12)}
    assert "No mode here tells ibpb and ssbd apart" in printed(capsys, folder)


def test_a_mitigation_that_hardly_ran_is_left_out_of_the_line(tmp_path):
    quiet = BASE.but(switches=2)
    worlds = {"default": quiet, "ssbd+ibpb": quiet.but(user=55 * MS)}
    found = compared(write_recording(tmp_path, worlds))["ssbd+ibpb"]
    assert prices(found) == {"ssbd": (50, 50, 0)}
    assert found.by_mitigation[0].negligible == ("ibpb",)


@pytest.mark.slow
def test_four_modes_part_them_and_price_the_combination(tmp_path):
    found = compared(write_recording(tmp_path, FOUR, rounds=4))
    parted = {"ibpb": (13, 8, 5), "ssbd": (3, 3, 0), "combination": (4, 0, 4)}
    assert prices(found["ssbd+ibpb"]) == parted
    assert prices(found["ssbd"]) == {"ssbd": (3, 3, 0)}


@pytest.mark.slow
def test_the_combination_is_worked_out_in_each_round(tmp_path):
    """IBPB's price swings from round to round, but alike with and without SSBD."""
    swinging = {m: [FOUR[m].but(switch=ns) for ns in (2300, 6300)] for m in ("ibpb", "ssbd+ibpb")}
    found = compared(write_recording(tmp_path, FOUR | swinging, rounds=6))
    ibpb, _, combination = found["ssbd+ibpb"].by_mitigation
    assert ibpb.delta_ns_ci[1] - ibpb.delta_ns_ci[0] > 5 * MS
    assert combination.delta_ns_ci == pytest.approx((4 * MS, 4 * MS), abs=100)


@pytest.mark.parametrize("unit", ["run", "op", "tick"])
@pytest.mark.slow
def test_three_modes_part_them_in_steps_for_the_same_work(tmp_path, unit):
    worlds = {mode: FOUR[mode] for mode in ("default", "ibpb", "ssbd+ibpb")}
    repeats = 1 if unit == "run" else 100
    options = {} if unit == "run" else {"lasting_ns": repeats * BASE.cpu_ns}
    if unit == "tick":
        options |= {"reporting": False, "ticks": dict.fromkeys(worlds, 1), "noise": 0.02}
    found = compared(write_recording(tmp_path, worlds, rounds=3, **options))["ssbd+ibpb"]
    assert found.effect.unit == unit
    lines = [(x.mitigation, x.from_mode, x.delta_ns / repeats / MS) for x in found.by_mitigation]
    near = pytest.approx
    assert lines == [("ibpb", "default", near(13, 0.1)), ("ssbd", "ibpb", near(7, 0.1))]


@pytest.mark.slow
def test_runs_that_are_cut_to_other_ticks_do_not_part_them(tmp_path):
    worlds = {mode: FOUR[mode] for mode in ("default", "ibpb", "ssbd+ibpb")}
    ticks = {"default": 10, "ibpb": 10, "ssbd+ibpb": 8}
    found = compared(write_recording(tmp_path, worlds, rounds=3, ticks=ticks))["ssbd+ibpb"]
    assert list(prices(found)) == ["ibpb+ssbd"]


@pytest.mark.slow
def test_a_mitigation_that_goes_or_is_swapped_says_so(tmp_path, capsys):
    folder = write_recording(tmp_path, {"ibpb": IBPB, "default": BASE, "ssbd": SSBD}, rounds=3)
    found = compared(folder, baseline="ibpb")
    assert prices(found["default"]) == {"ibpb": (-13, -8, -5)}
    assert prices(found["ssbd"]) == {"ibpb": (-13, -8, -5), "ssbd": (3, 3, 0)}
    pair = write_recording(tmp_path / "pair", {"ibpb": IBPB, "ssbd": SSBD}, rounds=3)
    assert "ssbd instead of ibpb -10.0 ms" in printed(capsys, pair)


def test_a_mode_that_changes_no_mitigation_has_only_classes(tmp_path):
    (found,) = compared(write_recording(tmp_path, {"default": BASE, "mine": IBPB})).values()
    assert (found.by_mitigation, found.by_mitigation_withheld) == ((), None)
    assert sum(one.delta_ns for one in found.attribution.by_class) == pytest.approx(13 * MS, 1e-3)


@pytest.mark.parametrize(
    ("kept", "options", "expected"),
    [
        ("bare", {}, (13, None, None)),
        ("ledger", {}, (13, 8, 5)),
        (None, {"counts_only": True}, (13, None, None)),
    ],
)
def test_a_recording_that_lacks_a_part_gives_what_it_can(tmp_path, kept, options, expected):
    folder = write_recording(tmp_path, {"default": BASE, "ibpb": IBPB}, rounds=3, **options)
    found = compared(keep_pass(folder, kept) if kept else folder)["ibpb"]
    assert prices(found) == {"ibpb": expected}
    assert bool(found.attribution.by_class) == (kept == "ledger")


def test_two_boots_price_kpti_at_entry_and_in_its_refill(tmp_path):
    off, on = boots(tmp_path)
    set_file(on, "machine/proc/cmdline", "BOOT_IMAGE=/vmlinuz quiet pti=on")
    assert prices(compared(off, on)["pti"]) == {"pti": (7, 6, 1)}


@pytest.mark.parametrize(
    ("options", "files", "reason"),
    [
        ({"command": ["other"]}, {}, "the command"),
        ({"background": "yes"}, {}, "the background"),
        ({}, {"proc/sys/kernel/osrelease": ("6.1.0", "6.12.0")}, "the kernel"),
        ({}, {"proc/cpuinfo": ("model name\t: One\n", "model name\t: Two\n")}, "the CPUs"),
        ({}, {"proc/cmdline": ("nopti", "preempt=full")}, "command line (preempt)"),
    ],
)
def test_nothing_is_priced_when_something_else_differs(tmp_path, options, files, reason):
    folders = boots(tmp_path, **options)
    for name, texts in files.items():
        for folder, text in zip(folders, texts, strict=True):
            set_file(folder, f"machine/{name}", text)
    found = compared(*folders)["pti"]
    assert not found.by_mitigation and reason in found.by_mitigation_withheld
    assert found.attribution.by_class
    assert not any(cause.mitigations for cause in found.attribution.causes)


def test_a_change_that_drift_could_explain_is_no_price(tmp_path):
    found = compared(*boots(tmp_path, BASE, slowness=1.05))["pti"]
    assert found.attribution.cpu_delta_ns > 0.5 * MS
    assert not found.by_mitigation and "drift" in found.by_mitigation_withheld
    assert found.by_mitigation_withheld.endswith("Record more boots of each (--boots N).")


def test_modes_of_one_boot_could_have_taken_turns(tmp_path):
    first = write_recording(tmp_path / "a", {"default": BASE}, rounds=4)
    second = write_recording(tmp_path / "b", {"ibpb": BASE}, rounds=4, slowness=1.05)
    withheld = compared(first, second)["ibpb"].by_mitigation_withheld
    assert withheld.endswith("Record them with one command.")


def test_unequal_work_is_no_price(tmp_path):
    worlds = {"default": BASE, "ibpb": BASE.but(reads=20_000, user=10 * MS)}
    found = compared(write_recording(tmp_path, worlds, rounds=3))["ibpb"]
    assert not found.by_mitigation
    assert "11,000 syscalls and faults in default and 21,000" in found.by_mitigation_withheld


def test_runs_that_the_clock_ended_have_no_price(tmp_path):
    worlds = {"default": BASE, "ibpb": IBPB}
    folder = write_recording(tmp_path, worlds, lasting_ns=10**9, reporting=False, noise=0.02)
    found = compared(folder)["ibpb"]
    assert not found.by_mitigation and "cannot be compared" in found.by_mitigation_withheld


@pytest.mark.slow
def test_a_ladder_parts_even_a_mitigation_that_has_a_stand_in(tmp_path):
    rungs = {
        "default": (True, "Mitigation: IBRS", KPTI.but(read=900)),
        "nopti": (False, "Mitigation: IBRS", BASE.but(read=900)),
        "nopti+noibrs": (False, "Mitigation: Retpolines", BASE.but(read=700)),
        "off": (False, "Vulnerable", BASE),
    }
    for mode, (pti, report, world) in rungs.items():
        write_recording(tmp_path / mode, {mode: world}, rounds=3, boot=mode, pti=pti)
        set_file(tmp_path / mode, f"{REPORTS}/spectre_v2", report)
    lines = compared(*(tmp_path / mode for mode in rungs))["off"].by_mitigation
    assert [(x.turned_off, x.turned_on, round(x.delta_ns / MS, 2)) for x in lines] == [
        (("pti",), (), -7),
        (("ibrs",), ("retpoline",), -2),
        (("retpoline",), (), -3),
    ]


@pytest.mark.slow
def test_every_output_has_mitigations_then_classes_then_causes(tmp_path, capsys):
    folder = write_recording(tmp_path / "out", {"default": BASE, "ibpb": IBPB}, noise=0.01)
    terminal = printed(capsys, folder, "--html", tmp_path / "page.html")
    markdown = printed(capsys, folder, "--markdown")
    page = (tmp_path / "page.html").read_text()
    for text in terminal, markdown, page:
        text = text[text.index("Extra CPU time per run") :]
        places = [text.index(word) for word in ("indirect", "extra CPU time", "switch: mm")]
        assert places == sorted(places)
    assert "The whole price of ibpb is +1" in markdown
    assert "fault: minor" not in terminal and "fault: minor" in printed(capsys, folder, "--all")

    (document,) = json.loads(printed(capsys, folder, "--json"))["comparisons"]
    (line,) = document["by_mitigation"]
    assert line["direct_ns"] + line["indirect_ns"] == pytest.approx(document["cpu_delta_ns"])
    assert line["delta_ns_ci"][0] < 13 * MS < line["delta_ns_ci"][1]
    tables = kerntax.compare(folder)
    assert list(tables.by_mitigation["mitigation"]) == ["ibpb"]
    explained_ns = document["cpu_delta_ns"] - document["unexplained_ns"]
    assert tables.by_class["delta_ns"].sum() == pytest.approx(explained_ns)
