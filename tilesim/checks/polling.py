"""Telling a look at a flag from a racy load.

Both read a word that another kernel is about to write, and a poll that succeeds at once looks just like
the bug. Only the source can tell them apart whatever the timing: a poll sits in a loop that can end early.
"""

import ast
import inspect
import textwrap
from functools import lru_cache
from types import CodeType

from tilesim.checks.clocks import Access

FLAG_BYTES = 64  # the most that a transfer can move and still count as a flag, or as a look at one


def may_poll(access: Access) -> bool:
    kernel = inspect.unwrap(getattr(access.job.kernel, "func", access.job.kernel))
    return _has_open_loop(access.site[0]) or _has_open_loop(getattr(kernel, "__code__", access.site[0]))


@lru_cache(256)
def _has_open_loop(code: CodeType) -> bool:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):
        return True
    loops = [node for node in ast.walk(tree) if isinstance(node, ast.For | ast.While)]
    inside = (node for loop in loops for node in ast.walk(loop))
    return any(isinstance(node, ast.While | ast.Break | ast.Return) for node in inside)
