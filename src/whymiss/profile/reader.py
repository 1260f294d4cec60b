"""Opens a profile as SQL views."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from whymiss.errors import WhymissError
from whymiss.mpi import MAX_RANKS
from whymiss.profile.database import connect, plain_path, use_threads
from whymiss.profile.layout import (
    Manifest,
    irregular_entry,
    read_contents,
    read_manifest,
    run_directory,
    run_numbers,
    table_files,
)
from whymiss.profile.metrics import METRIC_VIEWS
from whymiss.profile.sample_views import JOINED_SAMPLES
from whymiss.profile.schema import TABLES, VERSION
from whymiss.profile.views import VIEWS

Row = dict[str, Any]
Parameters = Sequence[object] | Mapping[str, object]

_BATCH = 4096
_SMALL = 1 << 20  # bytes
_OFTEN_READ = "costs", "objects", "runs"  # by the summary
_SOURCE = re.compile(r"(?:FROM|JOIN) (\w+)")


class Profile:
    def __init__(
        self,
        path: Path,
        connection: duckdb.DuckDBPyConnection,
        views: dict[str, str],
        stored: Collection[str],
        missing_ranks: list[int],
        is_small: bool,
        loaded: Collection[str],
    ) -> None:
        """The views that are to be `loaded` are read into memory when first used."""
        self.is_small = is_small  # so that a query's time goes on planning it
        self._loaded = loaded
        self.path, self._connection = path, connection
        self.views = list(views)
        self._undefined = views
        self._stored = stored
        self.missing_ranks = missing_ranks

    def stores(self, table: str) -> bool:
        """Whether any run has rows in it."""
        return table in self._stored

    def machines(self) -> list[str]:
        """In the order in which they were given."""
        runs = self.rows("SELECT machine FROM runs GROUP BY machine ORDER BY min(run)")
        return [run["machine"] for run in runs]

    def is_partial(self) -> bool:
        return bool(self.missing_ranks or self.rows("SELECT 1 FROM runs WHERE partial"))

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        names, rows = self.stream(sql, parameters)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def arrays(self, sql: str, parameters: Parameters = ()) -> dict[str, Any]:
        """A NumPy array for each column, masked where it is NULL."""
        return self.execute(sql, parameters).fetchnumpy()

    def stream(
        self, sql: str, parameters: Parameters = ()
    ) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """The names of the columns, and the rows as they come."""
        result = self.execute(sql, parameters)
        batches = iter(lambda: result.fetchmany(_BATCH), [])
        names = [column[0] for column in result.description]
        return names, (row for batch in batches for row in batch)

    def arrow(self, sql: str, parameters: Parameters = ()) -> Any:
        self.define(_SOURCE.findall(sql))
        relation = self._connection.sql(sql, params=parameters)
        if relation is None:
            raise WhymissError("The query gives no table; end it with a SELECT.")
        return relation.to_arrow_table()

    def execute(self, sql: str, parameters: Parameters = ()) -> duckdb.DuckDBPyConnection:
        self.define(_SOURCE.findall(sql))
        result = self._connection.execute(sql, parameters)
        if result is None:  # what DuckDB answers to blanks and comments
            raise WhymissError("The query is empty; try 'SELECT * FROM costs LIMIT 5'.")
        return result

    def define(self, names: list[str]) -> None:
        """Each view takes milliseconds, so it waits until a query names it."""
        for name in names:
            if select := self._undefined.pop(name, None):
                self.define(_SOURCE.findall(select))
                kind = "TABLE" if name in self._loaded else "VIEW"
                self._connection.execute(f'CREATE TEMPORARY {kind} "{name}" AS {select}')


@contextmanager
def open_profile(
    path: Path, rank: int | None = None, *, is_ours: bool = False
) -> Iterator[Profile]:
    """With `rank`, the views hold only that rank of an MPI job.

    One that this process has just written `is_ours`, which spares each query a check of its types.
    """
    try:
        _check_contained(path)
        manifest = _manifest(path)
        runs = run_numbers(path)
        ranks = range(min(manifest.job.size, MAX_RANKS) if manifest.job else 0)
        # A job has a run for each rank on its first machine, then on its second, and so on.
        missing = sorted(set(ranks) - set(runs))
        if rank is not None:
            _check_rank(path, rank, ranks, missing)
            runs, missing = [run for run in runs if run % len(ranks) == rank], []
        files = _files(path, manifest, runs)
        is_small = sum((path / f).stat().st_size for each in files.values() for f in each) < _SMALL
    except OSError as error:
        raise WhymissError(f"Cannot read {path}: {error.strerror}; check its path.") from None
    with connect() as connection, plain_path(path) as root:
        use_threads(connection, many=not is_small)
        stored = {
            table: _view(table, [f"{root}/{file}" for file in files[table]], is_ours)
            for table in [*TABLES, *files]
        }
        if files["sample_rows"]:
            stored["samples"] += f" UNION ALL BY NAME {JOINED_SAMPLES}"
            files["samples"] = files["sample_rows"]
        try:
            yield Profile(
                path,
                connection,
                METRIC_VIEWS | VIEWS | stored,
                {table for table in files if files[table]},
                missing,
                is_small,
                _OFTEN_READ if is_ours and is_small else (),
            )
        except duckdb.OutOfMemoryException as error:
            raise MemoryError from error
        except (duckdb.Error, UnicodeDecodeError) as error:
            cause = str(error).splitlines()[0].replace(f"{root}/", "")
            if os.path.dirname(root) in cause:  # a file of another profile that is open
                raise
            raise _damaged(path, cause) from None


def _check_contained(path: Path) -> None:
    """A profile may be anyone's. A link could lead to our own files, and a pipe would hang us."""
    if entry := irregular_entry(path):
        raise WhymissError(
            f"{path / entry} is a link or a special file, which whymiss does not read; "
            "if you trust it, open a copy made with `cp -rL`."
        )


