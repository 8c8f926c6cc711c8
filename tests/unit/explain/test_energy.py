"""Energy, counters and the background, on recordings whose every figure is known."""

import json

import numpy as np
import pandas as pd
import pytest

import kerntax
from kerntax.cli.main import main
from tests.unit.recordings import World, write_recording

BASE = World(user=4e9)
SLOW = BASE.but(user=5e9)
WORLDS = {"default": BASE, "ssbd": SLOW}
SLOWER = SLOW.cpu_ns / BASE.cpu_ns
START_S = 1_770_000_000
WATTS = {"default": 40, "ssbd": 44}


def metered(run, domain="package-0"):
    keys = {"wall_start_ns": START_S * 10**9 + run["start_ns"]}
    if run["pass"] == "bare":
        total_uj = WATTS[run["mode"]] * run["cpu_ns"] // 1000
        keys["energy_uj"] = {domain: total_uj - 1000, "dram": 1000}
    return keys


def record(folder, worlds=WORLDS, extra=metered, **options):
    options = {"rounds": 4, "energy_source": "powercap"} | options
    return write_recording(folder, worlds, extra=extra, **options)


def codes(result):
    return [notice.code for notice in result.warnings]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Bare runs start at 0, 40, 80 and 120 s in `default`, and 20 s later in `ssbd`."""
    return record(tmp_path_factory.mktemp("metered"))


def write_log(folder, seconds, watts=50.0):
    table = pd.DataFrame({"time": START_S + np.asarray(seconds, float), "watts": watts})
    table.to_csv(folder / "meter.csv", index=False)
    return folder / "meter.csv"


def test_recorded_domains_are_summed_and_compared(recording):
    result = kerntax.compare(recording)
    energy = result.energy.iloc[0]
    assert energy["baseline_mean_j"] == pytest.approx(40 * BASE.cpu_ns / 1e9)
    assert energy["mean_pct"] == pytest.approx(100 * (1.1 * SLOWER - 1))
    assert (energy["baseline_watts"], energy["watts"]) == pytest.approx((40, 44))
    assert (energy["verdict"], energy["source"], energy["paired"]) == ("more", "powercap", True)
    assert result.index["energy_pct"][0] == energy["mean_pct"]


@pytest.mark.slow
@pytest.mark.parametrize("boots", [1, 3])
def test_energy_at_a_steady_power_has_the_interval_of_time(tmp_path, boots):
    def steady(run):
        return {"energy_uj": {"package-0": run["cpu_ns"]}}

    for boot in range(boots):
        for worlds in [WORLDS] if boots == 1 else [{"default": BASE}, {"ssbd": SLOW}]:
            name, seed = f"{boot}-{'-'.join(worlds)}", 2 * boot + ("ssbd" in worlds)
            record(tmp_path / name, worlds, steady, noise=0.05, seed=seed, boot=name)
    result = kerntax.compare(tmp_path)
    time, energy = result.comparisons.iloc[0], result.energy.iloc[0]
    assert energy["independent"] == time["independent"] == ("run" if boots == 1 else "boot")
    assert energy["mean_pct_ci"] == pytest.approx(time["mean_pct_ci"])
    assert energy["delta_j_ci"] == pytest.approx([ns / 1e6 for ns in time["delta_ns_ci"]])


def test_runs_of_a_fixed_time_compare_per_operation(tmp_path):
    worlds = {"default": World(), "ssbd": World(user=9e6)}
    energy = kerntax.compare(record(tmp_path, worlds, lasting_ns=2e9)).energy.iloc[0]
    assert energy["unit"] == "op"
    assert energy["baseline_mean_j"] == pytest.approx(40 * worlds["default"].cpu_ns / 1e9)
    assert energy["mean_j"] == pytest.approx(44 * worlds["ssbd"].cpu_ns / 1e9)


@pytest.mark.slow
def test_the_index_is_the_geometric_mean_and_needs_every_workload(tmp_path):
    record(tmp_path / "a", workload="a")
    record(tmp_path / "b", {"default": BASE, "ssbd": BASE}, workload="b")
    index = kerntax.compare(tmp_path).index
    assert index["energy_pct"][0] == pytest.approx(100 * (1.1 * SLOWER**0.5 - 1))
    write_recording(tmp_path / "c", WORLDS, rounds=2, workload="c")
    assert kerntax.compare(tmp_path).index["energy_pct"][0] is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "other",
    [{"energy_source": "perf"}, {"extra": lambda run: metered(run, "psys")}, {"extra": dict}],
    ids=["source", "domains", "none"],
)
def test_energy_that_was_measured_differently_is_not_compared(tmp_path, other):
    record(tmp_path / "a", {"default": BASE})
    record(tmp_path / "b", {"ssbd": SLOW}, **other)
    result = kerntax.compare(tmp_path)
    assert result.energy.empty and "energy-differs" in codes(result)


@pytest.mark.slow
def test_a_run_that_lacks_a_domain_is_left_out(tmp_path):
    def flaky(run):
        return metered(run) | ({"energy_uj": {"dram": 1000}} if run["round"] == 0 else {})

    result = kerntax.compare(record(tmp_path, extra=flaky))
    assert result.energy["baseline_watts"][0] == pytest.approx(40)
    assert result.energy["runs"][0] == 3 and "energy-incomplete" in codes(result)


@pytest.mark.slow
def test_a_source_that_reads_zero_measures_nothing(tmp_path):
    result = kerntax.compare(record(tmp_path, extra=lambda run: {"energy_uj": {"package-0": 0}}))
    assert result.energy.empty and "no-energy" in codes(result)


def test_a_watt_log_wins_and_is_integrated_between_its_readings(recording, tmp_path):
    seconds = np.arange(-1.03, 150, 0.17)
    result = kerntax.compare(recording, watt_log=write_log(tmp_path, seconds, 10 + seconds))
    energy = result.energy.iloc[0]
    for key, world, start_s in ("baseline_mean_j", BASE, 60), ("mean_j", SLOW, 80):
        length_s = world.cpu_ns / 1e9
        assert energy[key] == pytest.approx((10 + start_s + length_s / 2) * length_s, rel=1e-6)
    assert energy["source"] == "watt-log" and not codes(result)


TENTHS = np.arange(-10, 1500) / 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seconds", "code", "runs"),
    [
        (TENTHS + 3600, "watt-log-uncovered", None),
        (TENTHS[TENTHS < 142], "watt-log-uncovered", (4, 3)),
        (TENTHS[TENTHS > 1], "watt-log-uncovered", (3, 4)),
        (TENTHS[(TENTHS < 41) | (TENTHS > 42)], "watt-log-gap", (3, 4)),
        (TENTHS[(TENTHS < 39) | (TENTHS > 47)], "watt-log-gap", (3, 4)),
        (TENTHS[(TENTHS < 46) | (TENTHS > 59)], None, (4, 4)),
        (TENTHS[::10], "watt-log-coarse", (4, 4)),
        (TENTHS[::30], "watt-log-slow", None),
    ],
)
def test_a_log_gives_no_figure_for_a_run_that_it_misses(recording, tmp_path, seconds, code, runs):
    table = kerntax.report(recording, watt_log=write_log(tmp_path, seconds))
    energies = [mode["energy"] for mode in table.attrs["readings"]]
    assert {notice.code for notice in table.attrs["warnings"]} == {code} - {None}
    if runs is None:
        assert energies == [None, None]
    else:
        assert tuple(energy["runs"] for energy in energies) == runs
        assert [energy["watts"] for energy in energies] == pytest.approx([50, 50])


def test_a_watt_log_needs_runs_with_a_clock_time(tmp_path):
    log = write_log(tmp_path, TENTHS)
    result = kerntax.compare(write_recording(tmp_path / "old", WORLDS, rounds=2), watt_log=log)
    assert result.energy.empty and "watt-log-uncovered" in codes(result)
    (tmp_path / "times.csv").write_text("mode,time_ms\na,1\nb,2\n")
    with pytest.raises(kerntax.InputError, match="needs a recording"):
        kerntax.compare(tmp_path / "times.csv", watt_log=log)


def counted(run, scope=":u"):
    if run["pass"] != "bare":
        return metered(run)
    ops, slow = run.get("ops", 1), run["mode"] == "ssbd"
    each = {
        "cycles": 500 if slow else 400,
        "instructions": 800,
        "dTLB-load-misses": 9 if slow else 3,
    }
    counts = {name + scope: count * ops for name, count in each.items()}
    return metered(run) | {"counters": counts | {"major-faults": int(slow)}}


def test_counters_are_for_equal_work_and_leave_the_causes_alone(tmp_path):
    worlds = {"default": World(), "ssbd": World(user=9e6)}
    result = kerntax.compare(record(tmp_path, worlds, counted, lasting_ns=2e9))
    changes = result.counters.set_index("name")
    expected = {"cycles:u": 25, "instructions:u": 0, "dTLB-load-misses:u": 200, "IPC:u": -20}
    assert changes["mean_pct"].dropna().to_dict() == pytest.approx(expected)
    assert changes.loc["IPC:u", "baseline_mean"] == pytest.approx(2)
    assert changes.loc["major-faults", "mean_pct_ci"] is None
    assert (result.causes["kind"][0], result.causes["share"][0]) == ("user", pytest.approx(1, 1e-3))


def test_counts_of_user_mode_are_not_compared_with_whole_ones(tmp_path):
    record(tmp_path / "a", {"default": BASE}, counted)
    record(tmp_path / "b", {"ssbd": SLOW}, lambda run: counted(run, ""))
    assert kerntax.compare(tmp_path).counters["name"].tolist() == ["major-faults"]


def test_a_different_background_is_what_differs(tmp_path, capsys):
    record(tmp_path / "quiet", {"default": BASE})
    record(tmp_path / "busy", {"default": BASE.but(rivals=[("cc1", 30, 9e7)])}, background="make")
    assert main(["compare", "--json", str(tmp_path / "quiet"), str(tmp_path / "busy")]) == 0
    document = json.loads(capsys.readouterr().out)
    (found,) = document["comparisons"]
    assert "background-differs" in [warning["code"] for warning in document["warnings"]]
    assert "`make` in the background instead of nothing" in found["differs"]["summary"]
    assert found["preemptions"] == [
        {"name": "cc1", "baseline_count": 0, "count": 30, "baseline_time_ns": 0, "time_ns": 9e7}
    ]
    assert [(w["name"], w["count"], w["delta_ns"]) for w in found["waits"]] == [("cc1", 30, 9e7)]
    with pytest.raises(kerntax.InputError, match="different --background"):
        kerntax.compare(f"one={tmp_path}/quiet", f"one={tmp_path}/busy")


@pytest.mark.parametrize("key", ["server_cpus", "background_cpus"])
def test_recordings_that_were_placed_differently_do_not_pool(tmp_path, key):
    for cpu in "01":
        record(tmp_path / cpu, {"default": BASE}, **{key: cpu})
    with pytest.raises(kerntax.InputError, match=f"different --{key.replace('_', '-')}"):
        kerntax.compare(f"one={tmp_path}/0", f"one={tmp_path}/1")


@pytest.mark.slow
@pytest.mark.parametrize("modes", [["default", "ssbd"], ["ssbd"]], ids=["compared", "alone"])
def test_every_output_shows_all_three(tmp_path, capsys, modes):
    worlds = {name: WORLDS[name].but(rivals=[("cc1", 30, 9e7)]) for name in modes}
    folder = str(record(tmp_path / "out", worlds, counted, background="make <b>\x1b"))
    outputs = []
    for words in (
        ["compare" if len(modes) > 1 else "report", folder],
        ["report", folder, "--markdown", "--html", str(tmp_path / "report.html")],
    ):
        assert main(words) == 0
        outputs.append(capsys.readouterr().out)
    outputs.append((tmp_path / "report.html").read_text())
    for text in (" ".join(output.split()) for output in outputs):
        for part in "220 J", "44.0 W", "whole package", "IPC:u", "1.60", "background: make", "cc1":
            assert part in text
        assert ("IPC:u -20.0%" in text) == (len(modes) > 1)
        assert "\x1b" not in text
    assert "make <b>" not in outputs[-1]


@pytest.mark.slow
def test_without_a_source_energy_is_not_measured(tmp_path, capsys):
    folder = str(write_recording(tmp_path, WORLDS, rounds=2))
    for command in "compare", "report":
        assert main([command, folder]) == 0
        assert "Energy: not measured" in capsys.readouterr().out
        assert main([command, folder, "--json"]) == 0
        assert '"energy": null' in capsys.readouterr().out


def test_the_table_of_runs_has_each_run_s_readings(tmp_path):
    folder, file = record(tmp_path / "out", extra=counted), tmp_path / "runs.csv"
    assert main(["export", str(folder), "--table", "runs", "-o", str(file)]) == 0
    runs = pd.read_csv(file)
    bare = runs[runs["pass"] == "bare"]
    assert bare["energy_j"].tolist() == pytest.approx(
        bare["mode"].map(WATTS) * bare["cpu_ns"] / 1e9
    )
    assert bare["counter_cycles:u"].tolist() == [400] * 4 + [500] * 4
    assert (runs["wall_start_ns"] - runs["start_ns"] == START_S * 10**9).all()
    assert runs["energy_j"].drop(bare.index).isna().all()
