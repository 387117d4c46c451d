"""Programs that ttnn has built, saved as JSON: reading one, running it, and capturing one."""
