"""Divides a machine's memory time among variables, functions, lines or threads."""

from typing import NamedTuple

from whymiss.profile.reader import Profile, Row

# The objects of one variable are gathered, under the place of the first. Namesakes stay apart.
_VARIABLES = """
    SELECT run, object_id, object, storage, variable_id, peak_bytes,
        first(function) OVER variable AS scope, first(file) OVER variable AS scope_file,
        first(line) OVER variable AS scope_line
    FROM objects WHERE machine = $1
    WINDOW variable AS (PARTITION BY object, variable_id ORDER BY run, object_id)
"""
_COSTS = f"""
    SELECT * FROM costs
    LEFT JOIN (SELECT * EXCLUDE (object) FROM ({_VARIABLES})) USING (run, object_id)
    WHERE machine = $1
"""
_OBJECT = ("object", "storage", "scope", "scope_file", "scope_line", "variable_id")
_PLACE = ("function", "file", "line")
_FUNCTION = ("function", "module")
_MEASURES = ("memtime", "accesses", "l1_misses", "llc_misses", "tlb_misses")
_SUMS = """
    sum(memtime) AS memtime, sum(loads + stores) AS accesses,
    sum(l1_misses) AS l1_misses, sum(llc_misses) AS llc_misses, sum(tlb_misses) AS tlb_misses
"""


class Grouping(NamedTuple):
    keys: tuple[str, ...]  # what one row stands for
    hottest: tuple[str, ...]  # what is picked out as the costliest part of a row

    def key(self, row: Row) -> tuple[object, ...]:
        return tuple(row[key] for key in self.keys)


BY_OBJECT = Grouping(_OBJECT, _PLACE)
BY_FIELD = Grouping((*_OBJECT, "field"), _PLACE)
BY_FUNCTION = Grouping(_FUNCTION, _PLACE)
BY_FUNCTION_AND_OBJECT = Grouping((*_FUNCTION, *_OBJECT), _PLACE)
BY_LINE = Grouping(_PLACE, ("object",))
BY_THREAD = Grouping(("process", "thread"), ("object",))


def totals(profile: Profile, machine: str) -> Row:
    [row] = profile.rows(
        f"SELECT {_SUMS}, count(DISTINCT (run, process, thread)) AS threads, "
        "count(DISTINCT (run, process)) AS processes FROM costs WHERE machine = $1",
        [machine],
    )
    return row


def breakdown(
    profile: Profile, machine: str, grouping: Grouping, top: int | None, where: str = "true"
) -> list[Row]:
    """The costliest rows. `of` is how many there are in all."""
    keys, hottest = ", ".join(grouping.keys), ", ".join(grouping.hottest)
    sums = ", ".join(f"sum({measure}) AS {measure}" for measure in _MEASURES)
    return profile.rows(
        f"""
        SELECT {keys}, {sums}, count(*) OVER () AS of,
            first(part ORDER BY memtime DESC, part) AS hottest
        FROM (
            SELECT {keys}, struct_pack({hottest}) AS part, {_SUMS}
            FROM ({_COSTS}) WHERE {where} GROUP BY ALL
        )
        GROUP BY {keys} ORDER BY sum(memtime) DESC, {keys} LIMIT $2
        """,
        [machine, top],
    )


def with_callees(profile: Profile, machine: str, top: int | None) -> list[Row]:
    """`own` is the memory time of the function alone, with the code that was inlined into it."""
    return profile.rows(
        f"""
        SELECT *, count(*) OVER () AS of
        FROM (SELECT function, module, {_SUMS} FROM functions WHERE machine = $1 GROUP BY ALL)
        LEFT JOIN (
            SELECT outer_function AS function, module, sum(memtime) AS own
            FROM costs WHERE machine = $1 GROUP BY ALL
        ) USING (function, module)
        ORDER BY memtime DESC, function, module LIMIT $2
        """,
        [machine, top],
    )


def object_sizes(profile: Profile, machine: str) -> dict[tuple[object, ...], int | None]:
    """By the keys of BY_OBJECT."""
    _, rows = profile.stream(
        f"SELECT {', '.join(_OBJECT)}, sum(peak_bytes) FROM ({_VARIABLES}) GROUP BY ALL", [machine]
    )
    return {row[:-1]: row[-1] for row in rows}
