"""Predict a workload's slowdown in a mode that it was not run in."""

from kerntax.explain.estimate.model import Term
from kerntax.explain.estimate.prediction import Estimate, Estimates, Range, estimate

__all__ = ["Estimate", "Estimates", "Range", "Term", "estimate"]
