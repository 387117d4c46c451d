"""Makes `python -m tilesim` the same program as `tilesim`."""

import sys

from tilesim.cli import main

if __name__ == "__main__":
    sys.exit(main())