def _manifest(path: Path) -> Manifest:
    if not path.exists():
        raise WhymissError(f"There is no profile {path}; `whymiss run` writes one.")
    manifest = read_manifest(path)
    if manifest is None:
        raise WhymissError(f"{path} is not a profile; name a directory that whymiss wrote.")
    if manifest.version > VERSION:
        raise WhymissError(
            f"{path} is in format {manifest.version}, which is too new; upgrade whymiss."
        )
    return manifest


def _check_rank(path: Path, rank: int, ranks: range, missing: list[int]) -> None:
    if not ranks:
        raise WhymissError(f"{path} is not of an MPI job; leave out --rank.")
    if rank not in ranks:
        raise WhymissError(f"{path} has no rank {rank}; choose one from 0 to {ranks[-1]}.")
    if rank in missing:
        raise WhymissError(f"Rank {rank} is missing from {path}; --by rank lists the others.")


def _files(path: Path, manifest: Manifest, runs: list[int]) -> dict[str, list[Path]]:
    """By table, relative to the profile."""
    if not runs and manifest.job:
        raise WhymissError(
            f"No rank has saved in {path}, so its job is still running or was killed; "
            "wait for it, or remove the directory and run it again."
        )
    if not runs:
        raise _damaged(path, "it has no runs")
    files = defaultdict(list)
    for run in (path / run_directory(number) for number in runs):
        found = {file.stem: file.relative_to(path) for file in table_files(run)}
        for table in [*manifest.tables, *read_contents(run)]:
            if table not in found:
                raise _damaged(path, f"{run.name}/{table}.parquet is missing")
        for table, file in found.items():
            files[table].append(file)
    return files


def _view(table: str, files: list[str], is_ours: bool) -> str:
    """The schema's columns come first, in an empty branch that supplies any that are missing."""
    branches = []
    if table in TABLES:
        columns = ", ".join(f'NULL::{type_} AS "{name}"' for name, type_ in TABLES[table].items())
        branches.append(f"SELECT {columns} WHERE false")
    if files:
        branches.append(f"SELECT * FROM read_parquet({files}, union_by_name = true)")
    union = " UNION ALL BY NAME ".join(branches)
    if is_ours or not (files and table in TABLES):
        return union
    # Or a file could put text where reports expect a number, and may write one into their SQL.
    casts = ", ".join(f'"{name}"::{type_} AS "{name}"' for name, type_ in TABLES[table].items())
    return f"SELECT * REPLACE ({casts}) FROM ({union})"


def _damaged(path: Path, cause: str) -> WhymissError:
    return WhymissError(f"{path} is damaged ({cause}); copy it again or repeat the run.")
