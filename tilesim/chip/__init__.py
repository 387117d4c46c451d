"""A device as data: its specification, the presets and the layout of its torus."""
