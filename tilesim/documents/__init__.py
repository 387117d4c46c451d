"""YAML as people type it: read with line numbers, and checked against a model with clear messages."""

from tilesim.documents.document import Document, KeyPath, Origin, dotted
from tilesim.documents.reading import parse_value, read_document
from tilesim.documents.spelling import Locate, as_meant
from tilesim.documents.validation import validate

__all__ = [
    "Document",
    "KeyPath",
    "Locate",
    "Origin",
    "as_meant",
    "dotted",
    "parse_value",
    "read_document",
    "validate",
]
