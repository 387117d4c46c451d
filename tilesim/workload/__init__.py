"""Workload files, their reports, and sweeps over them."""
