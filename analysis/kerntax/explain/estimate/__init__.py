"""Predict a workload's slowdown in a mode that it was not run in."""

from kerntax.explain.estimate.prediction import Estimate, Estimates, estimate
from kerntax.explain.estimate.terms import Term

__all__ = ["Estimate", "Estimates", "Term", "estimate"]
