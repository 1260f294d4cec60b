"""Opens a profile as SQL views."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from whymiss.errors import WhymissError
from whymiss.profile.database import connect, plain_path
from whymiss.profile.layout import own_entries, read_manifest
from whymiss.profile.schema import TABLES, VERSION

Row = dict[str, Any]

_BATCH = 4096


class Profile:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        names, rows = self.stream(sql, parameters)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def stream(
        self, sql: str, parameters: Sequence[object] = ()
    ) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """The names of the columns, and the rows as they come."""
        result = self._connection.execute(sql, parameters)
        if result is None:  # what DuckDB answers to blanks and comments
            raise WhymissError("The query is empty; try 'SELECT * FROM costs LIMIT 5'.")
        batches = iter(lambda: result.fetchmany(_BATCH), [])
        names = [column[0] for column in result.description]
        return names, (row for batch in batches for row in batch)


@contextmanager
def open_profile(path: Path) -> Iterator[Profile]:
    files = _table_files(path)
    with connect() as connection, plain_path(path) as root:
        try:
            for table in dict.fromkeys([*TABLES, *files]):
                connection.execute(_view(table, [f"{root}/{file}" for file in files[table]]))
            yield Profile(connection)
        except (duckdb.Error, UnicodeDecodeError) as error:
            cause = str(error).splitlines()[0].replace(f"{root}/", "")
            raise _damaged(path, cause) from None


def _table_files(path: Path) -> dict[str, list[Path]]:
    try:
        if not path.exists():
            raise WhymissError(f"There is no profile {path}; `whymiss run` writes one.")
        manifest = read_manifest(path)
        if manifest is None:
            raise WhymissError(f"{path} is not a profile; name a directory that whymiss wrote.")
        entries = own_entries(path)
    except OSError as error:
        raise WhymissError(f"Cannot read {path}: {error.strerror}; check its path.") from None
    version, required = manifest
    if version > VERSION:
        raise WhymissError(f"{path} is in format {version}, which is too new; upgrade whymiss.")
    files = defaultdict(list)
    for entry in entries:
        if entry.suffix == ".parquet":
            files[entry.stem].append(entry)
    runs = sum(entry.suffix == "" for entry in entries)
    for table in required:
        if len(files[table]) < max(runs, 1):
            raise _damaged(path, f"{table}.parquet is missing")
    return files


def _view(table: str, files: list[str]) -> str:
    """The schema's columns come first, in an empty branch that supplies any that are missing."""
    branches = []
    if table in TABLES:
        columns = ", ".join(f'NULL::{type_} AS "{name}"' for name, type_ in TABLES[table].items())
        branches.append(f"SELECT {columns} WHERE false")
    if files:
        branches.append(f"SELECT * FROM read_parquet({files}, union_by_name = true)")
    return f'CREATE TEMPORARY VIEW "{table}" AS ' + " UNION ALL BY NAME ".join(branches)


def _damaged(path: Path, cause: str) -> WhymissError:
    return WhymissError(f"{path} is damaged ({cause}); copy it again or repeat the run.")
