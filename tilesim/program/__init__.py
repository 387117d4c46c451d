"""Plain descriptions of what runs on a device: buffers, programs and groups of cores."""
