"""The terminal viewer of trace files."""
