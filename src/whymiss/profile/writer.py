"""Writes tables of columns as a profile."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from whymiss.mpi import Rank
from whymiss.profile.database import connect, plain_path, use_threads
from whymiss.profile.layout import run_directory, write_contents, write_manifest
from whymiss.profile.schema import TABLES

_INTEGERS = {"BIGINT": np.int64, "UBIGINT": np.uint64}
_SAMPLE_ROWS = "sample_rows"
_WORTH_A_LIST = 1000  # rows for each value; DuckDB is slow to bind a list, but quick to index it
_ROW_GROUP = 16_384  # rows; a whole group is in memory while it is written or read
_AS_DIFFERENCES = "PARQUET_VERSION v2, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0"


class Coded(NamedTuple):
    """A long column of few values: row i holds values[codes[i]]."""

    values: Sequence[object]
    codes: NDArray[np.integer]


Column = NDArray[Any] | Sequence[object] | Coded
Table = Mapping[str, Column]


class Run(NamedTuple):
    """A column or table that is left out is unknown. One beyond the schema holds numbers."""

    machine: str
    tables: dict[str, Table]
    rank: Rank | None = None


def write_profile(directory: Path, runs: Sequence[Run]) -> None:
    """Fills an empty directory. Raises OSError if it cannot."""
    with _connect() as connection, plain_path(directory) as root:
        machines = list(dict.fromkeys(run.machine for run in runs))
        for number, run in enumerate(runs):
            if run.rank:  # ranks save apart, so each must know its number alone
                number = machines.index(run.machine) * run.rank.job.size + run.rank.number
            with _run_folder(root, number, run.tables.get(_SAMPLE_ROWS, {})) as folder:
                _write_run(connection, folder, number, run)
    write_manifest(directory, ["runs"], runs[0].rank.job if runs[0].rank else None)


def write_samples_first(directory: Path, sample_rows: Table, tabulate: Callable[[], Run]) -> None:
    """Likewise for one run, which is worked out while those of its rows are being written."""
    with (
        _connect() as connection,
        plain_path(directory) as root,
        _run_folder(root, 0, sample_rows) as folder,
    ):
        _write_run(connection, folder, 0, tabulate())
    write_manifest(directory, ["runs"])


def _connect() -> duckdb.DuckDBPyConnection:
    """To keep rows in order, several threads would hold most of a table in memory."""
    connection = connect()
    use_threads(connection, many=False)
    return connection


def _length(table: Table) -> int:
    column = next(iter(table.values()), ())
    return len(column.codes if isinstance(column, Coded) else column)


@contextmanager
def _run_folder(root: str, number: int, sample_rows: Table) -> Iterator[Path]:
    """The rows of samples take as long as all the rest, and get a thread of their own."""
    folder = root / run_directory(number)
    folder.mkdir()
    if not _length(sample_rows):
        yield folder
        return
    with connect() as other, ThreadPoolExecutor(1) as pool:
        aside = pool.submit(_write_table, other, folder, _SAMPLE_ROWS, sample_rows, [None, number])
        yield folder
        aside.result()


def _write_run(connection: duckdb.DuckDBPyConnection, folder: Path, number: int, run: Run) -> None:
    """All but its rows of samples."""
    constants = [_valid(run.machine), number, run.rank and run.rank.number]
    tables = {name: table for name, table in run.tables.items() if _length(table)}
    for name in tables.keys() - {_SAMPLE_ROWS}:
        _write_table(connection, folder, name, tables[name], constants)
    write_contents(folder, list(tables))


def _write_table(
    connection: duckdb.DuckDBPyConnection,
    folder: Path,
    name: str,
    table: Table,
    constants: list[object],
) -> None:
    parameters = list(constants)
    arrays, selected = {}, []
    for key, column in table.items():
        sql_type = TABLES.get(name, {}).get(key) or _number_type(column)
        if isinstance(column, Coded) and len(column.codes) > _WORTH_A_LIST * len(column.values):
            parameters.append(_valid(list(column.values)))
            arrays[key] = column.codes
            selected.append(f'(${len(parameters)}::{sql_type}[])["{key}" + 1] AS "{key}"')
        else:
            arrays[key] = _array(column, sql_type)
            selected.append(f'"{key}"::{sql_type} AS "{key}"')
    run = "$1::VARCHAR AS machine, $2::BIGINT AS run, $3::BIGINT AS mpi_rank"
    options = "FORMAT parquet"
    if name == _SAMPLE_ROWS:  # millions of rows; a name in each would double the time
        run, parameters = "$1::BIGINT AS run", constants[1:2]
        options += ", " + _AS_DIFFERENCES
    else:
        options += f", ROW_GROUP_SIZE {_ROW_GROUP}"
    connection.register("source", arrays)
    try:
        connection.execute(
            f"COPY (SELECT {run}, {', '.join(selected)} FROM source) "
            f"TO '{folder}/{name}.parquet' ({options})",
            parameters,
        )
    except duckdb.IOException as error:
        cause = str(error).rpartition(": ")[2].partition('"')[0]  # it may come wrapped in JSON
        raise OSError(cause) from error


def _number_type(column: Column) -> str:
    values = column.values if isinstance(column, Coded) else column
    if isinstance(values, np.ndarray):
        return "DOUBLE" if values.dtype.kind == "f" else "BIGINT"
    return "DOUBLE" if any(isinstance(value, float) for value in values) else "BIGINT"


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
