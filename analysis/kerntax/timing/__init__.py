"""Read the tick times that other tools wrote. The format is detected from the content."""

from kerntax.timing.logs import LOG_FORMATS, parse_log
from kerntax.timing.options import TimingOptions
from kerntax.timing.sources import read_timing_sources

__all__ = ["LOG_FORMATS", "TimingOptions", "parse_log", "read_timing_sources"]
