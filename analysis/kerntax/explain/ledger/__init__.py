"""The ledger without the probes' cost, summed by state, process, cgroup and CPU."""
