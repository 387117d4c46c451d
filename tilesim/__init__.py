"""A discrete-event simulator of many-core accelerators, with kernels written in Python."""
