"""What a suite file may hold. Each type's description is what a user who breaks it is told."""

import difflib
from collections.abc import Collection, Iterator
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta

from kerntax.model.errors import InputError
from kerntax.model.placeholders import BUILT_IN, NAME

MAX_TEXT = 64 << 10
MAX_VALUE = 4096
_CHOICES_LISTED = 20
_NO_NUL = r"\A[^\0]*\Z"

_Word = Annotated[str, Meta(max_length=MAX_TEXT, pattern=_NO_NUL)]
_NotBlank = Annotated[str, Meta(max_length=MAX_TEXT, pattern=r"\A\s*+[^\s\0][^\0]*\Z")]
_Scalar = (
    Annotated[str, Meta(max_length=MAX_VALUE, pattern=_NO_NUL)]
    | Annotated[int, Meta(gt=-(2**62), lt=2**62)]
    | Annotated[float, Meta(gt=-(2**62), lt=2**62)]
    | bool
)
_Scalars = Annotated[tuple[_Scalar, ...], Meta(min_length=1)]

_SIZE = f"at most {MAX_TEXT:,} characters, none of them NUL"
_SCALAR = f"text (at most {MAX_VALUE:,} characters, no NUL), an ordinary number, true or false"
_TABLE = Meta(description="must be a table, such as { name = ... }")

Text = Annotated[_NotBlank, Meta(description=f"must be text in quotes, not empty, and {_SIZE}")]
Flag = Annotated[bool, Meta(description="must be true or false, without quotes")]
Number = Annotated[_Scalar | None, Meta(description="must be a number, or a placeholder in quotes")]
Command = Annotated[
    _NotBlank | Annotated[tuple[_Word | int | float | bool, ...], Meta(min_length=1)],
    Meta(description=f'must be given, as ["program", "argument"] or a shell line of {_SIZE}'),
]
Placeholder = Annotated[
    str,
    Meta(pattern=rf"(?a)\A(?!({'|'.join(BUILT_IN)})\Z){NAME.pattern}\Z"),
    Meta(description="is a built-in placeholder, or not all letters, digits and _: rename it"),
]
_Variable = Annotated[
    str,
    Meta(pattern=rf"(?a)\A{NAME.pattern}\Z"),
    Meta(description="cannot be a variable: use letters, digits and _"),
]
_FileName = Annotated[str, Meta(description="must be a file's name")]
_FileText = Annotated[
    _Word, Meta(description=f"must be text of {_SIZE}. Put a file's name in quotes if it has a dot")
]
_One = Annotated[_Scalar, Meta(description=f"must be {_SCALAR}. Lists go in sweep")]
_Several = Annotated[_Scalars, Meta(description="must be a list of values, such as [1, 2, 4]")]
_Either = Annotated[_Scalar | _Scalars, Meta(description=f"must be {_SCALAR}, or a list of them")]

Values = Annotated[dict[Placeholder, _One], _TABLE]
Sweep = Annotated[dict[Placeholder, _Several], _TABLE]
QuickValues = Annotated[dict[Placeholder, _Either], _TABLE]
Environment = Annotated[dict[_Variable, _One], _TABLE]
Files = Annotated[dict[_FileName, _FileText], _TABLE]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table. What its keys' types cannot say, it raises as a ValueError when it is made."""


_Table = TypeVar("_Table", bound=Table)


def read_table(items: dict[str, Any], kind: type[_Table], place: str) -> _Table:
    """`place` names the file and the workload in an error."""
    try:
        return msgspec.convert(items, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {next(_table_faults(items, kind, ''), error)}") from None


def suggest(word: str, choices: Collection[str]) -> str:
    """A remedy for a name that is not among `choices`."""
    if close := difflib.get_close_matches(word[:100], choices, 1):
        return f"Did you mean {close[0]!r}?"
    more = ", ..." if len(choices) > _CHOICES_LISTED else ""
    return f"Choose from {', '.join(list(choices)[:_CHOICES_LISTED])}{more}."


def _table_faults(items: dict[str, Any], kind: type[Table], prefix: str) -> Iterator[str]:
    """msgspec's own message has no remedy, and does not say which entry of a table is wrong."""
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    for key in items:
        if key not in fields:
            yield f"{prefix}{key[:100]} is not a key here. {suggest(key, fields)}"
    for key, field in fields.items():
        if key in items:
            yield from _faults(items[key], field.type, prefix + key)
        elif field.required:
            yield f'{prefix}{key} is missing: add {key} = "..."'


def _faults(value: object, declared: Any, key: str) -> Iterator[str]:
    """The innermost fault comes first."""
    plain, *_, rule = get_args(declared)
    if get_origin(plain) is dict and isinstance(value, dict):
        for entry in value.items():
            for half, kind in zip(entry, get_args(plain), strict=True):
                yield from _faults(half, kind, f"{key}.{entry[0][:100]}")
    elif get_origin(plain) is list and isinstance(value, list):
        for table in (item for item in value if isinstance(item, dict)):
            yield from _table_faults(table, get_args(plain)[0], f"{key}.")
    try:
        msgspec.convert(value, declared)
    except msgspec.ValidationError:
        yield f"{key} {rule.description}"
