"""Every figure of a report, worked out before anything is worded or drawn."""

from kerntax.figures.gathering import Report, Workload, gather

__all__ = ["Report", "Workload", "gather"]
