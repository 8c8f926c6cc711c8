"""MangoHud's frame logs."""

import numpy as np

from kerntax.timing.header import Header
from kerntax.timing.numbers import Floats, is_number
from kerntax.timing.options import UNIT_NS, TimingOptions
from kerntax.timing.reading import TimingFile, one_run, time_column
from kerntax.timing.table import Table


def recognises(header: Header) -> bool:
    """Whether this is the header of the frames, below the two lines about the system."""
    return header.has("fps", "frametime") and not header.has("mode") and not header.has("run")


def refuse_old_format(lines: list[Header]) -> None:
    """Logs from 2020 go straight from the system lines to rows without a frame time."""
    system = next((line for line in lines if line.has("os", "cpu", "gpu", "kernel")), None)
    if system and any(
        line.line == system.line + 2 and all(map(is_number, line.names)) for line in lines
    ):
        raise system.text.error(
            "this is an old MangoHud log, which has no frametime column. Record it again with a "
            "current MangoHud."
        )


def read(header: Header, options: TimingOptions) -> TimingFile:
    """One run of frames."""
    column, fps = time_column(header, options, "frametime"), header.position("fps")
    elapsed = header.find("elapsed")
    table = Table(header, options, [column])
    values = table.numbers(column)
    stated = _unit(table.hints(fps), values) if header.keys[column] == "frametime" else None
    times = table.to_ns(values, column, UNIT_NS[table.unit(column, stated)])
    if elapsed is not None and len(clock_ns := table.hints(elapsed)) > 1:
        gap = float(np.median(np.diff(clock_ns)))
        if gap > 1.5 * np.median(times):
            header.text.warn(
                "sampled",
                f"its rows are {gap / 1e6:.0f} ms apart, so they are samples and not every frame. "
                "Set log_interval=0 in MangoHud to log each frame.",
            )
    series = one_run("", times, timed=True)
    return TimingFile("mangohud", (series,), subject="frames")


def _unit(fps: Floats, frame_times: Floats) -> str | None:
    """Versions differ between ms and us, but a frame time is always about 1 s / fps."""
    second = float(np.median(fps)) * float(np.median(frame_times)) if len(fps) else 0
    return next((unit for unit in ("ms", "us") if 0.2e9 < second * UNIT_NS[unit] < 5e9), None)
