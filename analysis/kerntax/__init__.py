"""What CPU vulnerability mitigations cost a workload, and where."""
