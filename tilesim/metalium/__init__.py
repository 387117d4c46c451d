"""Runs C++ kernels written for TT-Metalium. Start reading at kernel.py."""
