"""Which tilesim this is."""

import functools
import hashlib
from importlib import metadata
from pathlib import Path

import tilesim.kernels


def release() -> str:
    try:
        return metadata.version("tilesim")
    except metadata.PackageNotFoundError:
        return "(a checkout, not installed)"


@functools.cache
def code_digest() -> str:
    """Changes with any edit to the simulator or its library, which a version number would not."""
    package = Path(tilesim.__file__).parent
    files = {file.relative_to(package).as_posix(): file for file in package.rglob("*.py")}
    for folder in map(Path, tilesim.kernels.__path__):
        files |= {f"kernels/{file.relative_to(folder).as_posix()}": file for file in folder.rglob("*.py")}
    digest = hashlib.sha256()
    for name, file in sorted(files.items()):
        digest.update(f"{name}\0{file.read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()
