"""Variables as reports know them: the objects of one are gathered, and namesakes stay apart."""

from collections import Counter
from collections.abc import Iterator, Sequence

from whymiss.profile.reader import Row
from whymiss.text import short, source_line

KEYS = ("object", "storage", "scope", "scope_file", "scope_line", "variable_id")
VARIABLE = ", ".join(KEYS)
# A variable has the place of its first object.
VARIABLES = """
    SELECT run, object_id, object, storage, variable_id, peak_bytes,
        first(function) OVER variable AS scope, first(file) OVER variable AS scope_file,
        first(line) OVER variable AS scope_line
    FROM objects WHERE machine = $1
    WINDOW variable AS (PARTITION BY object, variable_id ORDER BY run, object_id)
"""


def with_variables(view: str) -> str:
    """SQL for a view's rows on the machine $1, with the columns that identify a variable."""
    return f"""(
        SELECT * FROM {view}
        LEFT JOIN (SELECT * EXCLUDE (object) FROM ({VARIABLES})) USING (run, object_id)
        WHERE machine = $1
    )"""


def among(rows: Sequence[Row]) -> str:
    """An SQL condition that holds for these variables, and for few others."""
    return f"coalesce(variable_id, 0) IN {[int(row['variable_id'] or 0) for row in rows]}"


def key(row: Row) -> tuple[object, ...]:
    return tuple(row[name] for name in KEYS)


def names(rows: Sequence[Row]) -> Iterator[str]:
    """Adds to each namesake the first of its traits that no other has."""
    traits = {key(row): (row["object"], _traits(row)) for row in rows}
    uses = Counter((name, trait) for name, own in traits.values() for trait in set(own))
    for row in rows:
        name, own = traits[key(row)]
        trait = next((trait for trait in own if uses[name, trait] == 1), own[-1])
        yield short(name) + (f" ({short(trait)})" if trait else "")


def _traits(variable: Row) -> list[str]:
    """The briefest first, which is none."""
    storage, scope = variable["storage"], variable["scope"]
    line = source_line({"file": variable["scope_file"], "line": variable["scope_line"]})
    both = f"{storage}, {line or scope}" if line or scope else None
    return ["", *filter(None, (storage, scope, line, both))]
