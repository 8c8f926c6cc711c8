"""The waterfall, from made-up recordings whose times are known."""

import json

import pytest

from kerntax.cli.main import main
from kerntax.recording.format import RUN_STREAMS, STREAMS, VERSION
from tests.unit.machines import KPTI, OFF, PLAIN, reporting

VERW = reporting(KPTI, mds="Mitigation: Clear CPU buffers; SMT disabled")
BOOTS = {
    "default": (VERW, "", 200),
    "noverw": (KPTI, "mds=off", 170),
    "noverw+nopti": (PLAIN, "mds=off nopti", 110),
    "noverw+nobhi": (KPTI, "mds=off spectre_bhi=off", 170),
    "nopti": (reporting(mds=VERW.vulnerabilities["mds"]), "nopti", 140),
    "off": (OFF, "mitigations=off", 100),
}


def write_boot(folder, mode):
    machine, cmdline, time_ms = BOOTS[mode]
    entry = {"name": mode, "text": mode, "kernel_arguments": cmdline, "task_status": {}}
    manifest = {
        "format": "kerntax",
        "version": VERSION,
        "complete": True,
        "created": "",
        "warnings": {},
        "arguments": [],
        "command": ["work"],
        "resolution_ns": 1,
        "modes_named": True,
        "modes": [entry],
    }
    runs = [
        {
            "mode": mode,
            "pass": "bare",
            "round": number,
            "output": "output/0.log",
            "lost": {},
            **dict.fromkeys(("start_ns", "server_cpu_ns", "stolen_ns", "faults", "switches"), 0),
            **dict.fromkeys(("end_ns", "cpu_ns"), time_ms * 1_000_000 + noise_ns),
            "rows": {stream: [0, 0] for stream in RUN_STREAMS},
        }
        for number, noise_ns in enumerate((-200_000, 200_000, 0, -100_000, 100_000))
    ]
    reports = "machine/sys/devices/system/cpu/vulnerabilities"
    files = {
        "manifest.json": json.dumps(manifest),
        "runs.jsonl": "".join(f"{json.dumps(run)}\n" for run in runs),
        **dict.fromkeys(("calibration.jsonl", "names.jsonl", *(f"{s}.bin" for s in STREAMS)), ""),
        "machine/proc/cmdline": cmdline,
        "machine/proc/sys/kernel/random/boot_id": mode,
        **{f"{reports}/{name}": text for name, text in machine.vulnerabilities.items()},
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder)


@pytest.fixture
def compare(tmp_path, capsys):
    def run(modes, *options):
        folders = [write_boot(tmp_path / mode, mode) for mode in modes.split()]
        assert main(["compare", *options, *folders]) == 0
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in options else printed

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    "modes", ["default noverw noverw+nopti off", "off noverw default noverw+nopti"]
)
def test_steps_are_priced_against_the_step_before_and_add_up(compare, modes):
    steps = compare(modes, "--json")["ladder"]["steps"]
    assert [step["label"] for step in steps[:2]] == ["verw", "pti"]
    assert [step["cost_pct"] for step in steps] == pytest.approx([30, 60, 10])
    assert [step["total_ns"] for step in steps] == pytest.approx([30e6, 90e6, 100e6])
    for step in steps:
        low, high = step["cost_ns_ci"]
        assert step["cost_ns"] - 1e6 < low < step["cost_ns"] < high < step["cost_ns"] + 1e6


def test_a_switch_that_did_nothing_is_a_step_that_says_so(compare):
    document = compare("default noverw noverw+nobhi off", "--json")
    assert document["ladder"]["steps"][1]["label"] == "no change"
    codes = [warning["code"] for warning in document["warnings"]]
    assert "modes-identical" in codes
    assert codes.count("single-boot") == 1


@pytest.mark.parametrize("modes", ["default noverw nopti", "default off"])
def test_modes_that_form_no_chain_have_no_ladder(compare, modes):
    assert compare(modes, "--json")["ladder"] is None


def test_a_ladder_that_is_asked_for_shows_what_came_back_on(compare):
    steps = compare("default noverw nopti", "--json", "--ladder")["ladder"]["steps"]
    assert steps[1]["label"] == "pti (replaced by verw)"


def test_the_waterfall_is_printed_with_its_caution(compare):
    printed = compare("default noverw noverw+nopti off")
    row = next(line for line in printed.splitlines() if line.startswith("pti  "))
    assert [word for word in row.split() if "%" in word] == ["+60.0%", "+90.0%"]
    assert "one boot of each mode" in printed


def test_timing_files_cannot_be_a_ladder(tmp_path, capsys):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("run,time_ms\n0,1\n1,2\n")
    assert main(["compare", "--ladder", *map(str, tmp_path.iterdir())]) == 2
    assert "needs recordings" in capsys.readouterr().err
