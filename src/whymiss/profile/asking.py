"""Runs SQL that a user wrote."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from whymiss.errors import WhymissError
from whymiss.profile.reader import Parameters, Profile


@contextmanager
def asking(
    profile: Profile, sql: str, parameters: Parameters = ()
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yields the result. A failure, even while that is fetched, is put down to the query."""
    try:
        sql.encode()
    except UnicodeEncodeError:
        raise WhymissError("The query is not UTF-8 text; retype it.") from None
    profile.define_all()
    try:
        yield profile.execute(sql, parameters)
    except duckdb.Error as error:
        cause = " ".join(str(error).partition("\n\nLINE")[0].split())
        raise WhymissError(
            f"The query failed ({cause}); 'SHOW TABLES' and 'DESCRIBE costs' list the names."
        ) from None


def column_names(result: duckdb.DuckDBPyConnection) -> list[str]:
    """A join can repeat a name, and a dictionary would keep only one of the values."""
    names = [column[0] for column in result.description]
    keys: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        keys.append(next(k for k in numbered if k not in keys + names) if name in keys else name)
    return keys
