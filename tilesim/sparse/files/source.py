"""A stream of bytes with the name that its errors go under."""

from dataclasses import dataclass
from typing import IO

from tilesim.errors import InputError
from tilesim.limits import MATRIX_DIMENSION, Limit

KINDS = (
    "Matrix Market (.mtx), DLMC (.smtx), .npy and .npz files, also compressed or in a tar or zip archive, "
    "and plain .safetensors files"
)


@dataclass(frozen=True)
class Source:
    """A file, or something inside one. `stream` can seek, and holds at most `size` bytes."""

    name: str
    stream: IO[bytes]
    size: int
    hint: str = ""  # a likely cause of any fault that is found in it

    def head(self) -> bytes:
        """The first bytes, which tell what kind of file this is."""
        head = self.stream.read(512)
        self.stream.seek(0)
        return head

    def error(self, cause: str, line: int | None = None, code: str = "bad_matrix_file") -> InputError:
        return InputError(code, f"{self._place(line)}: {cause}{self.hint}")

    def check(self, limit: Limit, amount: int, subject: str, line: int | None = None) -> None:
        limit.check(amount, f"{self._place(line)}: {subject}")

    def check_shape(self, shape: tuple[int, ...], line: int | None = None) -> None:
        for length, axis in zip(shape, ("rows", "columns"), strict=False):
            self.check(MATRIX_DIMENSION, length, f"the number of {axis}", line)

    def _place(self, line: int | None) -> str:
        return self.name if line is None else f"{self.name}, line {line}"
