"""The names by which the page's selection, and so its URL, knows variables and files."""

import json
from collections import Counter

from whymiss.profile.reader import Profile
from whymiss.profile.schema import TABLES
from whymiss.report import variables
from whymiss.text import told_apart


def define_labels(profile: Profile, machine: str) -> None:
    """Makes the tables `variable_labels` and `file_labels`."""
    everyone = f"({variables.VARIABLES})"
    keys = variables.VARIABLE
    rows = profile.rows(f"SELECT DISTINCT {keys} FROM {everyone} ORDER BY {keys}", [machine])
    profile.rows(
        f"""
        CREATE OR REPLACE TEMPORARY TABLE variable_labels AS
        SELECT run, object_id, variable
        FROM (SELECT run, object_id, dense_rank() OVER (ORDER BY {keys}) AS n FROM {everyone})
        JOIN (
            SELECT unnest(names) AS variable, generate_subscripts(names, 1) AS n
            FROM (SELECT $2::JSON::VARCHAR[] AS names)
        ) USING (n)
        """,
        [machine, json.dumps(told_apart(variables.names(rows), " #{}"))],
    )
    placed = [name for name in TABLES if "file" in TABLES[name] and profile.stores(name)]
    union = " UNION ".join(f"SELECT DISTINCT file FROM {name}" for name in placed or ["costs"])
    files = [row["file"] for row in profile.rows(union) if row["file"] is not None]
    profile.rows(
        "CREATE OR REPLACE TEMPORARY TABLE file_labels AS "
        "SELECT unnest($1::JSON::VARCHAR[]) AS file, unnest($2::JSON::VARCHAR[]) AS file_name",
        [json.dumps(files), json.dumps(shortest_endings(files))],
    )


def shortest_endings(paths: list[str]) -> list[str]:
    """Each path's name, with as many of its directories as tell it from the others."""
    uses = Counter(ending for path in paths for ending in endings(path))
    return [next((each for each in endings(path) if uses[each] == 1), path) for path in paths]


def endings(path: str) -> list[str]:
    """The shortest first."""
    parts = path.split("/")
    return ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)]
