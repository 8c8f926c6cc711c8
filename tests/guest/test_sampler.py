"""The sampler under what only a guest may change: the limit on its rate, and the loaded modules."""

import pytest

from kerntax import open_recording
from tests.chains import check_chains, check_other_passes
from tests.conftest import ROOT

pytestmark = pytest.mark.alone

RECORD = "kerntax-record --runs 1 --warmup 0 --no-calibration --passes sample --max-threads 64"
CHAINS = "signal", "thread", "sparse"
LIMIT = "/proc/sys/kernel/perf_event_max_sample_rate"


@pytest.fixture(scope="module")
def results(each_kernel, bare_guest):
    work = "dd if=/dev/zero of=/dev/ram0 bs=1M count=4"
    script = f"""
        echo 'for i in 1 2 3 4 5 6 7 8; do {work}; done' > /tmp/write
        echo 'timeout 1 sh -c "while :; do :; done" || true' > /tmp/spin
        {RECORD} --passes sample,tax,offcpu -o chains -- \
            chains-static 100 asleep syscalls faults {" ".join(CHAINS)}
        {RECORD} --frequency 1000 -o throttled -- sh -ec 'echo 250 > {LIMIT}; . /tmp/spin'
        echo 1000 > {LIMIT}
        {RECORD} --frequency 5000 -o limited -- sh -ec 'insmod /brd.ko; . /tmp/write'
    """
    module = next(each_kernel.modules.rglob("brd.ko*"))
    programs = [ROOT / "build" / name for name in ("kerntax-record", "programs/chains-static")]
    return bare_guest(each_kernel, script, programs=programs, files={"brd.ko": module}).results


def test_stacks_are_whole_without_frame_pointers(results):
    recording = open_recording(results / "chains")
    check_chains(recording, CHAINS)
    check_other_passes(recording)


def test_throttled_samples_still_add_up_to_the_cpu_time(results):
    recording = open_recording(results / "throttled")
    weights, cpu_ns = recording.samples()["weight"], recording.runs["cpu_ns"][0]
    assert len(weights) * 1e6 < cpu_ns / 2, "the kernel did throttle"
    assert weights.sum() == pytest.approx(cpu_ns, rel=0.3)


def test_the_frequency_keeps_below_the_kernels_limit(results):
    assert open_recording(results / "limited").samples()["weight"].median() == 2e6


def test_a_module_that_is_loaded_during_the_run_has_its_names(results):
    frames = open_recording(results / "limited").stacks()
    assert "brd_submit_bio" in set(frames["name"][frames["module"] == "[brd]"])
