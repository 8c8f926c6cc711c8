"""The calibration on a CPU that has no timer tick."""

import json

import pytest

from kerntax import open_recording
from tests.conftest import ROOT


@pytest.mark.alone
def test_interrupts_are_timed_on_a_nohz_full_cpu(kernel, bare_guest):
    script = """
        kerntax-record --runs 1 --warmup 0 --passes ledger --max-threads 1024 --cpus 1 \\
            -o out -- true 2> /dev/null &
        until grep -qs '"round":1,' out/calibration.jsonl; do kill -0 $!; sleep 0.5; done
        kill $!
        wait
    """
    programs = [ROOT / "build" / "kerntax-record"]
    guest = bare_guest(kernel, script, programs=programs, cpus=2, arguments=["nohz_full=1"])
    out = guest.results / "out"
    lines = (out / "calibration.jsonl").read_text().splitlines()
    assert {"cpu": 1, "cpu_kind": "nohz_full"}.items() <= json.loads(lines[0]).items()

    # The loop waits for 60 gaps, and a few can be the emulator's own pauses. Ordinary timers would
    # go to CPU 0, and leave at most half.
    timings = open_recording(out).calibration().query("loop == 'irq'")
    counts = timings.query("traced")["irq_count"]
    assert len(counts) >= 1 and (counts > 45).all()
    assert timings["each_ns"].max() > 0
