from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter


def query(
    profile: Path,
    sql: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    format: Literal["table", "csv", "json"] = "table",
) -> None:
    """Run SQL on a profile.

    Parameters
    ----------
    profile
        A directory that `whymiss run` wrote.
    sql
        A DuckDB query, such as `SELECT * FROM costs`. `SHOW TABLES` lists the views.
    format
        json is an array of row objects.
    """
    from whymiss.report.answer import print_answer

    print_answer(profile, sql, format)
