"""Suites: several workloads that are recorded and compared together."""
