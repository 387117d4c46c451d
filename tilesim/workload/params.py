"""The base of a workload's parameters, and the types that many workloads share."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, field_validator

from tilesim.documents import as_meant
from tilesim.numerics import fidelity_named, format_named


class Params(BaseModel):
    """The base of a workload's parameters: a pydantic model that reads what people type.

    Unknown keys are refused. A `Literal` matches in any case, with `-` for `_`; a number may be quoted
    or written as `256.0` or `1e3`; a `Path` is relative to the YAML file and may start with `~`.
    A string under a field is its description, which `tilesim list` shows.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        validate_default=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        protected_namespaces=(),
    )

    @field_validator("*", mode="before")
    @classmethod
    def _respell(cls, value: Any, info: ValidationInfo) -> Any:
        locate = (info.context or {}).get("locate", lambda written: Path(os.path.expanduser(written)))
        return as_meant(cls.model_fields[str(info.field_name)].annotation, value, locate)


_AS_FORMAT_NAME = BeforeValidator(lambda written: format_named(written).name)

NumberFormat = Annotated[
    Literal[
        "float32",
        "bfloat16",
        "float16",
        "bfloat8_b",
        "bfloat4_b",
        "int32",
        "uint32",
        "uint16",
        "int8",
        "uint8",
    ],
    _AS_FORMAT_NAME,
]
"""A parameter that names a number format. Usual spellings such as `BF16` become the full name."""

FloatFormat = Annotated[Literal["float32", "bfloat16", "float16", "bfloat8_b", "bfloat4_b"], _AS_FORMAT_NAME]
"""A `NumberFormat` that is not an integer format."""

MathFidelity = Annotated[Literal["LoFi", "HiFi2", "HiFi3", "HiFi4"], BeforeValidator(fidelity_named)]
"""A parameter that names a math fidelity, in any case."""
