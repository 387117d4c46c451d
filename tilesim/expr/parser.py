"""Reads an expression. Python's parser gives a syntax tree, which is walked here and never run."""

import ast
import inspect
import math
import re
import textwrap
import warnings
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilesim import limits
from tilesim.errors import InputError, suggest
from tilesim.expr import functions as library
from tilesim.expr.builder import Matrix, binary, fold, power, product, require_matrix, unary
from tilesim.expr.inputs import matrix
from tilesim.expr.operations import BINARY, UNARY

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
_MODULES = ("np", "numpy", "math", "expr")
_CONSTANTS = {"pi": math.pi, "inf": math.inf}
_SHOWN_AROUND = 50  # characters, each side of a fault

Scope = ChainMap[str, Any]


def parse(text: str, inputs: Mapping[str, Any], *, functions: Mapping[str, str] | None = None) -> Matrix:
    """The matrix that `text` describes. `inputs` maps its names to matrices, data for `matrix`, or numbers.

    `functions` maps signatures such as "swish(x, beta=1)" to their bodies. Lines of `name = ...` and
    `def` may come before the expression. Nothing in the text is ever run as Python.
    """
    scope: Scope = ChainMap({name: _input(name, value) for name, value in inputs.items()})
    walker = _Walker()
    for signature, body in (functions or {}).items():
        if not re.fullmatch(r"\s*\w+\s*\(.*\)\s*", signature):
            raise InputError("bad_expression", f"A function is named as in 'f(x, y)', not {signature!r}.")
        source = _Source(
            f"def {signature.strip()}:\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}"
        )
        walker.define(source.statements[0], source, scope)
    source = _Source(textwrap.dedent(text).strip())
    return require_matrix(walker.run(source.statements, source, scope.new_child()), "An expression")


def _input(name: str, value: Any) -> Matrix | float:
    if isinstance(value, Matrix):
        return value
    return float(value) if isinstance(value, int | float) else matrix(value, name)


class _PlacedError(InputError):
    """An error that already points at its place in the text."""


class _Source:
    def __init__(self, text: str) -> None:
        self._lines = text.splitlines() or [""]
        try:
            with warnings.catch_warnings(action="ignore"):
                self.statements = ast.parse(text).body
        except SyntaxError as error:
            problem = f"The expression cannot be read: {error.msg}."
            if "too many nested" in error.msg:
                raise _too_deep() from None
            if re.match(r"\s*\w+\(.*\)\s*=[^=]", error.text or ""):
                problem = "Define a function as `def f(x): return ...`."
            start = (error.offset or 1) - 1
            raise self._error("bad_expression", problem, error.lineno or 1, start, start + 1) from None
        except (RecursionError, MemoryError):  # how Python's parser refuses a tree that is too deep
            raise _too_deep() from None
        except ValueError as error:
            raise InputError("bad_expression", f"The expression cannot be read: {error}.") from None
        if not self.statements:
            raise InputError("bad_expression", "The expression is empty.")

    def error_at(self, node: ast.expr | ast.stmt, code: str, problem: str) -> InputError:
        line = self._lines[node.lineno - 1].encode()  # the tree counts bytes
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        start, stop = (len(line[:offset].decode(errors="ignore")) for offset in (node.col_offset, end))
        return self._error(code, problem, node.lineno, start, stop)

    def _error(self, code: str, problem: str, line: int, start: int, stop: int) -> InputError:
        text = self._lines[min(line, len(self._lines)) - 1]
        first, stop = max(0, start - _SHOWN_AROUND), min(stop, start + _SHOWN_AROUND)
        marks = " " * (start - first) + "^" * max(1, stop - start)
        return _PlacedError(code, f"{problem}\n  {text[first : stop + _SHOWN_AROUND]}\n  {marks}")


@dataclass(frozen=True)
class _Definition:
    signature: inspect.Signature
    body: list[ast.stmt]
    source: _Source
    scope: Scope


