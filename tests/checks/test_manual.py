import ast
import re
from pathlib import Path

from gallery import FAULTS

ROOT = Path(__file__).parents[2]


def codes_raised():
    """The literal first arguments of every call that makes a KernelError."""
    for path in (ROOT / "tilesim").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            makes_one = isinstance(call, ast.Call) and re.search(
                r"(fault|Finding|Misuse|KernelError)$", ast.unparse(call.func)
            )
            first = (
                call.args[0] if makes_one and "default" not in ast.unparse(call.func) and call.args else None
            )
            if isinstance(first, ast.Constant) and re.fullmatch(r"\w+", str(first.value)):
                yield first.value


def test_every_code_is_listed():
    page = (ROOT / "docs" / "reference" / "faults.md").read_text(encoding="utf-8")
    rows = {
        code
        for cell in re.findall(r"^- (`[^:]*):", page, re.MULTILINE)
        for code in re.findall(r"`(\w+)`", cell)
    }
    assert rows == {*codes_raised(), *(fault.code for fault in FAULTS.values())}
