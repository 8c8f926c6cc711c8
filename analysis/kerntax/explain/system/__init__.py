"""What else changed: the kernel's counters, its locks, and the work that kworkers do."""