class _Walker:
    def __init__(self) -> None:
        self._depth = 0
        self._terms = 0
        self._inlining: list[_Definition] = []

    def run(self, statements: list[ast.stmt], source: _Source, scope: Scope) -> Any:
        """The value of the last statement. Those before it give names."""
        for statement in statements[:-1]:
            self.define(statement, source, scope)
        match statements[-1]:
            case ast.Expr(value) | ast.Return(ast.expr() as value) | ast.Assign([ast.Name()], value):
                return self._value(value, source, scope)
        raise source.error_at(statements[-1], "bad_expression", "The last line must be an expression.")

    def define(self, statement: ast.stmt, source: _Source, scope: Scope) -> None:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Lambda(arguments, body)):
                scope[name] = self._definition(arguments, [ast.Expr(body)], statement, source, scope)
            case ast.Assign([ast.Name(name)], value):
                scope[name] = self._value(value, source, scope)
            case ast.FunctionDef(name=name, args=arguments, body=lines, decorator_list=[]):
                scope[name] = self._definition(arguments, lines, statement, source, scope)
            case _:
                problem = "Only `name = ...` and `def` can come before the expression."
                raise source.error_at(statement, "bad_expression", problem)

    def _definition(
        self, arguments: ast.arguments, body: list[ast.stmt], place: ast.stmt, source: _Source, scope: Scope
    ) -> _Definition:
        names = [argument.arg for argument in arguments.args]
        unusual = arguments.posonlyargs or arguments.vararg or arguments.kwonlyargs or arguments.kwarg
        if unusual or len(set(names)) < len(names):
            raise source.error_at(place, "bad_expression", "A function takes plain, distinct parameters.")
        defaults = [inspect.Parameter.empty] * (len(names) - len(arguments.defaults))
        defaults += [self._value(default, source, scope) for default in arguments.defaults]
        parameters = [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)
            for name, default in zip(names, defaults, strict=True)
        ]
        return _Definition(inspect.Signature(parameters), body, source, scope)

    def _value(self, node: ast.expr, source: _Source, scope: Scope) -> Any:
        self._depth += 1
        self._terms += 1
        limits.EXPRESSION_DEPTH.check(self._depth - 1, "The depth of the expression")
        limits.EXPRESSION_TERMS.check(self._terms, "The number of terms, with functions inlined,")
        try:
            return self._meaning(node, partial(self._value, source=source, scope=scope), scope)
        except _PlacedError:
            raise
        except InputError as error:
            raise source.error_at(node, error.code, error.message) from None
        finally:
            self._depth -= 1

    def _meaning(self, node: ast.expr, value_of: Callable[[ast.expr], Any], scope: Scope) -> Any:
        match node:
            case ast.Constant(bool() | str() | None as constant):
                return constant
            case ast.Constant(int() | float() as number):
                return float(number) if number < 2**1023 else math.inf
            case ast.Name(name):
                return _variable(name, scope)
            case ast.UnaryOp(ast.UAdd(), operand):
                return value_of(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return _elementwise("negative", value_of(operand))
            case ast.BinOp(left, ast.MatMult(), right):
                return product(value_of(left), value_of(right))
            case ast.BinOp(left, ast.Pow(), right):
                return _power(value_of(left), value_of(right))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return _elementwise(_OPERATORS[type(operator)], value_of(left), value_of(right))
            case ast.Attribute(ast.Name(module), name) if module in _MODULES and name in _CONSTANTS:
                return _CONSTANTS[name]
            case ast.Attribute(owner, "T"):
                return library.transpose(value_of(owner))
            case ast.Subscript(ast.Attribute(owner, "shape"), position):
                return _side(value_of(owner), value_of(position))
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name) as callee, arguments, keywords):
                if isinstance(callee, ast.Attribute) and not _is_module(callee.value, scope):
                    arguments = [callee.value, *arguments]
                named = {str(keyword.arg): value_of(keyword.value) for keyword in keywords}
                return self._call(name, [value_of(argument) for argument in arguments], named, scope)
            case ast.BinOp(op=ast.BitXor()):
                raise InputError("bad_expression", "Write a power with **.")
        raise InputError(
            "bad_expression", "An expression has only names, numbers, + - * / @ **, .T and function calls."
        )

    def _call(self, name: str, arguments: list[Any], named: dict[str, Any], scope: Scope) -> Any:
        defined = {key: value for key, value in scope.items() if isinstance(value, _Definition)}
        function = defined.get(name) or _LIBRARY.get(name)
        if function is None:
            raise InputError(
                "bad_expression", f"There is no function '{name}'. {suggest(name, [*defined, *_LIBRARY])}"
            )
        if not isinstance(function, _Definition):
            if named.pop("keepdims", True) is not True:
                raise InputError("bad_expression", "Every value is a matrix, so keepdims is always True.")
            named = {"axis" if key == "dim" else key: value for key, value in named.items()}
            return function(*_bind(name, inspect.signature(function), arguments, named).values())
        if function in self._inlining:
            raise InputError("bad_expression", f"{name} calls itself, so it cannot be inlined.")
        inner = function.scope.new_child(_bind(name, function.signature, arguments, named))
        self._inlining.append(function)
        result = self.run(function.body, function.source, inner)
        self._inlining.pop()
        return result


