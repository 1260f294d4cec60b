"""Writes tables of columns as a profile."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from whymiss.profile.database import connect, plain_path
from whymiss.profile.layout import table_file, write_manifest
from whymiss.profile.schema import TABLES

_INTEGERS = {"BIGINT": np.int64, "UBIGINT": np.uint64}


class Coded(NamedTuple):
    """A long column of few values: row i holds values[codes[i]]."""

    values: Sequence[object]
    codes: NDArray[np.integer]


Column = NDArray[Any] | Sequence[object] | Coded
Table = Mapping[str, Column]


class Run(NamedTuple):
    """A column or table that is left out is unknown. A column beyond the schema is a count."""

    machine: str
    tables: Mapping[str, Table]


def write_profile(directory: Path, runs: Sequence[Run]) -> None:
    """Fills an empty directory. Raises OSError if it cannot."""
    with connect() as connection, plain_path(directory) as root:
        for number, run in enumerate(runs):
            for name, table in run.tables.items():
                file = Path(root, table_file(number, name))
                file.parent.mkdir(exist_ok=True)
                types = {column: TABLES[name].get(column, "BIGINT") for column in table}
                arrays = {column: _array(table[column], types[column]) for column in table}
                casts = ", ".join(f'"{column}"::{types[column]} AS "{column}"' for column in table)
                connection.register("source", arrays)
                try:
                    connection.execute(
                        f"COPY (SELECT $1::VARCHAR AS machine, $2::BIGINT AS run, {casts} "
                        f"FROM source) TO '{file}' (FORMAT parquet)",
                        [_valid(run.machine), number],
                    )
                except duckdb.IOException as error:
                    raise OSError(str(error).rpartition(": ")[2]) from error
    common = [name for name in runs[0].tables if all(name in run.tables for run in runs)]
    write_manifest(directory, common)


def _array(column: Column, sql_type: str) -> NDArray[Any]:
    if isinstance(column, Coded):
        return _array(column.values, sql_type).take(column.codes)
    if isinstance(column, np.ndarray):
        return column
    if sql_type in _INTEGERS:
        # As objects, their type would be guessed from a sample and could prove too narrow.
        numbers = [value or 0 for value in column]
        nulls = [value is None for value in column]
        return np.ma.MaskedArray(np.array(numbers, _INTEGERS[sql_type]), nulls)
    return np.fromiter(map(_valid, column), object, len(column))


def _valid(value: object) -> object:
    """File names and arguments need not be UTF-8, but Parquet's text must be."""
    if isinstance(value, list):
        return [_valid(element) for element in value]
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return value
