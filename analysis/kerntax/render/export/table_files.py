"""Write the pieces of a table as one CSV or Parquet file."""

import csv
from collections.abc import Callable, Iterable
from typing import BinaryIO

import pandas as pd

from kerntax.model.units import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(stream: BinaryIO, pieces: Iterable[pd.DataFrame]) -> None:
    """Text is quoted and on one line, and a spreadsheet will not run it as a formula."""
    for number, piece in enumerate(pieces):
        if not number:
            stream.write(f"{','.join(piece.columns)}\n".encode())
        _with_text(piece, _inert).to_csv(
            stream, header=False, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
        )


def write_parquet(stream: BinaryIO, pieces: Iterable[pd.DataFrame]) -> None:
    """Text is kept exactly, unless it is not UTF-8."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    tables = (
        pa.Table.from_pandas(_with_text(piece, _encodable), preserve_index=False)
        for piece in pieces
    )
    first = next(tables)
    with ParquetWriter(stream, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _with_text(table: pd.DataFrame, reword: Callable[[str], str]) -> pd.DataFrame:
    changed = {}
    for column in table.select_dtypes(exclude=["number", "bool"]):
        codes, words = pd.factorize(table[column], use_na_sentinel=False)
        reworded = pd.array([reword(str(word)) for word in words], dtype="string")
        changed[str(column)] = reworded[codes]
    return table.assign(**changed)


def _inert(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _encodable(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
