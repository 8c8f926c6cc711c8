"""The workloads of the `ml` suite.

Each module has one library's workloads, so that a worker imports no other. A workload is a function
that generates its data from whole-number sizes and returns a `Job`.
"""
