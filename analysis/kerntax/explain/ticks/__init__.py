"""Ticks on the trace's clock: the ledger of each, and why the slow ones were slow."""
