"""Reads YAML into plain data, from the parser's events so that limits apply before anything grows."""

import codecs
import re
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from tilesim.documents.document import Document, KeyPath, Origin, dotted
from tilesim.documents.spelling import number_in
from tilesim.errors import InputError
from tilesim.limits import YAML_ALIASES, YAML_BYTES, YAML_NESTING, YAML_VALUES
from tilesim.outputs import protect

VERSION = 1

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_STANDARD_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_STANDARD_TAG + name for name in ("str", "int", "float", "bool", "null", "map", "seq")}

# Blanks that YAML allows or that a web page leaves behind, but that the parser stumbles over.
_STRAY_BLANKS = re.compile(r"(?<=[:,\-\[{])[ \t\xa0]+|(?<![ \t\xa0])[ \t\xa0]+(?=[#\]}]|$)|^[ \xa0]+", re.M)


def read_document(path: Path) -> Document:
    """The mapping in a YAML file, once its `version` has been checked and removed."""
    protect(path)
    builder = _Builder(_text_of(path), str(path), numbered=True)
    data = builder.build()
    if data is None:
        raise InputError("bad_yaml", f"{path}: the file is empty.")
    if not isinstance(data, dict):
        raise InputError(
            "bad_yaml", f"{path}:1: expected lines of `key: value`, with a space after the colon."
        )
    document = Document(data, builder.origins | {(): Origin(str(path))}, path.parent)
    version = data.get("version", VERSION)
    if number_in(str(version)) != VERSION:
        message = f"this release reads version {VERSION}, not {version!r}. Is the file from a later tilesim?"
        raise document.error(("version",), "unsupported_version", message)
    return document.without("version")


def parse_value(text: str, source: str) -> Any:
    """A value typed on the command line, read as it would be in a file."""
    return _Builder(text, source, numbered=False).build()


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(YAML_BYTES.most + 1)
        YAML_BYTES.check(max(len(content), path.stat().st_size), f"The size of {path} in bytes")
    except OSError as error:
        raise InputError("cannot_read", f"Cannot read {path}: {error.strerror or error}.") from None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


class _Anchor(NamedTuple):
    value: Any
    aliases: int  # how many are expanded inside it
    values: int
    depth: int


