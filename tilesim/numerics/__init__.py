"""Number formats, tile layout, rounding and math fidelity."""
