from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from whymiss.errors import WhymissError


def query(
    profile: Path,
    sql: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    format: Literal["table", "bars", "csv", "json"] = "table",
    schema: bool = False,
) -> None:
    """Run SQL on a profile.

    Parameters
    ----------
    profile
        A directory that `whymiss run` wrote.
    sql
        A DuckDB query, such as `SELECT * FROM by_object`; with --schema, the name of a view.
    format
        bars draws the last column as a chart. json is an array of row objects.
    schema
        List the views, or the columns of one, with their meanings.
    """
    from whymiss.report.answer import print_answer, print_schema

    if schema:
        print_schema(profile, sql, format)
    elif sql is None:
        raise WhymissError("Give a query, such as 'FROM by_object'; --schema lists the views.")
    else:
        print_answer(profile, sql, format)