class _Builder:
    def __init__(self, text: str, source: str, numbered: bool) -> None:
        text = re.sub(r"\r\n?", "\n", text).rstrip("\x1a")
        self.text = _STRAY_BLANKS.sub(lambda blanks: " " * len(blanks[0]), text)
        self.source = source
        self.numbered = numbered
        self.events = YAML(typ="safe", pure=True).parse(self.text)
        self.origins: dict[KeyPath, Origin] = {}
        self.anchors: dict[str, _Anchor] = {}
        self.aliases = 0
        self.values = 0

    def build(self) -> Any:
        data = None
        try:
            for event in self.events:
                if isinstance(event, events.NodeEvent):
                    value = self._value(event, ())
                    if data is not None and value is not None:
                        raise self._error(event, "a second document starts here; keep one in each file.")
                    data = data if value is None else value
        except InputError:
            raise
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:  # bad escapes and directives
            raise self._syntax_error(error) from None
        return data

    def _value(self, event: Any, keys: KeyPath) -> Any:
        if isinstance(event, events.AliasEvent):
            return self._aliased(event, keys)
        if event.tag is not None and event.tag not in _PLAIN_TAGS:
            tag = str(event.tag).replace(_STANDARD_TAG, "!!")
            raise self._error(event, f"the tag {tag} is not supported; write a plain value.")
        aliases, values = self.aliases, self.values
        self.values += 1
        if isinstance(event, events.ScalarEvent):
            value = _scalar(event)
        else:
            YAML_NESTING.check(len(keys) + 1, f"{self._origin(event)}: the depth of nesting")
            value = self._list(keys) if isinstance(event, events.SequenceStartEvent) else self._mapping(keys)
        if event.anchor:
            self.anchors[event.anchor] = _Anchor(
                value, self.aliases - aliases, self.values - values, _depth(value)
            )
        return value

    def _aliased(self, event: Any, keys: KeyPath) -> Any:
        if event.anchor not in self.anchors:
            raise self._error(
                event, f"*{event.anchor} needs a complete value marked &{event.anchor} above it."
            )
        anchor = self.anchors[event.anchor]
        self.aliases += 1 + anchor.aliases
        self.values += anchor.values
        YAML_ALIASES.check(self.aliases, f"{self._origin(event)}: the number of aliases to expand")
        YAML_VALUES.check(self.values, f"{self._origin(event)}: the number of values with aliases expanded")
        YAML_NESTING.check(len(keys) + anchor.depth, f"{self._origin(event)}: the depth of nesting")
        return anchor.value

    def _list(self, keys: KeyPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.events), events.SequenceEndEvent):
            self.origins[*keys, len(items)] = self._origin(event)
            items.append(self._value(event, (*keys, len(items))))
        return items

    def _mapping(self, keys: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while not isinstance(event := next(self.events), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise self._error(event, "a key must be a plain name.")
            path = (*keys, event.value)
            if event.value in mapping:
                first = f" (first on line {self.origins[path].line})" if self.numbered else ""
                raise self._error(event, f"{dotted(path)} is given twice{first}.", "duplicate_key")
            self.origins[path] = self._origin(event)
            mapping[event.value] = self._value(next(self.events), path)
        merged = mapping.pop("<<", [])
        for inherited in merged if isinstance(merged, list) else [merged]:
            if not isinstance(inherited, dict):
                raise InputError("bad_yaml", f"{self.origins[*keys, '<<']}: << can only merge mappings.")
            mapping = inherited | mapping
        return mapping

    def _origin(self, event: Any) -> Origin:
        return self._line(event.start_mark.line)

    def _line(self, index: int) -> Origin:
        return Origin(self.source, index + 1 if self.numbered else 0)

    def _error(self, event: Any, message: str, code: str = "bad_yaml") -> InputError:
        return InputError(code, f"{self._origin(event)}: {message}")

    def _syntax_error(self, error: Exception) -> InputError:
        if isinstance(error, ReaderError):
            origin = self._line(self.text.count("\n", 0, error.position))
            return InputError("bad_yaml", f"{origin}: this is not YAML text: it holds a control character.")
        if not isinstance(error, MarkedYAMLError) or error.problem_mark is None:
            return InputError("bad_yaml", f"{self.source}: this is not valid YAML: {error}.")
        index, message = _diagnosis(error, self.text.split("\n"))
        return InputError("bad_yaml", f"{self._line(index)}: {message}")


def _diagnosis(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line to blame and what is wrong with it. The parser often notices a slip a line late."""
    noticed = min(error.problem_mark.line, len(lines) - 1)
    begun = error.context_mark.line if error.context_mark else noticed
    problem, context = error.problem or "", error.context or ""
    if re.match(r" *\t", lines[noticed]):
        return noticed, "this line is indented with a tab. YAML allows only spaces there."
    if "escape" in problem:
        return noticed, "a backslash starts an escape inside double quotes. Use single quotes, or / in paths."
    if "quoted scalar" in context:
        return begun, "a quote opens here and never closes."
    if "flow" in context:
        return begun, f"a bracket is not closed, or a comma or value is missing ({problem})."
    for index in range(max(min(begun, noticed - 1), noticed - 3, 0), noticed + 1):
        if re.match(r" *[\w.-]+(:[^\s]| *=| [^:#]*$)", lines[index]) and lines[index].strip()[:2] != "- ":
            return index, "expected `key: value`, with a colon and then a space."
    if "mapping values" in problem or "block" in context:
        return noticed, "the indentation does not line up, or a value that holds ': ' needs quotes."
    return (begun if "simple key" in context else noticed), f"this is not valid YAML: {problem}."


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.tag == _STANDARD_TAG + "str" or (event.style and event.tag is None):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number = number_in(text)
    return text if number is None else number


def _depth(value: Any) -> int:
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
