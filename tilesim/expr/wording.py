"""Writes an operation the way a person would have, for reports and errors."""

import re

from tilesim.expr.operations import BINARY

_SYMBOLS = {op: each.symbol for op, each in BINARY.items() if each.symbol} | {"matmul": "@"}
_STRENGTHS = {"+": 1, "-": 1, "*": 2, "/": 2, "@": 2}
_TIGHTEST = 3
_LONGEST = 90


def phrase(op: str, operands: list[str]) -> str:
    """The operation on operands that are already in words. The longest of them may be left out."""
    text = _written(op, operands)
    if len(text) <= _LONGEST or set(operands) == {"..."}:
        return text
    longest = max(operands, key=lambda operand: (operand != "...", len(operand)))
    return phrase(op, ["..." if operand == longest else operand for operand in operands])


def _written(op: str, operands: list[str]) -> str:
    if op in _SYMBOLS:
        strength = _STRENGTHS[_SYMBOLS[op]]
        return f"{_bound(operands[0], strength)} {_SYMBOLS[op]} {_bound(operands[1], strength + 1)}"
    if op == "transpose":
        return f"{_bound(operands[0], _TIGHTEST)}.T"
    return f"{op}({', '.join(operands)})"


def _bound(text: str, strength: int) -> str:
    """In brackets, unless every operator outside its own brackets binds at least that strongly."""
    outer, removed = text, 1
    while removed:
        outer, removed = re.subn(r"\([^()]*\)", "", outer)
    weakest = min((_STRENGTHS[symbol] for symbol in re.findall(r" ([-+*/@]) ", outer)), default=_TIGHTEST)
    return f"({text})" if weakest < strength else text
