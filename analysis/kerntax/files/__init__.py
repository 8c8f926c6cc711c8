"""Bounded reads of files that may have come from anyone."""
