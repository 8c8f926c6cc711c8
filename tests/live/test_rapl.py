"""Energy, from powercap trees that the workload advances and from a stand-in for perf's PMU."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live.conftest import CPUS
from tests.live.processes import running
from tests.live.run_lines import SANITIZED, once, with_mounts, written

RANGE = 262_143_328_850  # a real one


class Tree:
    """Laid out as sysfs does: subzones inside their parent, and a link to every zone."""

    def __init__(self, folder, zones, start=1000, wraps_at=RANGE):
        self.folder, self.wraps_at = folder / "powercap", wraps_at
        self.folder.mkdir()
        for zone, name in zones.items():
            parts = zone.split(":")
            place = self.folder.joinpath(*(":".join(parts[: i + 1]) for i in range(len(parts))))
            place.mkdir(parents=True)
            (place / "name").write_text(f"{name}\n")
            (place / "energy_uj").write_text(f"{start}\n")
            (place / "max_energy_range_uj").write_text(f"{wraps_at}\n")
            (self.folder / zone).symlink_to(place)

    def use(self, amounts):
        """A shell command that advances counters, each in one step."""
        step = "f={}/{}/energy_uj; echo $((($(cat $f) + {}) % {})) > $f.new; mv $f.new $f"
        return "; ".join(
            step.format(self.folder, zone, amount, self.wraps_at)
            for zone, amount in amounts.items()
        )


@pytest.fixture
def measure(recorder, tmp_path):
    def run(tree, script, *options):
        options = [*once(tmp_path / "out"), "--powercap", tree.folder, *options]
        recorder(*options, "--", "sh", "-c", script, program=SANITIZED)
        return written(tmp_path / "out")

    return run


LAPTOP = {
    "intel-rapl:0": ("package-0", 1009),
    "intel-rapl:0:0": ("core", 701),
    "intel-rapl:0:1": ("uncore", 101),
    "intel-rapl:0:2": ("dram", 211),
    "intel-rapl:1": ("psys", 2003),
    "intel-rapl-mmio:0": ("package-0", 1013),
    "intel-rapl-mmio:0:0": ("dram", 223),
    "dtpm:0": ("package-7", 13),
}
MACHINES = {
    "laptop": (LAPTOP, {"package-0": 1009, "dram-0": 211}),
    "dead dram": ({**LAPTOP, "intel-rapl:0:2": ("dram", 0)}, {"package-0": 1009}),
    "dead package": ({**LAPTOP, "intel-rapl:0": ("package-0", 0)}, {"psys": 2003}),
    "only mmio": (
        {zone: it for zone, it in LAPTOP.items() if "mmio" in zone},
        {"package-0": 1013, "dram-0": 223},
    ),
    "one platform": (
        {"intel-rapl:0": ("psys", 2003), "intel-rapl:1": ("psys-1", 2003)},
        {"psys": 2003},
    ),
}


@pytest.mark.parametrize(("zones", "expected"), MACHINES.values(), ids=MACHINES)
def test_only_domains_that_do_not_overlap_are_recorded(measure, tmp_path, zones, expected):
    tree = Tree(tmp_path, {zone: name for zone, (name, _) in zones.items()})
    result = measure(tree, tree.use({zone: used for zone, (_, used) in zones.items()}))
    assert result.values("energy_uj") == [expected]
    assert result.manifest["energy_source"] == "powercap"


def cpuinfo_of(vendor, folder):
    text = re.sub(r"(vendor_id\s*: ).*", rf"\1{vendor}", Path("/proc/cpuinfo").read_text())
    (folder / "cpuinfo").write_text(text)
    return folder / "cpuinfo"


@pytest.mark.parametrize(
    ("vendor", "expected"),
    [
        (
            "GenuineIntel",
            {
                "package-0-die-0": 1009,
                "package-0-die-1": 1009,
                "dram-0-die-1": 211,
                "package-1-die-0": 1019,
            },
        ),
        ("AuthenticAMD", {"package-0": 1009, "dram-0": 211, "package-1": 1019}),
    ],
)
def test_dies_count_apart_only_on_intel(root, tmp_path, vendor, expected):
    zones = {
        "intel-rapl:0": ("package-0-die-0", 1009),
        "intel-rapl:1": ("package-0-die-1", 1009),
        "intel-rapl:1:0": ("dram", 211),
        "intel-rapl:10": ("package-1-die-0", 1019),
    }
    tree = Tree(tmp_path, {zone: name for zone, (name, _) in zones.items()})
    script = tree.use({zone: used for zone, (_, used) in zones.items()})
    command = SANITIZED, *once(tmp_path / "out"), "--powercap", tree.folder, "sh", "-c", script
    mounts = {"/proc/cpuinfo": cpuinfo_of(vendor, tmp_path)}
    subprocess.run(with_mounts(mounts, *command), check=True)
    assert written(tmp_path / "out").values("energy_uj") == [expected]


def test_each_bare_run_has_its_own_energy_across_a_wrap(measure, tmp_path):
    tree = Tree(tmp_path, {"intel-rapl:0": "package-0"}, start=RANGE - 53_000)
    outside = tree.use({"intel-rapl:0": 50_021})
    options = ["--runs=3", "--prepare", outside]
    result = measure(tree, tree.use({"intel-rapl:0": 10_007}), *options)
    assert result.values("energy_uj") == [{"package-0": 10_007}] * 3


@pytest.mark.parametrize(("tick_ns", "per_tick_j"), [(1000, None), (10**9, pytest.approx(0.5))])
def test_energy_is_per_tick_only_if_ticks_fill_the_run(
    recorder, kerntax, tmp_path, tick_ns, per_tick_j
):
    tree = Tree(tmp_path, {"intel-rapl:0": "package-0"})
    for name, ticks in ("a", 1), ("b", 4):
        log = "; ".join(["echo time_ns", *[f"echo {tick_ns}"] * ticks])
        script = f"{tree.use({'intel-rapl:0': 2_000_000})}; {log}"
        options = *once(tmp_path / name), "--runs=3", "--tick=log:table", "--powercap", tree.folder
        recorder(*options, "--", "sh", "-c", script)
    document = json.loads(kerntax("compare", "--json", tmp_path / "a", tmp_path / "b").stdout)
    (found,) = document["comparisons"]
    assert found["unit"] == "tick"
    assert (found["energy"] and found["energy"]["mean_j"]) == per_tick_j
    assert ("energy-not-ticks" in json.dumps(document)) == (per_tick_j is None)


def test_several_wraps_in_one_run(measure, tmp_path):
    tree = Tree(tmp_path, {"intel-rapl:0": "package-0"}, wraps_at=1_000_000)
    step = tree.use({"intel-rapl:0": 100_003})
    result = measure(tree, f"for i in $(seq 41); do {step}; sleep 0.03; done")
    assert result.values("energy_uj") == [{"package-0": 41 * 100_003}]


def test_the_time_that_leftovers_take_to_end_is_not_the_runs(measure, tmp_path):
    tree = Tree(tmp_path, {"intel-rapl:0": "package-0"})
    late, trapped = tmp_path / "late.sh", tmp_path / "trapped"
    late.write_text(
        f"trap 'sleep 0.5; {tree.use({'intel-rapl:0': 50_021})}; exit' TERM\n"
        f"touch {trapped}; sleep 99 & wait"
    )
    script = f"sh {late} & until [ -e {trapped} ]; do sleep 0.01; done; "
    result = measure(tree, script + tree.use({"intel-rapl:0": 1009}))
    assert result.values("energy_uj") == [{"package-0": 1009}]


def test_a_counter_that_never_moves_is_no_source(measure, tmp_path):
    result = measure(Tree(tmp_path, {"intel-rapl:0": "package-0"}), "true")
    assert result.values("energy_uj") == [None]
    assert result.manifest["energy_source"] is None
    assert "ever moved" in result.warnings["no-energy"]


@pytest.mark.parametrize(("pause", "expected"), [(":", {"package-0": 0}), ("sleep 0.02", None)])
def test_a_run_between_two_steps_reads_zero_unless_it_is_long(measure, tmp_path, pause, expected):
    tree, seen = Tree(tmp_path, {"intel-rapl:0": "package-0"}), tmp_path / "seen"
    script = f"[ -e {seen} ] || {{ {tree.use({'intel-rapl:0': 1009})}; : > {seen}; }}; {pause}"
    first, *others = measure(tree, script, "--runs=20").values("energy_uj")
    assert first == {"package-0": 1009}
    assert expected in others
    assert expected or not any(others)


def test_a_package_that_stands_still_is_warned_of(measure, tmp_path):
    tree = Tree(tmp_path, {"intel-rapl:0": "package-0", "intel-rapl:1": "package-1"})
    result = measure(tree, tree.use({"intel-rapl:0": 1009}))
    assert result.values("energy_uj") == [{"package-0": 1009}]
    assert "package-1" in result.warnings["partial-energy"]


@pytest.mark.parametrize("name", ["energy_uj", "max_energy_range_uj"])
def test_a_counter_that_cannot_be_read_is_no_source(measure, tmp_path, name):
    tree = Tree(tmp_path, {"intel-rapl:0": "package-0"})
    (tree.folder / "intel-rapl:0" / name).write_text("-5\n")
    result = measure(tree, "true")
    assert result.values("energy_uj") == [None]
    assert "can be read" in result.warnings["no-energy"]


@pytest.mark.parametrize("damage", ["rm $f", "rm $f; mkfifo $f", f"echo {RANGE + 1} > $f"])
def test_a_run_that_loses_a_counter_has_no_energy(measure, tmp_path, damage):
    tree = Tree(tmp_path, {"intel-rapl:0": "package-0", "intel-rapl:0:0": "dram"})
    script = tree.use({"intel-rapl:0": 1009, "intel-rapl:0:0": 211})
    script += f"; if ! mkdir {tmp_path}/first; then {damage}; fi"
    result = measure(tree, script, "--runs=2")
    assert result.values("energy_uj") == [{"package-0": 1009, "dram-0": 211}, None]


def test_only_bare_windows_have_energy_when_attached(recorder, tmp_path):
    tree = Tree(tmp_path, {"intel-rapl:0": "package-0"})
    script = f"while :; do {tree.use({'intel-rapl:0': 1009})}; sleep 0.01; done"
    with running(["sh", "-c", script]) as process:
        options = ["-p", process.pid, "--alternate", "--duration=1s", "--powercap", tree.folder]
        recorder(*once(tmp_path / "out", "bare,ledger"), *options)
    runs = {run["pass"]: run for run in written(tmp_path / "out").runs}
    steps, rest = divmod(runs["bare"]["energy_uj"]["package-0"], 1009)
    assert rest == 0
    assert 0 < steps <= (runs["bare"]["end_ns"] - runs["bare"]["start_ns"]) / 1e7 + 2
    assert "energy_uj" not in runs["ledger"]


@pytest.mark.parametrize("vendor", ["GenuineIntel", "AuthenticAMD"])
def test_perfs_power_events_are_scaled_for_each_package(root, tmp_path, vendor):
    """The events lead to the software PMU: its CPU clock draws power, its dummy stands still."""
    events = tmp_path / "devices" / "power" / "events"
    events.mkdir(parents=True)
    (events.parent / "type").write_text("1\n")
    (events.parent / "cpumask").write_text(",".join(map(str, CPUS[:2])) + "\n")
    for name, event, watts in ("pkg", 0, 50), ("cores", 0, 30), ("psys", 0, 90), ("ram", 9, 5):
        (events / f"energy-{name}").write_text(f"event=0x{event:02x}\n")
        (events / f"energy-{name}.scale").write_text(f"{watts}e-9\n")
    script = f"mount --bind {tmp_path}/devices /sys/bus/event_source/devices; "
    script += f"mount --bind {cpuinfo_of(vendor, tmp_path)} /proc/cpuinfo; "
    script += (
        'if [ -d /sys/class/powercap ]; then mount -t tmpfs none /sys/class/powercap; fi; "$@"'
    )
    command = [SANITIZED, *once(tmp_path / "out"), "--", "sleep", "0.5"]
    subprocess.run(["unshare", "--mount", "sh", "-ec", script, "sh", *command], check=True)
    result = written(tmp_path / "out")
    (run,) = result.runs
    assert result.manifest["energy_source"] == "perf"
    places = range(len(CPUS[:2]))
    if vendor == "AuthenticAMD":
        topology = "/sys/devices/system/cpu/cpu{}/topology/physical_package_id"
        places = {int(Path(topology.format(cpu)).read_text()) for cpu in CPUS[:2]}
    assert set(run["energy_uj"]) == {f"package-{place}" for place in places}
    for microjoules in run["energy_uj"].values():
        assert 49 < microjoules * 1e3 / (run["end_ns"] - run["start_ns"]) < 80


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--powercap", "/no/such/folder"], "takes a folder"),
        (["--powercap", sys.executable], "takes a folder"),
        (["--powercap", "/", "--passes", "ledger"], "add bare to --passes"),
    ],
)
def test_a_powercap_folder_that_would_not_be_read_is_refused(recorder, tmp_path, options, message):
    words = ["--check", "-o", tmp_path, *options, "--", "true"]
    assert message in recorder(*words, status=2).stderr
