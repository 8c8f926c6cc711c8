"""Recordings on disk, as DataFrames."""

from kerntax.recording.modes import RecordedMode, load_modes
from kerntax.recording.reader import Recording, open_recording

__all__ = ["RecordedMode", "Recording", "load_modes", "open_recording"]
