"""The bill: what each mitigation in force costs a workload."""
