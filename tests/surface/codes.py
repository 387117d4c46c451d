"""Finds in the source the codes of errors. Those of kernels' faults are pinned by their gallery."""

import ast
import re
from pathlib import Path

from tilesim.workload.verification import UNVERIFIABLE, WRONG

ROOT = Path(__file__).parents[2]


def error_codes():
    codes = {UNVERIFIABLE, WRONG}
    for path in [*(ROOT / "tilesim").rglob("*.py"), *(ROOT / "kernels").rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            codes.update(codes_in(node))
    return codes


def codes_in(node):
    match node:
        case ast.Call(ast.Name("check_choice"), [ast.Constant(name), *_]):
            return [f"unknown_{name}"]
        case ast.Call(function, arguments, keywords) if re.search(
            r"(InputError|TilesimError|error|error_at)$", ast.unparse(function)
        ):
            return words_among([*arguments, *(keyword.value for keyword in keywords)])
        case ast.FunctionDef("error", arguments):
            return words_among(arguments.defaults)
        case ast.Dict([ast.Constant("code"), ast.Constant("message")], [code, _]):
            return words_among([code])
    return []


def words_among(nodes):
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return [text for text in texts if text.isidentifier()]
