"""Runs SQL that a user wrote."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from whymiss.errors import WhymissError
from whymiss.profile.metrics import MACROS
from whymiss.profile.reader import Profile, open_profile

# With these, SQL can reach a view that it does not name.
_LISTING = re.compile(r"show|describe|pragma|information_schema|(duckdb|sqlite|pg|query)(_\w+)?")


@contextmanager
def asking(path: Path, sql: str) -> Iterator[Profile]:
    """Yields the profile, with what the SQL needs. A failure in the block is put down to that."""
    try:
        sql.encode()
    except UnicodeEncodeError:
        raise WhymissError("The query is not UTF-8 text; retype it.") from None
    words = set(re.findall(r"\w+", sql.lower()))
    lists_views = any(map(_LISTING.fullmatch, words))
    with open_profile(path) as profile:
        profile.define([name for name in profile.views if lists_views or name.lower() in words])
        for name in words & MACROS.keys():
            profile.execute(f"CREATE TEMPORARY MACRO {name}{MACROS[name]}")
        try:
            yield profile
        except duckdb.Error as error:
            cause = " ".join(str(error).partition("\n\nLINE")[0].split())
            raise WhymissError(
                f"The query failed ({cause}); `whymiss query PROFILE --schema` lists the names."
            ) from None


def distinct(names: list[str]) -> list[str]:
    """A join can repeat a name, and a dictionary would keep only one of the values."""
    keys: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        keys.append(next(k for k in numbered if k not in keys + names) if name in keys else name)
    return keys
