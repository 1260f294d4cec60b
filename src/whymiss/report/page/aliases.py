"""What the first profile of a page calls the variables and functions of the second."""

from typing import NamedTuple

from whymiss.report import variables
from whymiss.report.diff import matching
from whymiss.report.page.scope import Scope


class Labelled(NamedTuple):
    parts: list[matching.Part]
    labels: dict[int, str]  # by the id of a part


Cast = dict[str, Labelled]  # by the column of `costs` that holds the labels


def cast_of(scope: Scope) -> Cast:
    """Before the next scope of its profile is made, which replaces the labels."""
    rows = scope.rows(f"FROM ({variables.VARIABLES}) JOIN variable_labels USING (run, object_id)")
    labels = {variables.key(row): row["variable"] for row in rows}
    data, code = matching.variables_of(scope), matching.functions_of(scope)
    return {
        "variable": Labelled(
            data, {id(p): labels.get(variables.key(p.row)) or p.row["object"] for p in data}
        ),
        "function": Labelled(code, {id(part): part.row["function"] for part in code}),
    }


def aliases(base: Cast, other: Cast) -> dict[str, list[tuple[str, str]]]:
    """Pairs of a label and the one to show it under, where they differ."""
    return {column: _renamed(base[column], other[column]) for column in base}


def _renamed(base: Labelled, other: Labelled) -> list[tuple[str, str]]:
    taken = set(base.labels.values())
    shown: dict[str, str] = {}
    for old, new in matching.match(base.parts, other.parts):
        if new and (label := other.labels[id(new)]):
            newcomer = f"{label} (new)" if label in taken else label
            shown.setdefault(label, base.labels[id(old)] if old else newcomer)
    return [(label, alias) for label, alias in shown.items() if label != alias]
