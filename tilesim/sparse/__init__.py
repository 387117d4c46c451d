"""Matrix files, storage formats and placements. Nothing here needs the simulator."""
