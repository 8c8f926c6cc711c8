"""Calibrate this machine for `kerntax top`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from kerntax.collect import recorder
from kerntax.explain.top.prices import Calibration, read_calibrations


def calibrate(modes: Sequence[str], on_progress: recorder.OnProgress) -> list[Calibration]:
    """Calibrate these modes now. Only the recorder's own loops are traced."""
    with tempfile.TemporaryDirectory(prefix="kerntax-top-") as scratch:
        folder = Path(scratch, "calibration")
        named = [word for mode in dict.fromkeys(modes) for word in ("--mode", mode)]
        briefly = ["--passes", "ledger", "--runs", "1", "--warmup", "0"]
        recorder.record(["-o", str(folder), *named, *briefly, "--", "true"], on_progress)
        return read_calibrations(folder)
