"""An operation's settings, as the profiler prints TT-NN's C++ structures."""

import re

from tilesim.errors import InputError

_ABSENT = {"", "std::nullopt", "nullopt", "none"}
_NUMBER = r"(?<![\w.])-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf)"


class UnsupportedError(InputError):
    """An operation that no workload stands for."""

    def __init__(self, reason: str) -> None:
        super().__init__("bad_value", reason)


class Attributes:
    """Text in which values follow `'name': ` or `name=`, at a depth that differs between releases."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()

    def __bool__(self) -> bool:
        return self.text.lower() not in _ABSENT

    def __getitem__(self, names: str) -> "Attributes":
        """The value of the first of these names, separated by `|`, that is there."""
        patterns = (rf"""(?<!\w){name}_?(?:['"]\s*:|=)\s*""" for name in names.split("|"))
        found = next(filter(None, (re.search(pattern, self.text, re.I) for pattern in patterns)), None)
        rest, depth = self.text[found.end() :] if found else "", 0
        if rest[:1] in ("'", '"'):
            return Attributes(rest[1:].partition(rest[0])[0])
        for end, character in enumerate(rest):
            depth += (character in "([{<") - (character in ")]}>")
            if depth < 0 or (not depth and character in ";,"):
                return Attributes(rest[:end])
        return Attributes(rest)

    @property
    def name(self) -> str:
        """An enumeration's member, or a structure's type."""
        return self.text.partition("(")[0].rpartition("::")[2].upper() if self else ""

    @property
    def numbers(self) -> list[float]:
        return [float(number) for number in re.findall(_NUMBER, self.text)]

    @property
    def integers(self) -> list[int]:
        return [int(number) for number in re.findall(r"(?<![\w.])-?\d+", self.text)]

    def flag(self, default: bool = False) -> bool:
        return self.text.lower() not in ("0", "false") if self else default

    def whole(self, name: str, default: int | None = None) -> int:
        """A setting that counts something."""
        count = next(iter(self[name].integers), default)
        if count is None or count < 1:
            raise UnsupportedError(f"Its attributes give no {name}.")
        return count

    def calls(self) -> list[tuple[str, list[float]]]:
        """The functions of the vector unit that it names, with their parameters."""
        found = re.findall(r"UnaryOpType::(\w+)(?:[;,]\s*params?=(\{[^}]*\}|[^)]*))?", self.text, re.I)
        return [(name.lower(), Attributes(given).numbers) for name, given in found]
