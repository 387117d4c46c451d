"""Writes a file safely: never over an input, no more readable than before, and only when it is whole."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tilesim.errors import InputError

_inputs: set[str] = set()


def protect(*paths: str | Path) -> None:
    """Mark files as inputs, which no output may replace."""
    _inputs.update(map(os.path.realpath, paths))


def forget_inputs() -> None:
    _inputs.clear()


def check_writable(*paths: Path | None) -> None:
    """Refuse a command's outputs if any cannot be written, before the work that would fill them starts."""
    files = [path for path in paths if path and not _is_stream(path)]
    for number, path in enumerate(files):
        if any(_is_same(path, other) for other in files[:number]):
            raise _refusal(path, "this command already uses that file")
        Draft(path).discard()


class Draft:
    """A hidden file that takes the place of `path` on `commit`. A pipe or a device is written in place.

    It keeps the permissions of the file that it replaces, or else is as private as `made_from`.
    """

    def __init__(self, path: Path, made_from: Path | None = None) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))
        self._hidden: Path | None = None
        with explained(path):
            if _is_stream(path):
                self.file: BinaryIO = path.open("ab")
                return
            _check_replaceable(path)
            mode = (made_from.stat().st_mode | 0o600) & 0o666 if made_from else 0o666
            mode = 0o600 if path.exists() else mode
            self._hidden = self._target.with_name(f".{self._target.name[:50]}.{os.urandom(4).hex()}.part")
            self.file = open(self._hidden, "xb", opener=partial(os.open, mode=mode))  # noqa: SIM115

    def commit(self) -> None:
        with explained(self.path):
            self.file.flush()
            if self._hidden:
                _check_replaceable(self.path)  # it may have been read since the draft was begun
                os.fsync(self.file.fileno())  # some file systems only now admit that they are full
                self.file.close()
                if self._target.exists():
                    _copy_permissions(self._target, self._hidden)
                self._hidden.replace(self._target)

    def discard(self) -> None:
        """Let go of whatever has not been committed."""
        with suppress(OSError):
            self.file.close()
        if self._hidden:
            self._hidden.unlink(missing_ok=True)


@contextmanager
def whole_file(path: Path, made_from: Path | None = None) -> Iterator[BinaryIO]:
    """Open a draft that replaces `path` when the block ends, and vanishes if the block raises."""
    draft = Draft(path, made_from)
    try:
        with explained(path):
            yield draft.file
        draft.commit()
    finally:
        draft.discard()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into one message."""
    try:
        yield
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from None


def _check_replaceable(path: Path) -> None:
    try:
        path.stat()  # also fails for a name that is too long, or a loop of links
    except FileNotFoundError:
        return
    if path.is_dir():
        raise _refusal(path, "it is a folder")
    if not os.access(path, os.W_OK):
        raise _refusal(path, "it is read-only")
    if any(_is_same(path, other) for other in _inputs):
        raise _refusal(path, "this command already uses that file")
    if path.resolve().suffix == ".py":
        raise _refusal(path, "it is Python code")


def _copy_permissions(old: Path, new: Path) -> None:
    was, now = old.stat(), new.stat()
    for owner in (was.st_uid, -1) if (was.st_uid, was.st_gid) != (now.st_uid, now.st_gid) else ():
        with suppress(OSError):  # only root can give a file away
            os.chown(new, owner, was.st_gid)
    with suppress(OSError):  # some file systems have no permissions
        shutil.copystat(old, new)  # access lists too
        os.utime(new)
        if new.stat().st_gid != was.st_gid:  # another group must not gain what the old one had
            new.chmod(was.st_mode & 0o707)


def _is_same(path: Path, other: str | Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


def _is_stream(path: Path) -> bool:
    """Renaming over a pipe or a device would destroy it, as it would a log that /dev/stdout leads to."""
    if os.path.isfile(path):
        return bool(re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)", str(path)))
    return os.path.exists(path) and not os.path.isdir(path)


def _refusal(path: Path, reason: str) -> InputError:
    return InputError("cannot_write", f"Cannot write {path}: {reason}.")
