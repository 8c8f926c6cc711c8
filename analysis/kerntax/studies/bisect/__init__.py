"""Find the commit that made a workload slower. `bisection` puts the parts together."""
