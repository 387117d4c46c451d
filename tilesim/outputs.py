"""Writing a file so that it appears under its name only when it is whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tilesim.errors import InputError


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before the work that would fill it starts."""
    if os.path.isdir(path):
        raise InputError("cannot_write", f"Cannot write {path}: it is a folder.")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise InputError("cannot_write", f"Cannot write {path}: it is read-only.")
    if _is_stream(path):
        return
    draft = _draft_of(path)
    with explained(path):
        with suppress(FileNotFoundError):
            path.stat()  # fails for a name that is too long, or a loop of links
        draft.touch()
        draft.unlink()


def check_distinct(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that would overwrite an input, or each other."""
    taken = {os.path.realpath(path) for path in inputs}
    for path in outputs:
        if os.path.realpath(path) in taken and not _is_stream(path):
            raise InputError("cannot_write", f"Cannot write {path}: this command already uses that file.")
        taken.add(os.path.realpath(path))


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that replaces `path` when the block ends, and vanishes if the block raises."""
    if _is_stream(path):
        with explained(path), path.open("wb") as file:
            yield file
        return
    draft = _draft_of(path)
    with explained(path):
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())  # some file systems only now admit that they are full
            draft.replace(os.path.realpath(path))
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or a device must be written in place: renaming over it would destroy it."""
    return os.path.exists(path) and not os.path.isfile(path)


def _draft_of(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name[:50]}.{os.getpid()}.part")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into one message."""
    try:
        yield
    except OSError as error:
        raise InputError("cannot_write", f"Cannot write {path}: {error.strerror or error}.") from None
