"""Writes a sweep's rows for other programs, as CSV or JSON Lines."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from tilesim.errors import InputError
from tilesim.outputs import whole_file
from tilesim.reports.wording import as_yaml
from tilesim.text import printable
from tilesim.workload.sweep.dispatch import Row
from tilesim.workload.sweep.task import FIGURES

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def check_exportable(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".jsonl", ".ndjson"):
        raise InputError("usage", f"Cannot tell what to write to {path}: end its name with .csv or .jsonl.")


def export(rows: list[Row], path: Path) -> None:
    as_csv = path.suffix.lower() == ".csv"
    text = _csv(rows) if as_csv else "".join(json.dumps({"schema": 1, **row}) + "\n" for row in rows)
    with whole_file(path) as file:
        file.write(text.encode())


def _csv(rows: list[Row]) -> str:
    records = [_flat(row) for row in rows]
    columns = list(dict.fromkeys(column for record in records for column in record))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record.get(column)) for column in columns] for record in records)
    return text.getvalue()


def _flat(row: Row) -> Row:
    error = row.get("error", {})
    return {
        **row["point"],
        **{name: row.get(name) for name in (*FIGURES, "pareto")},
        "error": error.get("code"),
        "message": error.get("message"),
        **({"warnings": " ".join(each["code"] for each in row["warnings"])} if "warnings" in row else {}),
        **{f"facts.{name}": value for name, value in row.get("facts", {}).items()},
    }


def _cell(value: Any) -> Any:
    if not isinstance(value, str | bool | list | dict):
        return value
    text = printable(value if isinstance(value, str) else as_yaml(value))
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t")
    return f"'{text}" if is_formula else text
