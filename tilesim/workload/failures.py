"""Gives any exception a code and one message, for the command line and for a sweep's rows."""

import errno
import traceback
from pathlib import Path
from typing import Any

from tilesim.errors import InputError, KernelError, TilesimError


def as_error(exception: BaseException) -> TilesimError:
    match exception:
        case KernelError(__cause__=MemoryError() as cause):
            return as_error(cause)
        case TilesimError():
            return exception
        case MemoryError() | OSError(errno=errno.ENOMEM):
            advice = "Try a smaller problem, or --timing-only."
            return InputError("out_of_memory", f"This computer ran out of memory. {advice}")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            target = exception.filename or "the output"
            return InputError("cannot_write", f"Cannot write {target}: {exception.strerror}.")
        case OSError() if exception.filename:
            return InputError("cannot_read", f"Cannot use {exception.filename}: {exception.strerror}.")
    frame = traceback.extract_tb(exception.__traceback__)[-1]
    return TilesimError(
        "internal_error",
        f"A bug in tilesim, at {Path(frame.filename).name}:{frame.lineno}: {exception!r}. "
        "Set TILESIM_TRACEBACK=1 to see the traceback.",
    )


def error_json(error: TilesimError) -> dict[str, Any]:
    fields: dict[str, Any] = {"code": error.code, "message": error.message}
    if isinstance(error, KernelError):
        fields |= {name: getattr(error, name) for name in ("file", "line", "core", "kernel", "cycle")}
    return fields
