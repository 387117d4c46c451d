"""Opening a file and getting through its compression and archives, in place and within the limits."""

import bz2
import difflib
import gzip
import io
import lzma
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

from tilesim.errors import InputError
from tilesim.limits import ARCHIVE_MEMBERS, ARCHIVE_NESTING, DECOMPRESSED_BYTES
from tilesim.outputs import protect
from tilesim.sparse.files.source import KINDS, Source
from tilesim.sparse.files.weights import is_safetensors

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_MATRIX_SUFFIXES = {".mtx", ".mm", ".smtx", ".npy", ".npz"}
_KEPT_IN_MEMORY = 2**26
_LONGEST_TAR_HEADER = 2**15

# What the standard library raises on a damaged stream or archive.
_DAMAGE = (
    EOFError,
    IndexError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    struct.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    """The matrix file that is at `path` or packed inside it. Damage found while reading is an InputError."""
    with ExitStack() as stack:
        source = _open_file(path, stack)
        try:
            layers, is_model = 0, is_safetensors(source)  # of which only one tensor is read
            source.check(DECOMPRESSED_BYTES, 0 if is_model else source.size, "its size in bytes")
            while not is_model and (inner := _unwrap(source, stack)):
                source, layers = inner, layers + 1
                source.check(ARCHIVE_NESTING, layers, "the number of layers of packing")
            yield source
        except InputError:
            raise
        except MemoryError:
            raise source.error("there is not enough memory to read it.", code="out_of_memory") from None
        except _DAMAGE as error:
            raise source.error(f"the file is damaged or cut short ({error}).", code="damaged_file") from error


def is_zip(source: Source) -> bool:
    return source.head().startswith((b"PK\x03\x04", b"PK\x05\x06"))


def zip_member(source: Source, archive: zipfile.ZipFile, name: str) -> Source:
    info = archive.getinfo(name)
    # Python inflates the other methods with no bound on the size.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1:
        raise source.error(f"{name!r} is encrypted, or compressed with something other than deflate.")
    return _member(source, name, archive.open(name), info.file_size)


def _open_file(path: Path, stack: ExitStack) -> Source:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise InputError("cannot_read", f"{path} is {kind}, not a file.")
        source = Source(str(path), stack.enter_context(path.open("rb")), status.st_size)
    except FileNotFoundError:
        raise InputError("cannot_read", f"There is no file {path}.{_nearest_file(path)}") from None
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError("cannot_read", f"{path} cannot be read: {cause}.") from None
    protect(path)
    return source


def _nearest_file(path: Path) -> str:
    nearest = difflib.get_close_matches(path.name, [other.name for other in path.parent.glob("*")], 1, 0.8)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def _unwrap(source: Source, stack: ExitStack) -> Source | None:
    """What is one layer down, or None if this is the matrix file itself."""
    head = source.head()
    for magic, decompressor in _DECOMPRESSORS.items():
        if head.startswith(magic):
            return _decompressed(source, stack.enter_context(decompressor(source.stream)))
    if is_zip(source):
        return _from_zip(source, stack)
    if head[257:263] in (b"ustar\x00", b"ustar ") and b"\x00" in head[:257]:
        return _from_tar(source, stack)
    return None


def _decompressed(source: Source, stream: IO[bytes]) -> Source:
    # One quick pass finds a bomb or a bad checksum before any time or memory goes on parsing.
    kept, size = io.BytesIO(), 0
    while piece := stream.read(2**18):
        size += len(piece)
        source.check(DECOMPRESSED_BYTES, size, "the number of bytes decompressed so far")
        if size <= _KEPT_IN_MEMORY:
            kept.write(piece)
    if size <= _KEPT_IN_MEMORY:
        stream = kept
    stream.seek(0)
    return Source(source.name, stream, size)


def _from_zip(source: Source, stack: ExitStack) -> Source | None:
    archive = stack.enter_context(zipfile.ZipFile(source.stream))
    names = archive.namelist()
    source.check(ARCHIVE_MEMBERS, len(names), "the number of files in it")
    if names and all(name.endswith(".npy") for name in names):
        source.stream.seek(0)
        return None
    return zip_member(source, archive, _choose(source, names))


class _BoundedTarInfo(tarfile.TarInfo):
    """Refuses the outsized extended headers that `tarfile` would read whole and search slowly."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        info = super().frombuf(buf, encoding, errors)
        if not info.isreg() and not 0 <= info.size <= _LONGEST_TAR_HEADER:
            raise tarfile.ReadError(f"a tar header of {info.size:,} bytes")
        return info


def _from_tar(source: Source, stack: ExitStack) -> Source:
    archive = stack.enter_context(tarfile.TarFile(fileobj=source.stream, tarinfo=_BoundedTarInfo))
    members = list(islice(archive, ARCHIVE_MEMBERS.most + 1))
    source.check(ARCHIVE_MEMBERS, len(members), "the number of files seen in it so far")
    files = {member.name: member for member in members if member.isreg()}
    name = _choose(source, files)
    stream = archive.extractfile(files[name])
    assert stream is not None  # a regular file always has contents
    return _member(source, name, stream, files[name].size)


def _member(source: Source, name: str, stream: IO[bytes], size: int) -> Source:
    member = Source(f"{source.name} ({name})", stream, size)
    member.check(DECOMPRESSED_BYTES, size, "its decompressed size in bytes")
    return member


def _choose(source: Source, names: Collection[str]) -> str:
    """The archive's matrix. SuiteSparse puts NAME/NAME.mtx beside right-hand sides and coordinates."""
    matrices = {
        name: path
        for name in names
        if _MATRIX_SUFFIXES.intersection((path := PurePosixPath(name.lower())).suffixes)
        and not path.name.startswith("._")  # macOS adds these twins
        and not name.endswith("/")
    }
    if not matrices:
        raise source.error(f"the archive holds no matrix. tilesim reads {KINDS}.")
    principal = [name for name, path in matrices.items() if path.stem == path.parent.name]
    for candidates in (list(matrices), principal):
        if len(candidates) == 1:
            return candidates[0]
    some = ", ".join(map(repr, islice(matrices, 4))) + (", ..." if len(matrices) > 4 else "")
    raise source.error(
        f"the archive holds {len(matrices)} matrices ({some}). Take out the one that you want."
    )
