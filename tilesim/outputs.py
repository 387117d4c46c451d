"""Writing a file so that it appears under its name only when it is whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tilesim.errors import InputError


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before the work that would fill it starts."""
    if path.is_dir():
        raise InputError("cannot_write", f"Cannot write {path}: it is a folder.")
    if _is_stream(path):
        return
    draft = _draft_of(path)
    with explained(path):
        draft.touch()
        draft.unlink()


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
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or a device must be written in place: renaming over it would destroy it."""
    return path.exists() and not path.is_file()


def _draft_of(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.{os.getpid()}.part")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into one message."""
    try:
        yield
    except OSError as error:
        raise InputError("cannot_write", f"Cannot write {path}: {error.strerror or error}.") from None
