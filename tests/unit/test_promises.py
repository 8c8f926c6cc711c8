"""What a release made still opens. Never change kept/.

format-1.tar.xz is a suite's folder from two emulated boots of Debian's 6.12, with every pass.
format-2.tar.xz has three emulated recordings: time slices and stacks on arm64, and VM exits. The
figures here were read from their bytes without kerntax.
"""

import json

import pytest

import kerntax as package
from tests.unit.released import unpack_format

TICKS, SERVED = "002-pti/001-ticks", "002-pti/002-served-size=7"
BARE_NS = {"nopti": (93453948, 84926820, 120628696), "pti": (70244232, 93886496, 129592169)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return unpack_format(1, tmp_path_factory.mktemp("format-1"))


def test_every_stream_of_format_1_opens_whole(folder):
    recording = package.open_recording(folder / TICKS)
    ledger, samples, ticks = recording.ledger(), recording.samples(), recording.ticks()
    assert (len(ledger), ledger["time_ns"].sum(), ledger["count"].sum()) == (659, 241442689, 893)
    assert ledger.query("name == 'getppid'")["count"].sum() == 3 * sum(n % 7 for n in range(35))
    assert (len(samples), samples["weight"].sum()) == (835, 146576603)
    assert (len(ticks), (ticks["end_ns"] - ticks["start_ns"]).sum()) == (630, 199140980)
    others = recording.runs, recording.threads(), recording.stacks(), recording.calibration()
    assert list(map(len, others)) == [18, 3, 148, 232]
    assert recording.machine.emulated
    assert package.open_recording(folder / SERVED).output(0) == b"did 7\n"


@pytest.mark.slow
def test_a_suite_of_format_1_compares(folder, kerntax):
    document = json.loads(kerntax("compare", "--json", folder).stdout)
    found = {one["workload"]: one for one in document["comparisons"]}
    served = found["served size=7"]
    assert served["mean_pct"] == pytest.approx(
        100 * (sum(BARE_NS["pti"]) / sum(BARE_NS["nopti"]) - 1)
    )
    assert served["baseline_ops"] == 7
    assert served["energy"]["mean_j"] == pytest.approx(1009e-6 / 7)
    assert served["counters"][0]["mean"] == pytest.approx((64 + 80 + 110) / 3)
    assert found["ticks"]["differs"]["mitigations"] == ["pti"]
    codes = {warning["code"] for warning in document["warnings"]}
    assert "workload-skipped" in codes and not codes & {"incomplete", "changed-recording"}


def test_slices_arm64_and_vm_exits_open_whole(tmp_path):
    folder = unpack_format(2, tmp_path)
    sliced, exits, stacks = (
        package.open_recording(folder / name) for name in ("sliced", "exits", "stacks")
    )
    for recording, sums in (sliced, (334, 1905830320, 9812)), (exits, (1377, 14736649385, 30298)):
        ledger = recording.ledger()
        assert (len(ledger), ledger["time_ns"].sum(), ledger["count"].sum()) == sums
    assert sliced.runs["slices"].tolist() == [49, 93]
    assert "tlb_flushes" in sliced.manifest.unobserved
    assert exits.ledger().query("kind == 'vmexit' and name == 'cpuid'")["count"].sum() == 2 * 2003
    assert (len(stacks.samples()), stacks.samples()["weight"].sum()) == (478, 3471710932)