def _bind(
    name: str, signature: inspect.Signature, arguments: list[Any], named: dict[str, Any]
) -> dict[str, Any]:
    try:
        bound = signature.bind(*arguments, **named)
    except TypeError as error:
        raise InputError("bad_expression", f"{name}({', '.join(signature.parameters)}): {error}.") from None
    bound.apply_defaults()
    return bound.arguments


def _variable(name: str, scope: Scope) -> Any:
    values = {key: value for key, value in scope.items() if not isinstance(value, _Definition)}
    if name in values or name in _CONSTANTS:
        return (_CONSTANTS | values)[name]
    if name in scope or name in _LIBRARY:
        raise InputError("bad_expression", f"{name} is a function: call it, as in {name}(x).")
    raise InputError(
        "bad_expression", f"There is no input '{name}'. {suggest(name, values) if values else ''}"
    )


def _is_module(node: ast.expr, scope: Scope) -> bool:
    return isinstance(node, ast.Name) and node.id in _MODULES and node.id not in scope


def _elementwise(op: str, *operands: Any) -> Matrix | float:
    if all(isinstance(operand, float) for operand in operands):
        return fold(op, *operands)
    return unary(op, *operands) if op in UNARY else binary(op, *operands)


def _power(base: Any, exponent: Any) -> Matrix | float:
    if not (isinstance(base, float) and isinstance(exponent, float)):
        return power(base, exponent)
    try:
        return math.pow(base, exponent)
    except (ValueError, OverflowError):
        raise InputError("bad_expression", f"{base:g} ** {exponent:g} is not a finite real number.") from None


def _side(x: Any, position: Any) -> float:
    if position not in (0, 1, -1, -2):
        raise InputError("bad_expression", "A shape has two sides, shape[0] and shape[1].")
    return float(require_matrix(x, ".shape").shape[int(position)])


def _too_deep() -> InputError:
    limit = limits.EXPRESSION_DEPTH
    return InputError(
        "limit_exceeded", f"The expression is deeper than the limit {limit.name} of {limit.most}."
    )


def _library() -> dict[str, Callable[..., Any]]:
    def of_one(op: str) -> Callable[..., Any]:
        return lambda x: _elementwise(op, x)

    def of_two(op: str) -> Callable[..., Any]:
        return lambda x, y: _elementwise(op, x, y)

    def along(function: Callable[..., Matrix], axis: int) -> Callable[..., Any]:
        return lambda x: function(x, axis)

    table = {op: of_one(op) for op in UNARY} | {op: of_two(op) for op in BINARY}
    table |= {"matmul": product, "power": _power, "transpose": library.transpose, "softmax": library.softmax}
    for function in (library.sum, library.max, library.min, library.mean):
        table[function.__name__] = function
        for prefix, axis in {"row": 1, "col": 0, "column": 0}.items():
            for joint in ("_", ""):
                table[f"{prefix}{joint}{function.__name__}"] = along(function, axis)
    aliases = {
        "reciprocal": "recip",
        "neg": "negative",
        "subtract": "sub",
        "multiply": "mul",
        "divide": "div",
    }
    return table | {alias: table[name] for alias, name in (aliases | {"dot": "matmul"}).items()}


_LIBRARY = _library()
