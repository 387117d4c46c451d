"""Checks a document against a model, and explains the first thing that is wrong with it."""

import functools
import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tilesim.documents.document import Document, KeyPath
from tilesim.documents.spelling import Locate, choices, fields_of, tuple_lengths, type_under
from tilesim.errors import InputError, suggest

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "path": "a file name",
    "list": "a list",
    "tuple": "a list",
    "dict": "a mapping of `key: value`",
    "model": "a mapping of `key: value`",
}
_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}

_brief = reprlib.Repr()
_brief.maxstring, _brief.maxlevel = 80, 2


def validate(model: type[Model], document: Document, locate: Locate | None = None) -> Model:
    """An instance of `model`, or an error with the file, line, key and nearest valid name."""
    try:
        return model.model_validate(document.data, context={"locate": locate or document.locate})
    except ValidationError as failure:
        problems = [(_keys_of(problem, document.data), problem) for problem in failure.errors()]
    keys = _most_telling(problems)
    code, message = _explanation(model, keys, [problem for at, problem in problems if at == keys])
    raise document.error(keys, code, message)


def _keys_of(problem: ErrorDetails, data: Any) -> KeyPath:
    """The problem's place in the data. Pydantic's own also names the members of unions."""
    keys: KeyPath = ()
    for key in problem["loc"]:
        in_list = isinstance(data, list | tuple) and isinstance(key, int) and key < len(data)
        if in_list or (isinstance(data, Mapping) and key in data):
            keys, data = (*keys, key), data[key]
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], str):
        return (*keys, problem["loc"][-1])
    return keys


def _most_telling(problems: list[tuple[KeyPath, ErrorDetails]]) -> KeyPath:
    # A misspelt key also shows as a missing one, and the union member that got deepest is the one meant.
    unknown = [keys for keys, problem in problems if problem["type"] == "extra_forbidden"]
    first = unknown[0] if unknown else problems[0][0]
    return max((keys for keys, _ in problems if keys[: len(first)] == first), key=len)


def _explanation(model: type[BaseModel], keys: KeyPath, problems: list[ErrorDetails]) -> tuple[str, str]:
    for problem in problems:
        if problem["type"] == "extra_forbidden":
            valid = fields_of(functools.reduce(type_under, keys[:-1], model))
            advice = suggest(str(keys[-1]).lower(), valid) if valid else "Nothing can be set here."
            return "unknown_key", f"there is no such key. {advice}"
        if problem["type"] == "missing" and isinstance(problem["loc"][-1], str):
            return "missing_key", "this key is required."
        if cause := problem.get("ctx", {}).get("error"):
            return (cause.code if isinstance(cause, InputError) else "bad_value"), str(cause)

    given, annotation = problems[0]["input"], functools.reduce(type_under, keys, model)
    allowed = [str(choice) for choice in choices(annotation)]
    others = [
        _expectation(problem, annotation)
        for problem in problems
        if problem["type"] not in ("literal_error", "enum")
    ]
    if allowed and not others and given is not None:
        return "bad_value", f"{_brief.repr(given)} is not a choice. {suggest(str(given).lower(), allowed)}"
    expected = " or ".join(dict.fromkeys(others + [f"'{choice}'" for choice in allowed]))
    found = "but it has no value" if given is None else f"not {_brief.repr(given)}"
    return "bad_value", f"expected {expected or 'another value'}, {found}."


def _expectation(problem: ErrorDetails, annotation: Any) -> str:
    kind, context = problem["type"], problem.get("ctx", {})
    for bound, words in _BOUNDS.items():
        if bound in context:
            return f"{words} {context[bound]:,}"
    if kind == "missing":
        lengths = " or ".join(map(str, tuple_lengths(annotation)))
        return f"a list of {lengths} values" if lengths else "a longer list"
    if kind == "too_long":
        return f"at most {context['max_length']} values"
    if kind == "too_short":
        return f"at least {context['min_length']} values"
    if kind == "int_parsing_size":
        return "a smaller number"
    return _EXPECTED.get(kind.partition("_")[0]) or problem["msg"].removeprefix("Input should be ")
