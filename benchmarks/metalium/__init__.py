import sys

from tilesim.metalium.installation import Installation, find_installation


def metalium() -> Installation:
    return find_installation() or sys.exit("Set TT_METAL_HOME to Metalium's checkout or unzipped ttnn wheel.")
