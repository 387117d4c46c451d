"""Turns what a person typed into what a field's type asks for, where only one reading makes sense."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

Locate = Callable[[str], Path]

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_INTEGER = re.compile(rf"[-+]?{_DIGITS}")
_HEXADECIMAL = re.compile(r"0x[0-9a-fA-F]+")
_REAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 100


def number_in(text: str) -> int | float | None:
    """The number that a text spells, if it does. A leading zero does not make it octal."""
    text = text.strip()
    if len(text) > _LONGEST_NUMBER:
        return None
    if _INTEGER.fullmatch(text):
        return int(text)
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    return float(text) if _REAL.fullmatch(text) else None


def squashed(name: str) -> str:
    """A name without its case or separators, so that Block-Group matches block_group."""
    return re.sub(r"[\s_-]", "", name).casefold()


def alternatives(annotation: Any) -> Iterator[Any]:
    """The plain types that an annotation allows, with unions and `Annotated` opened up."""
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    else:
        yield annotation


def choices(annotation: Any) -> list[Any]:
    """The fixed values that an annotation's literals and enumerations allow."""
    found: list[Any] = []
    for kind in alternatives(annotation):
        if get_origin(kind) is Literal:
            found += get_args(kind)
        elif _is_a(kind, Enum):
            found += [member.value for member in kind]
    return found


def tuple_lengths(annotation: Any) -> list[int]:
    """The lengths of the fixed tuples that an annotation allows."""
    tuples = [get_args(kind) for kind in alternatives(annotation) if get_origin(kind) is tuple]
    return [len(members) for members in tuples if Ellipsis not in members]


def fields_of(annotation: Any) -> dict[str, Any]:
    """The keys, with their types, of the models that an annotation allows."""
    models = [kind for kind in alternatives(annotation) if _is_a(kind, BaseModel)]
    return {
        field.alias or name: field.annotation
        for model in models
        for name, field in model.model_fields.items()
    }


def type_under(annotation: Any, key: str | int) -> Any:
    """The type of the value under a key or an index, or `Any` if the annotation does not say."""
    if isinstance(key, str) and key in (fields := fields_of(annotation)):
        return fields[key]
    for kind in alternatives(annotation):
        origin, arguments = get_origin(kind), get_args(kind)
        if not arguments:
            continue
        if isinstance(key, str) and _is_a(origin, Mapping):
            return arguments[-1]
        if isinstance(key, int) and _is_a(origin, Sequence):
            fixed_length = origin is tuple and Ellipsis not in arguments
            return arguments[min(key, len(arguments) - 1) if fixed_length else 0]
    return Any


def as_meant(annotation: Any, value: Any, locate: Locate) -> Any:
    """`value`, respelled to suit `annotation`. What cannot be is left for validation to refuse."""
    if annotation is Any:
        return value
    if isinstance(value, Mapping):
        return {key: as_meant(type_under(annotation, str(key)), item, locate) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_meant(type_under(annotation, index), item, locate) for index, item in enumerate(value)]
    kinds = list(alternatives(annotation))
    if isinstance(value, bool) and bool not in kinds and (int in kinds or float in kinds):
        return str(value).lower()  # or pydantic would take `true` for 1
    if isinstance(value, Path) and not value.is_absolute():
        return locate(os.fspath(value)).absolute()
    if isinstance(value, str) and str not in kinds:
        return _text_as_meant(annotation, kinds, value, locate)
    return value


def _text_as_meant(annotation: Any, kinds: list[Any], text: str, locate: Locate) -> Any:
    allowed, number = choices(annotation), number_in(text)
    if text in allowed:
        return text
    for choice in allowed:
        if isinstance(choice, str) and squashed(choice) == squashed(text):
            return choice
    if number is not None and (int in kinds or float in kinds or number in allowed):
        return number
    if any(get_origin(kind) is tuple for kind in kinds) and re.fullmatch(
        r"[0-9]+( *[xX\xd7] *[0-9]+)+", text
    ):
        return [number_in(size) for size in re.findall("[0-9]+", text)]
    if any(_is_a(kind, Path) for kind in kinds) and text.strip():
        return locate(text).absolute()
    return text


def _is_a(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)
