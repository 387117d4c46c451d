"""The SimPy model of a device. It knows no workload, and reports what happens to observers."""
