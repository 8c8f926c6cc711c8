"""A guest whose kernel panics in the middle of a recording."""

import json
from pathlib import Path

from kerntax import open_recording
from tests.guest.test_run_kernel import QUICK

# Only the guest has this argument, and its /dev/shm is its own.
PANIC_IN_THE_THIRD_RUN = """
grep -q kerntax.doomed /proc/cmdline || exit 1
echo >> /dev/shm/runs
test $(wc -l < /dev/shm/runs) -lt 3 || echo c > /proc/sysrq-trigger
"""


def test_its_finished_runs_stay_readable_and_are_marked_incomplete(kernel, kerntax, tmp_path):
    result = kerntax(
        *("run", "--kernel", kernel.image, *QUICK, "--mode", "doomed=kerntax.doomed"),
        *("--user", "root", "--passes", "bare", "--runs", 5, "-o", tmp_path / "out"),
        *("--", "sh", "-c", PANIC_IN_THE_THIRD_RUN),
        status=1,
    )
    assert "panicked (sysrq triggered crash)" in result.stderr
    Path(result.stderr.partition("The whole log is kept in ")[2].splitlines()[0]).unlink()
    (folder,) = (tmp_path / "out").glob("001-*")
    assert len(open_recording(folder).runs) == 2
    report = json.loads(kerntax("report", "--json", folder).stdout)
    assert "incomplete" in {warning["code"] for warning in report["warnings"]}
