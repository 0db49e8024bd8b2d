"""The ways in which a workload is measured: fixed trials, short trials, and a search for its capacity."""
