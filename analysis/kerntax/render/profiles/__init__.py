"""Profiles for other viewers: pprof and speedscope."""
