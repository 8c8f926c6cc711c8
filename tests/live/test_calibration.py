"""Where the calibration runs. A hybrid processor is imitated in a mount namespace of our own."""

import pytest

from kerntax import open_recording
from kerntax.explain.prices.calibration import round_prices
from kerntax.recording import load_modes
from tests.live.conftest import CPUS, RECORDER, WORKLOADS, needs_two_cpus
from tests.live.processes import running

pytestmark = needs_two_cpus

P_CORE, E_CORE = CPUS[0], CPUS[-1]
AS_HYBRID = f"""
    cd /sys/bus/event_source/devices
    pmus=$(realpath *)
    mount -t tmpfs none $PWD
    cd $PWD
    ln -s $pmus .
    rm -f cpu_core cpu_atom cpu_lowpower
    mkdir cpu_core cpu_atom
    echo {P_CORE} > cpu_core/cpus
    echo {E_CORE} > cpu_atom/cpus
    cd /
    exec "$@"
"""


@pytest.fixture(scope="module")
def folders(recorder, tmp_path_factory):
    base = tmp_path_factory.mktemp("hybrid")

    def record(name, *words):
        prefix = "--mount", "sh", "-ec", AS_HYBRID, "sh", RECORDER
        recorder(*prefix, "-o", base / name, "--passes=ledger", *words, program="unshare")

    def computing(cpu, iterations):
        return ["taskset", "-c", str(cpu), WORKLOADS / "store_load", str(iterations)]

    record("started", "--runs=1", "--warmup=0", "--", *computing(P_CORE, 20_000_000))
    with running(["nice", "-n19", *computing(E_CORE, 10**12)]) as service:
        record("attached", "-p", service.pid, "--duration=0.1s")
    return base


@pytest.mark.parametrize(
    ("name", "kind", "cpu"), [("started", "cpu_core", P_CORE), ("attached", "cpu_atom", E_CORE)]
)
def test_the_calibration_runs_on_the_workloads_core_type(folders, name, kind, cpu):
    assert set(open_recording(folders / name).calibration()["cpu_kind"]) == {kind}
    lines = (folders / name / "calibration.jsonl").read_text().splitlines()
    assert all(f'"cpu":{cpu},' in line for line in lines)


def test_an_interrupt_costs_something_outside_its_handler(folders):
    (mode,) = load_modes([(None, folders / "started")])
    assert (mode.calibration().query("loop == 'irq' and traced")["irq_count"] >= 60).all()
    assert round_prices(mode.calibration())["irq_entry"].median() > 0
