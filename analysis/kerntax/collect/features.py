"""Which of the kernel's tracing features the recorder can use here."""

import json
import os
import subprocess

from kerntax.collect.recorder import executable
from kerntax.explain.status import Feature, Tracing
from kerntax.model.errors import MeasurementError

FEATURES_TIMEOUT_S = 120  # an emulated guest takes its time to load the probes


def check_tracing() -> Tracing:
    """Have the recorder try each feature."""
    if os.geteuid() != 0:
        return Tracing(not_checked="trying them needs root: run `sudo kerntax status`")
    try:
        command = [str(executable()), "--features"]
        result = subprocess.run(command, capture_output=True, timeout=FEATURES_TIMEOUT_S)
    except (MeasurementError, OSError, subprocess.TimeoutExpired) as error:
        return Tracing(not_checked=str(error))
    try:
        answers = json.loads(result.stdout).items()
        return Tracing(tuple(Feature(n, bool(a["works"]), str(a["detail"])) for n, a in answers))
    except (ValueError, AttributeError, KeyError, TypeError):
        said = result.stderr.decode(errors="replace").strip() or f"status {result.returncode}"
        return Tracing(not_checked=f"`kerntax-record --features` failed: {said}")
