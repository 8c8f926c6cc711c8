"""Predict a workload's slowdown in a mode that it was not run in."""
