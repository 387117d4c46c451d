"""Names and values as the reports show them."""

import json
import re
from typing import Any

_CAPITALS = {"l1": "L1", "dram": "DRAM", "noc": "NoC"}


def as_yaml(value: Any) -> str:
    """A value on one line, as a person would type it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    is_plain = isinstance(value, str) and re.fullmatch(r"(?!(?i:true|false|null)$)([^\W\d]|/)[\w./-]*", value)
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def label(name: str) -> str:
    """A snake_case name in words."""
    return " ".join(_CAPITALS.get(word, word) for word in name.split("_"))


def shown(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"
    return value if isinstance(value, str) else as_yaml(value)
