"""Declare and fill JSON types without repeating the fields of the analysis's own dataclasses."""

from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

if TYPE_CHECKING:  # `status` and `flame` start faster without it
    import pandas as pd

_Shape = TypeVar("_Shape", bound=msgspec.Struct)


def fields_of(*sources: Any, without: Collection[str] = ()) -> Any:
    """A base class that has the fields of these dataclasses."""
    kept = [(f.name, f.type) for one in sources for f in fields(one) if f.name not in without]
    return msgspec.defstruct("Fields", kept)


def filled(shape: type[_Shape], *sources: object, **given: object) -> _Shape:
    """A `shape` with the `given` fields, and each other one from the first source that has it."""
    values = ChainMap(given, *(dict(s) if isinstance(s, Mapping) else vars(s) for s in sources))
    return shape(**{name: values[name] for name in shape.__struct_fields__ if name in values})


def builtins_of(value: object) -> Any:
    """`value` as dicts, lists, tuples and Python's own numbers and strings."""
    return msgspec.to_builtins(value, enc_hook=lambda numpy_scalar: numpy_scalar.item())


def rows_of(shape: type[_Shape], table: "pd.DataFrame") -> list[_Shape]:
    return [filled(shape, row) for row in records(table)]


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """A table's rows, with None for what is missing, and whole numbers as integers."""
    return [{str(k): _cell(v) for k, v in row.items()} for row in table.to_dict("records")]


def _cell(value: object) -> object:
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    return value
